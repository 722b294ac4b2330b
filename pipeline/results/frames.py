"""The columns of the four frames, and how to query them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.config.studies import Corruptions
from pipeline.features.corruptions import BLANK
from pipeline.runs.measurements import CLEAN, CONFUSIONS, SHUFFLED
from pipeline.scoring.metrics import CALIBRATION
from pipeline.scoring.selection import ORACLE

__all__ = ["BLANK", "CLEAN", "CONFUSIONS", "ORACLE", "SHUFFLED"]

HELD_OUT = "held_out"
SCORE, EXTRA, ROBUSTNESS, CURVE = "score", "extra", "robustness", "curve"
CORRUPTED = "corrupted"
"""The condition whose score is the mean over all corruptions and severities."""
EXTRAS = {
    "parameters": {"parameters": "count"},
    "cost": {"training_seconds": "s", "megaflops": "millions", "parameters": "count"},
    "collapse": dict.fromkeys(("transport_cost", "cell_similarity", "word_similarity"), "cosine"),
    "timing": {"step_ms": "ms", "solver_ms": "ms"},
    "flips": {"flips": "times"},
    "calibration": dict.fromkeys(CALIBRATION, "percent"),
}
"""The quantities, with their units, that each entry of a study's `columns` adds."""
UNITS = {name: unit for quantities in EXTRAS.values() for name, unit in quantities.items()}

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
SMALLER, NOT_RUN, NO_VERDICT = "smaller than published", "not run", "no verdict"
OUR_CHOICE, TRUNK = "our choice", "Transformer weights"
JUDGED = (SUPPORTED, SMALLER, CONTRADICTED, INCONCLUSIVE)


class RunLine(NamedTuple):
    """A line of `runs`: one planned run of one row. Rows with equal settings share a `run_id`."""

    study: str
    row: str
    name: str  # what the report calls the row
    run_id: str
    dataset: str  # the one that it is trained on
    seed: int
    fold: int | None
    selector: str  # study:row@dataset#seed
    kind: str  # network, prior, file or ensemble
    method: str
    changes: dict[str, Any]  # its settings that differ from the method's
    settings: dict[str, Any]  # those that it reads, by dotted key
    versus_base: dict[str, Any] | None  # those that differ from the base row's, if both are trained
    setup: str  # its size and inputs, in words
    reduced: bool  # the profile has scaled it down
    synthetic: bool
    table: str  # the key of the table that it is trained on
    file: str | None  # of predictions
    members: list[tuple[str, str]]  # the id and the row of each run that it averages
    minutes: dict[str, float]  # by id, the estimated time of it and its members on one core
    in_trial: bool  # it goes through the robustness trial
    test_sets: list[str]
    scored: list[str]  # the test sets on which it has scores
    state: str  # finished, diverged, failed or not run
    record: Path | None = None  # it and the rest are set only for a run with a record
    content: str = ""  # a digest of its predictions
    seconds: float = 0
    finished: str = ""
    commit: str = ""
    hardware: dict[str, str] | None = None
    facts: dict[str, float] | None = None
    epochs: dict[str, int] | None = None  # the one that each selection rule chooses
    history: dict[str, list[float]] | None = None
    flips: int | None = None
    hashes: dict[str, str] | None = None  # of each test set's table
    trial: Corruptions | None = None  # what its robustness scores cover
    trial_size: tuple[int, int] | None = None  # the robustness trial's questions and images
    retraining: str = ""  # how it differs from a record that it replaced


class ScoreLine(NamedTuple):
    """A line of `scores`, or of a study's `curves`."""

    study: str
    row: str
    name: str
    run_id: str
    trained_on: str
    seed: int
    dataset: str  # the one that was scored
    kind: str  # SCORE; EXTRA, from the study's `columns`; ROBUSTNESS; or CURVE
    selection: str  # the rule that chose the epoch, or the robustness trial's condition
    held_out: bool  # that rule is the run's held-out one
    step: int  # the epoch, or a corruption's severity
    metric: str
    value: float
    unit: str


