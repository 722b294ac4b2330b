"""The records as one tidy DataFrame. Tables, figures, claims, MLflow and the API are queries on it.

| Column | Meaning |
|---|---|
| study, row, name | `name` is what the report calls the row |
| run_id, trained_on, seed, fold | `fold` is -1 unless the dataset is cross-validated |
| dataset | The one that was scored |
| kind | `score`; `extra`, from a study's `columns`; `robustness`; or `curve` |
| selection | The rule that chose the epoch; or a robustness trial's condition |
| held_out | Whether that rule is the run's held-out one |
| step | The epoch; or a corruption's severity |
| metric, value, unit | |

The curves are many, so a study builds them apart, with the same columns.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from pipeline.config.plan_files import StudyPlan
from pipeline.reporting.measured import Entry
from pipeline.runs.measurements import Timing
from pipeline.runs.record import Record
from pipeline.scoring.metrics import CALIBRATION
from pipeline.scoring.selection import flips, held_out

SCORE = "score"
EXTRA = "extra"
ROBUSTNESS = "robustness"
CURVE = "curve"
EXTRAS = {
    "parameters": {"parameters": "count"},
    "collapse": dict.fromkeys(("transport_cost", "cell_similarity", "word_similarity"), "cosine"),
    "timing": {"step_ms": "ms", "solver_ms": "ms"},
    "flips": {"flips": "times"},
    "calibration": dict.fromkeys(CALIBRATION, "percent"),
}
"""The quantities, with their units, that each entry of a study's `columns` adds."""
UNITS = {name: unit for quantities in EXTRAS.values() for name, unit in quantities.items()}
RESULT_COLUMNS = [
    "study",
    "row",
    "run_id",
    "trained_on",
    "dataset",
    "seed",
    "selection",
    "metric",
    "value",
    "unit",
]
CORRUPTED = "corrupted"
"""The condition whose score is the mean over all corruptions and severities."""


class Value(NamedTuple):
    dataset: str
    kind: str
    selection: str
    held_out: bool
    step: int
    metric: str
    value: float
    unit: str = "percent"


_OF_TRIAL = ["accuracy", "iou", "iou_published"]
_OF_RUN = ["study", "row", "name", "run_id", "trained_on", "seed", "fold"]


def _frame(plan: StudyPlan, values: Iterable[tuple[Entry, Iterable[Value]]]) -> pd.DataFrame:
    lines = []
    for entry, own in values:
        run = entry.run
        fold = -1 if run.fold is None else run.fold
        start = (
            plan.name,
            run.row,
            plan.titles.get(run.row, run.row),
            run.id,
            run.dataset,
            run.seed,
            fold,
        )
        lines += [start + value for value in own]
    frame = pd.DataFrame(lines, columns=[*_OF_RUN, *Value._fields])
    return frame.astype({"held_out": bool, "value": float, "seed": int, "fold": int, "step": int})


def _scores(entry: Entry, record: Record, dataset: str) -> Iterator[Value]:
    for rule, epoch in record.selected.items():
        added = {
            x: y[epoch][dataset] for x, y in entry.added.items() if dataset in y.get(epoch, ())
        }
        for metric, value in (record.metrics(rule, dataset) | added).items():
            yield Value(
                dataset, SCORE, rule, rule == held_out(record.selected), epoch, metric, value
            )


def _extras(plan: StudyPlan, record: Record, timing: Timing | None) -> Iterator[Value]:
    """Only first seeds are timed."""
    last = {name.removeprefix("train/"): values[-1] for name, values in record.history.items()}
    known = record.facts | last | (timing.milliseconds.get(record.id, {}) if timing else {})
    if (count := flips(record.history)) is not None:
        known["flips"] = count
    result = record.held_out_result(record.dataset)
    rule = held_out(record.selected)
    if "calibration" in plan.columns and (chances := result.predicted().probabilities) is not None:
        known |= {
            name: round(metric(chances, result.is_correct()), 4)
            for name, metric in CALIBRATION.items()
        }
    for name in dict.fromkeys(name for extra in plan.columns for name in EXTRAS[extra]):
        if name in known:
            selection = rule if name in CALIBRATION else "last"
            yield Value(record.dataset, EXTRA, selection, False, 0, name, known[name], UNITS[name])


