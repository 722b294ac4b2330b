"""Which of the rows that a study's figures name can be drawn."""

from collections.abc import Callable

from pipeline.config.params import Figures
from pipeline.config.registry import network_of
from pipeline.config.settings import Settings
from pipeline.errors import unknown

_NEEDS: dict[str, tuple[str, Callable[[Settings], bool]]] = {
    "cases": ("boxes", lambda x: bool(x.prior) or (x.trained and network_of(x).boxes and x.boxes)),
    "transport_plans": ("`transport`", lambda x: x.transport.enabled and not x.features.regions),
    "collapse": ("`transport`", lambda x: x.transport.enabled),
    "attention": (
        "attention over a grid",
        lambda x: "attention" in network_of(x).parts and x.trained and not x.features.regions,
    ),
    "selection": ("training", lambda x: x.trained),
    "gms": ("`gms`", lambda x: x.gms.enabled),
    "dlr": ("`dlr`", lambda x: x.dlr.enabled),
}


def drawable(figures: Figures, rows: dict[str, Settings]) -> tuple[Figures, list[str]]:
    """The figures without the other rows, and a warning for each.

    Those are no error, so that removing or changing a row never stops the tables.
    """
    kept: dict[str, list[str]] = {}
    warnings = []
    for kind, names in figures:
        need, has = _NEEDS.get(kind, ("", lambda _: True))
        for name in names:
            if name not in rows:
                warnings.append(f"figures.{kind} leaves out the {unknown('row', name, rows)}")
            elif need and rows[name].ensemble:
                warnings.append(f"figures.{kind} leaves out '{name}', since it is an ensemble.")
            elif not has(rows[name]):
                warnings.append(f"figures.{kind} leaves out '{name}', since it needs {need}.")
            else:
                kept.setdefault(kind, []).append(name)
    return Figures(**kept), warnings
