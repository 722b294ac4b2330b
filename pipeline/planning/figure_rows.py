"""Which of the rows that a study's figures name can be drawn."""

from collections.abc import Callable, Collection

from pipeline.config.base import dotted
from pipeline.config.registry import network_of
from pipeline.config.settings import Settings
from pipeline.config.studies import Figures
from pipeline.errors import unknown


def _has_boxes(settings: Settings) -> bool:
    localises = settings.trained and network_of(settings).boxes and settings.boxes
    return localises or bool(settings.prior)


def _has_attention(settings: Settings) -> bool:
    return settings.trained and network_of(settings).attention and not settings.features.regions


def _has_transport_plan(settings: Settings) -> bool:
    return dotted(settings, "transport.enabled") and not settings.features.regions


_NEEDS: dict[str, tuple[str, Callable[[Settings], bool]]] = {
    "cases": ("boxes", _has_boxes),
    "transport_plans": ("`transport`", _has_transport_plan),
    "collapse": ("`transport`", lambda settings: dotted(settings, "transport.enabled")),
    "attention": ("attention over a grid", _has_attention),
    "selection": ("training", lambda settings: settings.trained),
    "gms": ("`gms`", lambda settings: dotted(settings, "gms.enabled")),
    "dlr": ("`dlr`", lambda settings: dotted(settings, "dlr.enabled")),
}


def drawable(
    figures: Figures, rows: dict[str, Settings], absent: Collection[str] = ()
) -> tuple[Figures, list[str]]:
    """The figures without the other rows, and a warning for each that is not just `absent`.

    Those are no error, so that removing or changing a row never stops the tables.
    """
    kept: dict[str, list[str]] = {}
    warnings = []
    for kind, names in figures:
        need, has = _NEEDS.get(kind, ("", lambda _: True))
        for name in names:
            if name in absent:
                continue
            if name not in rows:
                warnings.append(f"figures.{kind} leaves out the {unknown('row', name, rows)}")
            elif need and rows[name].ensemble:
                warnings.append(f"figures.{kind} leaves out '{name}', since it is an ensemble.")
            elif not has(rows[name]):
                warnings.append(f"figures.{kind} leaves out '{name}', since it needs {need}.")
            else:
                kept.setdefault(kind, []).append(name)
    return Figures(**kept), warnings