class TrialLine(NamedTuple):
    """One trial of a study's search."""

    row: str
    name: str
    dataset: str
    number: int
    run_id: str
    values: dict[str, Any]
    state: str  # finished, diverged or not run
    score: float | None  # on validation rows
    chosen: bool


class DatasetLine(NamedTuple):
    """A line of `datasets`: one dataset that a study's runs are scored on."""

    dataset: str
    title: str
    about: str
    sign_up: str  # the page at which one registers for its images, if one must
    synthetic: bool
    split: str  # what its scored rows really are: test or validation
    boxes: bool
    pictures: bool
    folds: int
    folds_by_video: bool
    changed_priors: bool
    base: str | None  # the row that the others are compared with
    few_patients: str  # such as `3 videos`, if they are too few for an interval to allow for them
    other_counts: tuple[str, str] | None  # the published numbers of questions and ours, if unequal
    tables: dict[str, dict[str, Any]]  # by hash, the `sizes` of its splits and its test `questions`
    audits: dict[str, dict[str, Any]]  # by table, with the table's `fold` and its `cp_split`
    timings: list[dict[str, Any]]  # `rounds`, `hardware`, `size` and `step_ms` by row


class Difference(NamedTuple):
    """How runs differ from a paper's. With only `minor` ones, a claim can count as reproduced."""

    what: str
    paper: str
    here: str
    minor: bool = False
    source: str = "the paper"  # of the value under `paper`


class EffectLine(NamedTuple):
    """A line of `effects`: one row minus another, on the seeds that both have.

    A claim has two adjacent lines for each dataset: held out, and then by the oracle rule.
    A table's difference from its base row has one held-out line, with an empty `claim`.
    """

    study: str
    row: str
    against: str
    names: tuple[str, str]  # what the report calls the two rows
    dataset: str
    data_title: str
    metric: str
    rule: str  # HELD_OUT or ORACLE
    user_dataset: bool = False
    seeds: int = 0  # pairs of runs
    folds: int = 0
    all_folds: int = 0
    few_patients: str = ""
    timed_at: str = ""  # the size of the models, for a step time
    runs: tuple[str, ...] = ()
    effect: float | None = None
    interval: tuple[float, float] | None = None
    claim: str = ""
    main: bool = False
    corrupted: bool = False
    bounds: tuple[float, float] = (0, np.inf)  # between which the claim puts the effect
    verdict: str = NOT_RUN
    reason: str = ""  # why it has no verdict, or how to read it
    p_value: float | None = None  # against the nearest bound or, if SMALLER, the published effect
    survives_correction: bool = False  # Holm's, over all of the paper's claims under this rule
    published: float | None = None
    published_on: str = ""
    published_title: str = ""
    comparable: float | None = None  # the published effect, if it is from this dataset
    differences: tuple[Difference, ...] = ()
    as_published: bool = False  # it is on the paper's data, and differs in nothing that matters
    reproduced: bool = False


def frame_of(lines: Iterable[tuple[Any, ...]], columns: tuple[str, ...]) -> pd.DataFrame:
    """Its cells keep their Python types, so None stays None."""
    return pd.DataFrame(list(lines), columns=columns, dtype=object)


def select(frame: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The lines that have each column's value, or one of a list of values."""
    kept = np.ones(len(frame), bool)
    for column, value in wanted.items():
        kept &= frame[column].isin(value if isinstance(value, list) else [value]).to_numpy()
    return frame[kept]


def lines_of(frame: pd.DataFrame, **wanted: object) -> list[Any]:
    """Those lines, as named tuples."""
    return list((select(frame, **wanted) if wanted else frame).itertuples(index=False))


def in_domain(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores on the dataset that each run was trained on."""
    return scores[(scores["kind"] == SCORE) & (scores["dataset"] == scores["trained_on"])]


def trial_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Those of the robustness trial that its table and figures show."""
    return select(scores, kind=ROBUSTNESS, metric=["accuracy", "iou"])
