"""`compare`: the paired difference between two models on one test set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.plan_files import Run
from pipeline.errors import UserError
from pipeline.scoring.intervals import LEAST_P, cluster_unit, few_patients_note, sampled_difference
from pipeline.scoring.prediction_files import Paired
from pipeline.scoring.scores import Scorer, one_line, user_metrics

SAMPLING_NOTE = "The interval covers the sampling of the test set, and not the seeds of training."
SYNTHETIC_NOTE = "A run here was trained on synthetic data, so this is no result."
DISAGREEMENT_COLUMNS = ["image", "question", "answer", "a", "b", "better"]
MAX_SHOWN = 10


def _disagreements(a: Scorer, b: Scorer, metric: str) -> pd.DataFrame:
    """Return the questions on which the two models score differently."""
    first, second = a.questions_of(metric), b.questions_of(metric)
    gain = first.values - second.values
    better = np.where(gain > 0, "a", "b")
    table = a.truth.assign(a=a.predicted.answers, b=b.predicted.answers, better=better)
    return table.loc[first.rows & (gain != 0), DISAGREEMENT_COLUMNS]


def compare_paired(
    models: Sequence[Paired], metric: str | None, runs: Sequence[Run] = ()
) -> dict[str, Any]:
    """Return what `compare --json` prints. `runs` has those of the two models that are runs.

    By default two trained runs are compared by `accuracy`, as in the report.
    """
    if metric is None:
        both_trained = sum(run.kind not in ("file", "model") for run in runs) == len(models)
        metric = "accuracy" if both_trained else "accuracy_read"
    metrics = {name: code for name, code in user_metrics().items() if name == metric}
    a, b = (Scorer(model.truth, model.predicted, metrics) for model in models)
    first, second, rows = a.score(metric), b.score(metric), a.questions_of(metric).rows
    effect = sampled_difference(first, second, int(rows.sum()))
    unit = cluster_unit(a.truth)
    if effect.interval is None:
        raise UserError(f"A comparison by {metric} needs at least two {unit}s.")
    notes = [SAMPLING_NOTE, few_patients_note(a.truth)]
    if any(run.synthetic for run in runs):
        notes.append(SYNTHETIC_NOTE)
    return {
        "metric": metric,
        "a": round(first.mean, 4),
        "b": round(second.mean, 4),
        "difference": round(effect.mean, 4),
        "low": round(effect.interval[0], 4),
        "high": round(effect.interval[1], 4),
        "p_value": float(f"{effect.p_value(0):.4g}"),
        "questions": int(rows.sum()),
        "unread": {"a": int(a.reading.unread.sum()), "b": int(b.reading.unread.sum())},
        "clustered_by": unit,
        "clusters": len(set(a.clusters[rows])),
        "note": " ".join(filter(None, notes)),
        "disagreements": _disagreements(a, b, metric).to_dict("records"),
    }


def comparison_lines(comparison: dict[str, Any]) -> list[str]:
    rows, p_value = comparison["disagreements"], comparison["p_value"]
    wins = sum(row["better"] == "a" for row in rows)
    p_text = f"p = {p_value:.3g}" if p_value > LEAST_P else f"p < {LEAST_P:g}"
    lines = [
        "{metric}: A {a:.2f}, B {b:.2f}, on {questions:,} questions".format(**comparison),
        "A minus B: {difference:+.2f}, 95% interval [{low:+.2f}, {high:+.2f}], {p_text}, "
        "clustered by {clustered_by} ({clusters:,})".format(p_text=p_text, **comparison),
        comparison["note"],
        "Unread replies, which count as wrong: A {a:,}, B {b:,}.".format(**comparison["unread"]),
        f"They disagree on {len(rows):,} questions: A is better on {wins:,}, "
        f"and B on {len(rows) - wins:,}.",
    ]
    for row in rows[:MAX_SHOWN]:
        question = one_line(f"{row['image']} {row['question']}", 100)
        lines.append(
            f"  {question}  true: {row['answer'][:40]}  A: {row['a'][:40]}  B: {row['b'][:40]}"
        )
    if len(rows) > MAX_SHOWN:
        lines.append("  --output FILE.csv lists them all.")
    return lines
