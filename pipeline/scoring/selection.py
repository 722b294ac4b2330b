"""Rules that choose the epoch to report, applied to a run's history.

A history maps names such as `validation/accuracy` to one value an epoch.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

History = Mapping[str, Sequence[float]]
ORACLE = "test_best"  # It looks at the test set, as the papers' code does.


def _best(history: History, split: str, box_metric: str) -> int:
    """Return the first epoch with the best accuracy or, with boxes, accuracy plus `box_metric`."""
    names = [f"{split}/{metric}" for metric in ("accuracy", box_metric)]
    curves = [history[name] for name in names if name in history]
    totals = [sum(scores) for scores in zip(*curves, strict=True)]
    return totals.index(max(totals))


def select_epochs(history: History) -> dict[str, int]:
    """Return the epoch, counted from 0, that each applicable rule chooses."""
    chosen = {}
    if "validation/accuracy" in history:
        chosen["validation"] = _best(history, "validation", "iou")
    chosen["last"] = len(history["test/accuracy"]) - 1
    chosen[ORACLE] = _best(history, "test", "iou_published")
    return chosen


def flips(history: History) -> int | None:
    """Count how often the share of "yes" on the test set crosses a half between epochs."""
    shares = history.get("test/yes_share")
    if shares is None:
        return None
    return sum((before > 50) != (after > 50) for before, after in pairwise(shares))


def held_out(rules: Collection[str]) -> str:
    """Return the rule behind the headline figure, which never sees the test set."""
    return "validation" if "validation" in rules else "last"
