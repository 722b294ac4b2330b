"""Which columns a table has, and which of them a reader sees first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from pipeline.config.registry import TEXT_METRICS
from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.reporting.published import published
from pipeline.reporting.results import EXTRAS, Entry, StudyResults

PUBLISHED, DIFFERENCE, RUN, CHANGE, COST = "published", "difference", "run", "change", "cost"
MAIN, MODEL, MORE = "main", "model", "more"
_ANSWER_METRICS = ("accuracy", "accuracy_open", "accuracy_closed", "yes_no_balanced")
_SUBSET_METRICS = ("accuracy", "accuracy_counterexample", "accuracy_easy", "yes_no_balanced")
_BOX_METRICS = ("accuracy", "f1_macro", "iou", "iou_published")
_ORACLE_FIRST, _HELD_OUT_FIRST = (
    ("accuracy", "iou_published"),
    ("accuracy", "iou", "yes_no_balanced", "accuracy_read"),
)
HEADINGS = {
    "accuracy": "Accuracy",
    "accuracy_open": "Open",
    "accuracy_closed": "Closed",
    "yes_no_balanced": "Yes/no balanced",
    "f1_macro": "Macro F1",
    "iou": "IoU",
    "iou_published": "IoU, published formula",
    "accuracy_counterexample": "Counterexamples",
    "accuracy_easy": "Easy",
    "parameters": "Parameters",
    "transport_cost": "Transport cost",
    "cell_similarity": "Cosine of cells",
    "word_similarity": "Cosine of words",
    "step_ms": "Step (ms)",
    "solver_ms": "Solver alone (ms)",
    "flips": "Flips",
    "accuracy_read": "Accuracy, as read",
    "word_recall_open": "Word recall, open",
    "word_f1_open": "Word F1, open",
    "bleu_1_open": "BLEU-1, open",
}


@dataclass(frozen=True)
class Column:
    """`selection` is a rule, or one of the five kinds above. `view` is where the column stands."""

    group: str
    selection: str
    metric: str
    label: str = ""
    view: str = MAIN

    @property
    def heading(self) -> str:
        return self.label or HEADINGS.get(self.metric, self.metric)

    @property
    def alone(self) -> str:
        """The heading where its group is not above it."""
        group = re.sub(r", best test epoch| \(.*\)", "", self.group)
        return self.heading if self.selection == RUN else f"{group}: {self.heading}"


@dataclass(frozen=True)
class View:
    """Some of a block's columns, by their places in it. One that is not `shown` is on demand."""

    columns: dict[int, Column]
    shown: bool

    @property
    def groups(self) -> list[list[Column]]:
        return [list(found) for _, found in groupby(self.columns.values(), lambda x: x.group)]


def views(columns: list[Column], most: int) -> list[View]:
    """Each has at most `most` columns, and a group is split only if it alone has more."""
    found: list[View] = []
    for view in (MAIN, MODEL, MORE):
        own = [(place, x) for place, x in enumerate(columns) if x.view == view]
        chunks: list[dict[int, Column]] = []
        for group in (list(x) for _, x in groupby(own, lambda x: x[1].group)):
            for part in (dict(group[x : x + most]) for x in range(0, len(group), most)):
                if not chunks or len(chunks[-1]) + len(part) > most:
                    chunks.append({})
                chunks[-1] |= part
        found += [View(chunk, view != MORE) for chunk in chunks]
    return found


def _metrics(results: StudyResults, dataset: str) -> tuple[str, ...]:
    if results.datasets[dataset].boxes:
        return (*_BOX_METRICS, *results.plan.metrics)
    return (*(_SUBSET_METRICS if dataset == "vqa-ce" else _ANSWER_METRICS), *results.plan.metrics)


def _by_papers_rule(results: StudyResults, dataset: str) -> Iterator[Column]:
    """A difference is taken only from a figure for the same, real data."""
    paper, metrics = published().get(results.plan.name), _metrics(results, dataset)
    stated = [x for x in metrics if paper and x in paper.metrics]
    same = bool(paper and dataset in paper.datasets) and not results.generated(dataset)
    for metric in stated:
        group = f"{HEADINGS[metric]}, best test epoch"
        view = MAIN if metric in _ORACLE_FIRST else MORE
        yield Column(group, PUBLISHED, metric, "Published" + ", other data" * (not same), view)
        yield Column(group, ORACLE, metric, "Ours (oracle)", view)
        if same:
            yield Column(group, DIFFERENCE, metric, "Difference", view)
    for metric in (x for x in metrics if x not in stated):
        view = MAIN if metric in _ORACLE_FIRST else MORE
        yield Column("Best test epoch (oracle)", ORACLE, metric, view=view)


def held_out_rule(entries: list[Entry]) -> str:
    return held_out({name for entry in entries if entry.record for name in entry.record.selected})


def table_columns(
    results: StudyResults, dataset: str, rows: dict[str, list[Entry]]
) -> list[Column]:
    entries = [entry for seeds in rows.values() for entry in seeds]
    rule, recorded = held_out_rule(entries), [entry for entry in entries if entry.record]
    epoch = "best validation epoch" if rule == "validation" else "last epoch"
    group, columns = (
        f"Held out ({epoch})" if recorded else "Held out",
        [*_by_papers_rule(results, dataset)],
    )
    for metric in _metrics(results, dataset):
        first = metric in _HELD_OUT_FIRST or results.plan.metrics.get(metric) not in (
            None,
            *TEXT_METRICS.values(),
        )
        columns.append(Column(group, rule, metric, view=MAIN if first else MORE))
        if metric in ("accuracy", "iou") and len(rows) > 1 and (base := results.base(rows)):
            columns.append(Column(group, CHANGE, metric, f"minus {results.name(base)}"))
    if rule != "last":
        columns.append(Column("Last epoch", "last", "accuracy", view=MORE))
    if entries and entries[0].run.dataset == dataset:
        names = [*dict.fromkeys(name for extra in results.plan.columns for name in EXTRAS[extra])]
        columns += [Column("Run", RUN, x, view=MODEL if names[1:] else MAIN) for x in names]
        if "step_ms" in names and (paper := published().get(results.plan.name)):
            columns += [Column("Published", PUBLISHED, "step_ms", "V100's step (ms)", MODEL)] * (
                "step_ms" in paper.metrics
            )
        if len(recorded) < len(entries):
            columns.append(Column("Not run", COST, "minutes", "Minutes of a core"))
    return columns
