"""`score`: every metric for one model's predictions, each with its interval."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.config.loading import readable_params
from pipeline.config.studies import TEXT_METRICS
from pipeline.datasets.table import BOX, as_table, fold, has_boxes, sample
from pipeline.datasets.user.answers import answer_type
from pipeline.errors import UserError, unknown
from pipeline.scoring import free_text
from pipeline.scoring.free_text import WORD_METRICS, Reading, read_answers, word_values
from pipeline.scoring.intervals import (
    Score,
    cluster_unit,
    clustered_score,
    clusters_of,
    few_patients_note,
    jackknife_score,
    mean_effect,
    mean_score,
    share_effect,
    subset_score,
    value_rows,
)
from pipeline.scoring.metrics import (
    CALIBRATION,
    Predicted,
    credit,
    iou,
    iou_published,
    question_counts,
    question_kinds,
)
from pipeline.scoring.prediction_files import TYPED_ANSWER_TYPE, Paired
from pipeline.scoring.reading import polarity
from pipeline.user_code import describe, load

ACCURACIES = ("accuracy", "accuracy_read")
MAX_ANSWER_TYPES = 64
UNREAD_SHOWN = 3
SLOW_METRIC_BLOCKS = 20  # the metric is computed again without each block


def added_score(code: str, truth: pd.DataFrame, predicted: Predicted) -> float | None:
    """Return a text metric or a user's metric in percent, or None if it returns None or NaN."""
    built_in = code in TEXT_METRICS.values()
    metric = getattr(free_text, code.partition(":")[2]) if built_in else load(code, "metric")
    try:
        share = metric(truth, predicted)
    except Exception as error:  # it is the user's code
        raise UserError(f"the metric '{code}' failed: {describe(error, code)}") from None
    if share is None:
        return None
    if np.ndim(share) or not hasattr(share, "__float__"):
        kind = type(share).__name__
        raise UserError(f"the metric '{code}' returns a {kind}, and must return one number or None")
    return round(100 * float(share), 4) if math.isfinite(share) else None


def user_metrics() -> Mapping[str, str]:
    """Return the metrics of the project in the current folder, if there is one."""
    params = readable_params(Path("params.yaml"))
    return params.metrics if params else {}


def check_metrics(metrics: Mapping[str, str]) -> None:
    """Try each of the user's metrics on four dummy rows."""
    answers = {"yes": "closed", "no": "closed", "left lung": "open", "2": "open"}
    truth = as_table(sample("test", f"{x}.png", "Is it?", x, kind) for x, kind in answers.items())
    truth[BOX] = boxes = np.tile([0.1, 0.1, 0.5, 0.5], (len(truth), 1))
    guesses = np.array(["yes", "yes", "lung", "2"], object)
    for code in metrics.values():
        added_score(code, truth, Predicted(guesses, boxes, np.array([0.9, 0.6, 0.4, 0.7])))


class QuestionScores(NamedTuple):
    """A metric that is the mean of `values`, in percent, over the questions in the mask `rows`."""

    values: np.ndarray
    rows: np.ndarray


def _with_intervals(scores: Mapping[str, Score]) -> dict[str, Any]:
    """Return each mean, and its limits under `intervals`. Only a user's metric can leave 0..100."""
    values: dict[str, Any] = {name: round(score.mean, 4) for name, score in scores.items()}
    values["intervals"] = {}
    for name, score in scores.items():
        effect = share_effect([score]) if 0 <= values[name] <= 100 else mean_effect([score])
        if effect.interval:
            values["intervals"][name] = [round(limit, 4) for limit in effect.interval]
    return values


