"""Which columns a study's table has, and which of them a reader sees first."""

from collections.abc import Iterator

from pipeline.config.studies import TEXT_METRICS
from pipeline.reporting.frame import EXTRAS, UNITS
from pipeline.reporting.published import published
from pipeline.reporting.studies import Study
from pipeline.reporting.tables.model import (
    DIFFERENCE,
    GAP,
    HELD_OUT,
    LAST,
    MAIN,
    MODEL,
    MORE,
    ORACLE,
    PUBLISHED,
    RUN,
    Column,
)
from pipeline.reporting.words import heading

_OF_ANSWERS = (
    "accuracy",
    "accuracy_open",
    "accuracy_closed",
    "accuracy_counterexample",
    "accuracy_easy",
    "yes_no_balanced",
)
_OF_BOXES = ("accuracy", "f1_macro", "iou", "iou_published")
_ORACLE_FIRST = ("accuracy", "iou_published")
_HELD_OUT_FIRST = ("accuracy", "iou", "yes_no_balanced", "accuracy_read")
_DIGITS = {"count": 0, "cosine": 3}


def _oracle_columns(study: Study, dataset: str, metrics: list[str]) -> Iterator[Column]:
    """A published figure is shown for other data too, but no gap is taken from it."""
    paper = published().get(study.plan.name)
    epoch = f"best {study.split(dataset)} epoch"
    stated = [metric for metric in metrics if paper and metric in paper.metrics]
    same = bool(paper and dataset in paper.datasets) and not study.generated(dataset)
    for metric in stated:
        place = {
            "metric": metric,
            "group": f"{heading(metric)}, {epoch}",
            "view": MAIN if metric in _ORACLE_FIRST else MORE,
        }
        yield Column(
            kind=PUBLISHED,
            heading="Published" if same else "Published, other data",
            digits=2,
            **place,
        )
        yield Column(kind=ORACLE, heading="Ours (oracle)", **place)
        if same:
            yield Column(kind=GAP, heading="minus published", **place)
    for metric in metrics:
        if metric not in stated:
            view = MAIN if metric in _ORACLE_FIRST else MORE
            yield Column(
                kind=ORACLE,
                metric=metric,
                group=f"Oracle ({epoch})",
                heading=heading(metric),
                view=view,
            )


def _held_out_columns(
    study: Study, dataset: str, metrics: list[str], rule: str
) -> Iterator[Column]:
    group = f"Held out ({'best validation epoch' if rule == 'validation' else 'last epoch'})"
    base = study.base(dataset)
    added = study.plan.metrics
    for metric in metrics:
        users = metric in added and added[metric].function not in TEXT_METRICS.values()
        view = MAIN if users or metric in _HELD_OUT_FIRST else MORE
        yield Column(kind=HELD_OUT, metric=metric, group=group, heading=heading(metric), view=view)
        if base and metric in ("accuracy", "iou"):
            minus = f"{'IoU ' if metric == 'iou' else ''}minus {study.name(base)}"
            yield Column(kind=DIFFERENCE, metric=metric, group=group, heading=minus)
    if rule != "last":
        yield Column(
            kind=LAST, metric="accuracy", group="Last epoch", heading="Accuracy", view=MORE
        )


def _run_columns(study: Study) -> Iterator[Column]:
    names = list(dict.fromkeys(name for extra in study.plan.columns for name in EXTRAS[extra]))
    for name in names:
        view = MODEL if names[1:] else MAIN
        digits = _DIGITS.get(UNITS[name], 1)
        yield Column(
            kind=RUN, metric=name, group="Run", heading=heading(name), view=view, digits=digits
        )
    if "step_ms" in names:
        yield Column(
            kind=PUBLISHED,
            metric="step_ms",
            group="Published",
            heading="V100's step (ms)",
            view=MODEL,
            digits=0,
        )


def table_columns(study: Study, dataset: str, rule: str) -> list[Column]:
    """All that could have a cell. `rule` is the held-out one."""
    metrics = list(
        dict.fromkeys(
            [*(_OF_BOXES if study.datasets[dataset].boxes else _OF_ANSWERS), *study.plan.metrics]
        )
    )
    return [
        *_oracle_columns(study, dataset, metrics),
        *_held_out_columns(study, dataset, metrics, rule),
        *_run_columns(study),
    ]
