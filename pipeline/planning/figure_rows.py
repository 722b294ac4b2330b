"""Which of the rows that a study's figures name can be drawn."""

from collections.abc import Callable, Collection

from pipeline.config.base import dotted
from pipeline.config.registry import METHODS, network_of
from pipeline.config.settings import Settings
from pipeline.config.studies import Figures
from pipeline.errors import unknown


def _has_boxes(settings: Settings) -> bool:
    localises = settings.trained and network_of(settings).boxes and settings.boxes
    return localises or bool(settings.prior)


def _has_attention(settings: Settings) -> bool:
    return settings.trained and network_of(settings).attention


_NEEDS: dict[str, tuple[str, Callable[[Settings], bool]]] = {
    "cases": ("boxes", _has_boxes),
    "attention": ("attention over a grid", _has_attention),
    "selection": ("training", lambda settings: settings.trained),
}
_GROUPS = {kind: group for method in METHODS.values() for kind, group in method.figures.items()}


def _lacking(kind: str, settings: Settings) -> str | None:
    """What the kind of figure needs, if a row lacks it."""
    if kind in _GROUPS and not dotted(settings, f"{_GROUPS[kind]}.enabled"):
        return f"`{_GROUPS[kind]}`"
    if kind in Figures.MAPS and settings.features.regions:
        return "a grid"
    need, has = _NEEDS.get(kind, (None, lambda _: True))
    return None if has(settings) else need


def drawable(
    figures: Figures, rows: dict[str, Settings], absent: Collection[str] = ()
) -> tuple[Figures, list[str]]:
    """The figures without the other rows, and a warning for each that is not just `absent`.

    Those are no error, so that removing or changing a row never stops the tables.
    """
    kept: dict[str, list[str]] = {}
    warnings = []
    for kind, names in figures:
        for name in names:
            if name in absent:
                continue
            if name not in rows:
                warnings.append(f"figures.{kind} leaves out the {unknown('row', name, rows)}")
            elif rows[name].ensemble and kind in (*_NEEDS, *_GROUPS):
                warnings.append(f"figures.{kind} leaves out '{name}', since it is an ensemble.")
            elif need := _lacking(kind, rows[name]):
                warnings.append(f"figures.{kind} leaves out '{name}', since it needs {need}.")
            else:
                kept.setdefault(kind, []).append(name)
    return Figures(**kept), warnings