class Scorer:
    """Computes the metrics that apply to one model's predictions. `metrics` are the user's."""

    def __init__(
        self, truth: pd.DataFrame, predicted: Predicted, metrics: Mapping[str, str]
    ) -> None:
        self.truth, self.predicted, self.metrics = truth, predicted, metrics
        self.clusters = clusters_of(truth)
        polarities = np.array(list(map(polarity, truth["answer"].tolist())))
        self._yes, self._no = polarities == "yes", polarities == "no"

    @cached_property
    def reading(self) -> Reading:
        return read_answers(self.truth, self.predicted)

    @cached_property
    def _other_types(self) -> dict[str, np.ndarray]:
        """A mask for each answer type other than open and closed."""
        if TYPED_ANSWER_TYPE not in self.truth:
            return {}
        typed = self.truth[TYPED_ANSWER_TYPE]
        others = [
            cell for cell in typed.unique() if re.search(r"\w", cell) and not answer_type(cell)
        ]
        kinds = typed.map({cell: re.sub(r"\W+", "_", fold(cell)).strip("_") for cell in others})
        common = kinds.value_counts().index[:MAX_ANSWER_TYPES]
        return {kind: (kinds == kind).to_numpy() for kind in common}

    @cached_property
    def means(self) -> dict[str, QuestionScores]:
        truth, predicted = self.truth, self.predicted
        every, kinds = np.ones(len(truth), bool), question_kinds(truth)
        strict = 100.0 * credit(truth, predicted)
        means = {"accuracy": QuestionScores(strict, every)}
        for kind, rows in (self._other_types | kinds).items():
            means[f"accuracy_{kind}"] = QuestionScores(strict, rows)
        means["accuracy_read"] = QuestionScores(100.0 * self.reading.credit, every)
        for name, values in word_values(truth, predicted).items():
            means[name] = QuestionScores(100 * values, every)
        if "open" in kinds:
            for name in WORD_METRICS:
                means[f"{name}_open"] = QuestionScores(means[name].values, kinds["open"])
        if predicted.boxes is not None and has_boxes(truth):
            for name, overlap in (("iou", iou), ("iou_published", iou_published)):
                means[name] = QuestionScores(
                    100 * overlap(truth[BOX].to_numpy(), predicted.boxes), every
                )
        return means

    def _balanced(self) -> Score | None:
        if not (self._yes.any() and self._no.any()):
            return None
        rows = self._yes | self._no
        values, clusters = self.means["accuracy"].values[rows], pd.factorize(self.clusters[rows])[0]
        return mean_score(values, clusters, self._yes[rows], self._no[rows])

    def _calibration(self, metric: Callable[[np.ndarray, np.ndarray], float]) -> Score | None:
        if (probabilities := self.predicted.probabilities) is None:
            return None
        earned = self.means["accuracy_read"].values / 100
        return jackknife_score(
            self.clusters,
            lambda rows: metric(probabilities[rows], earned[rows]),
            SLOW_METRIC_BLOCKS,
        )

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Every metric that applies to these questions and predictions."""
        scores: dict[str, Score | None] = {
            name: subset_score(mean.values, self.clusters, mean.rows)
            for name, mean in self.means.items()
        }
        scores["yes_no_balanced"] = self._balanced()
        scores["f1_macro"] = clustered_score(self.truth, self.predicted, "f1_macro")
        scores |= {name: self._calibration(metric) for name, metric in CALIBRATION.items()}
        for name, code in self.metrics.items():
            function = partial(added_score, code)
            scores[name] = clustered_score(self.truth, self.predicted, function, SLOW_METRIC_BLOCKS)
        return {name: score for name, score in scores.items() if score}

    def score(self, name: str) -> Score:
        if name not in self.scores:
            valid = ", ".join(self.scores)
            raise UserError(f"{unknown('metric', name, self.scores)} Those that apply are {valid}.")
        return self.scores[name]

    def questions_of(self, name: str) -> QuestionScores:
        """Return a metric's questions, with its values or, if it has none, `accuracy_read`'s."""
        if name == "yes_no_balanced":
            return QuestionScores(self.means["accuracy"].values, self._yes | self._no)
        is_mean = name in self.means and name not in self.metrics
        return self.means[name if is_mean else "accuracy_read"]

    def breakdown(self, groups: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """Return both accuracies on each group's rows."""
        breakdown = {}
        for value, rows in groups.items():
            scores = {
                x: subset_score(self.means[x].values, self.clusters, rows) for x in ACCURACIES
            }
            breakdown[value] = {"questions": len(rows)} | _with_intervals(scores)
        return breakdown

    def summary(self) -> dict[str, Any]:
        """Return the scores in percent, the counts of questions, and 95% intervals."""
        summary = _with_intervals(self.scores)
        summary |= {"clustered_by": cluster_unit(self.truth), "questions": len(self.truth)}
        counts = {kind: int(rows.sum()) for kind, rows in self._other_types.items()}
        counts |= question_counts(self.truth)
        counts |= {x: int(y.sum()) for x, y in (("yes", self._yes), ("no", self._no)) if y.any()}
        summary |= {f"questions_{kind}": count for kind, count in counts.items() if kind != "all"}
        return summary