def _robustness(entry: Entry) -> Iterator[Value]:
    if (trial := entry.robustness) is None:
        return
    for condition, levels in trial.scores.items():
        for severity, scores in levels.items():
            for metric in (name for name in _OF_TRIAL if name in scores):
                yield Value(
                    entry.run.dataset,
                    ROBUSTNESS,
                    condition,
                    False,
                    severity,
                    metric,
                    scores[metric],
                )
    for metric, score in trial.corrupted.items():
        yield Value(entry.run.dataset, ROBUSTNESS, CORRUPTED, False, 0, metric, score.mean)


def _values(plan: StudyPlan, entry: Entry, timings: Mapping[str, Timing]) -> Iterator[Value]:
    if (record := entry.record) is None:
        return
    for dataset in entry.scored:
        yield from _scores(entry, record, dataset)
        if dataset == record.dataset:
            yield from _extras(plan, record, timings.get(dataset))
    yield from _robustness(entry)


def score_frame(
    plan: StudyPlan, entries: list[Entry], timings: Mapping[str, Timing]
) -> pd.DataFrame:
    return _frame(plan, ((entry, _values(plan, entry, timings)) for entry in entries))


def _curves(entry: Entry) -> Iterator[Value]:
    if not (entry.record and entry.scored):
        return
    for name, values in entry.record.history.items():
        for epoch, value in enumerate(values, 1):
            yield Value(entry.run.dataset, CURVE, "", False, epoch, name, value, "")


def curve_frame(plan: StudyPlan, entries: list[Entry]) -> pd.DataFrame:
    return _frame(plan, ((entry, _curves(entry)) for entry in entries))


def select(frame: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The lines that have each column's value, or one of a list of values."""
    kept = np.ones(len(frame), bool)
    for column, value in wanted.items():
        kept &= frame[column].isin(value if isinstance(value, list) else [value]).to_numpy()
    return frame[kept]


def own_scores(frame: pd.DataFrame) -> pd.DataFrame:
    """Those on the dataset that each run was trained on."""
    return frame[(frame["kind"] == SCORE) & (frame["dataset"] == frame["trained_on"])]


def trial_scores(frame: pd.DataFrame) -> pd.DataFrame:
    """Those of the robustness trial that its table and figures show."""
    return select(frame, kind=ROBUSTNESS, metric=["accuracy", "iou"])


class HasScores(Protocol):
    @property
    def scores(self) -> pd.DataFrame: ...


def _joined(studies: Iterable[HasScores]) -> pd.DataFrame:
    frames = [study.scores for study in studies if len(study.scores)]
    return (
        pd.concat(frames, ignore_index=True)
        if frames
        else pd.DataFrame(columns=[*_OF_RUN, *Value._fields])
    )


def results_frame(studies: Iterable[HasScores]) -> pd.DataFrame:
    """What results.csv holds."""
    frame = _joined(studies)
    return frame.loc[frame["kind"].isin([SCORE, EXTRA]), RESULT_COLUMNS].reset_index(drop=True)


def robustness_frame(studies: Iterable[HasScores]) -> pd.DataFrame:
    """What robustness.csv holds."""
    frame = _joined(studies)
    frame = frame[(frame["kind"] == ROBUSTNESS) & (frame["selection"] != CORRUPTED)]
    frame = frame.rename(columns={"selection": "condition", "step": "severity"})
    return frame[
        [
            "study",
            "row",
            "run_id",
            "dataset",
            "seed",
            "condition",
            "severity",
            "metric",
            "value",
            "unit",
        ]
    ]