def _groups(paired: Paired, by: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the rows of each value of each column. The test set's columns take precedence."""
    truth = paired.truth.drop(columns=TYPED_ANSWER_TYPE, errors="ignore")
    filled = {name: cells for name, cells in truth.items() if cells.ne("").any()}
    extra = {name: cells for name, cells in paired.extra.items() if name not in filled}
    table = pd.DataFrame(filled | extra)
    return {
        f"{column}={value}" if len(by) > 1 else value: rows
        for column in by
        for value, rows in value_rows(table, column).items()
    }


def score_paired(paired: Paired, by: Sequence[str] = ()) -> dict[str, Any]:
    """Return what `score --json` prints. `by` names the columns to break the accuracy down by."""
    scorer = Scorer(paired.truth, paired.predicted, user_metrics())
    scores = scorer.summary()
    if by:
        scores["by"] = scorer.breakdown(_groups(paired, by))
    scores |= paired.details
    unread = paired.predicted.as_written[scorer.reading.unread]
    scores["unread"] = len(unread)
    scores["unread_examples"] = list(dict.fromkeys(unread))[:UNREAD_SHOWN]
    if note := few_patients_note(paired.truth):
        scores["note"] = note
    return scores


def _format_score(scores: dict[str, Any], name: str) -> str:
    limits = scores["intervals"].get(name)
    interval = f"[{limits[0]:.1f}, {limits[1]:.1f}]" if limits else ""
    return f"{scores[name]:6.2f}  {interval:<14}"


def _question_count(scores: dict[str, Any], name: str) -> int:
    if name == "yes_no_balanced":
        return scores["questions_yes"] + scores["questions_no"]
    kind = "open" if name.endswith("_open") else name.removeprefix("accuracy_")
    return scores.get(f"questions_{kind}", scores["questions"])


def one_line(text: str, max_length: int) -> str:
    return " ".join(text.split())[:max_length]


def score_lines(scores: dict[str, Any]) -> list[str]:
    """Format each score with its interval and the number of questions behind it."""
    names = [name for name, value in scores.items() if isinstance(value, float)]
    lines = [
        f"{x:<25}{_format_score(scores, x)}  of {_question_count(scores, x):,} questions"
        for x in names
    ]
    lines.append(f"{'unanswered':<25}{scores['unanswered']:6,}")
    lines.append(f"{'unread':<25}{scores['unread']:6,}")
    if scores["unread"]:
        lines[-1] += "  have no choice, or no yes or no, and count as wrong. For example:"
        lines += [f"  {one_line(reply, 200)}" for reply in scores["unread_examples"]]
    if "by" in scores:
        lines.append(f"\n{'':<25}{'accuracy':<24}accuracy_read")
    for value, group in scores.get("by", {}).items():
        accuracies = "  ".join(_format_score(group, name) for name in ACCURACIES)
        lines.append(f"{one_line(value, 60):<24} {accuracies}  of {group['questions']:,} questions")
    lines.append(f"Brackets are 95% intervals over the test set's {scores['clustered_by']}s.")
    if "note" in scores:
        lines.append(scores["note"])
    return lines
