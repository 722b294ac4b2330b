"""The paired difference between two models on one test set."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.own_datasets import TableFile
from pipeline.datasets.table import table_hash
from pipeline.errors import UserError
from pipeline.evaluation.clusters import cluster_unit
from pipeline.evaluation.intervals import difference, mean_effect
from pipeline.evaluation.scores import Scoring
from pipeline.tools.arguments import held_predictions
from pipeline.tools.named_datasets import Samples
from pipeline.tools.recorded import Recorded
from pipeline.tools.scoring import Paired, against_file, pair, users_metrics

Side = TableFile | Recorded
COVERS = "The interval covers the sampling of the test set, and not the seeds of training."


def _pair_both(sides: list[Side], against: TableFile | Samples | None) -> list[Paired]:
    """Without `against`, the questions are those of a run, or else those in the first file."""
    runs = [side for side in sides if isinstance(side, Recorded)]
    if against is None and not runs:
        first, second = sides
        assert isinstance(first, TableFile) and isinstance(second, TableFile)
        return [pair(first, None), against_file(second, first)]
    if against is None and len({table_hash(run.test) for run in runs}) > 1:
        raise UserError("The two runs have different test sets, so they cannot be paired.")
    paired = []
    for side in sides:
        if isinstance(side, TableFile):
            paired.append(pair(side, against or Samples(runs[0].test)))
        elif against is None:
            paired.append(Paired(side.test, side.predicted))
        else:
            paired.append(pair(held_predictions(side.frame()), against))
    return paired


def _disagreements(first: Scoring, second: Scoring, metric: str) -> pd.DataFrame:
    """The questions on which one earns more than the other."""
    by = metric if metric in first.by_question else "accuracy_read"
    gain = first.by_question[by] - second.by_question[by]
    table = first.truth[["image", "question", "answer"]].assign(
        a=first.predicted.answers, b=second.predicted.answers, better=np.where(gain > 0, "a", "b")
    )
    return table[gain != 0]


def compare_sides(
    first: Side, second: Side, against: TableFile | Samples | None, metric: str | None = None
) -> dict[str, Any]:
    """The default metric is `accuracy_read`, or `accuracy` for two runs."""
    if metric is None:
        metric = (
            "accuracy"
            if isinstance(first, Recorded) and isinstance(second, Recorded)
            else "accuracy_read"
        )
    metrics = {name: code for name, code in users_metrics().items() if name == metric}
    a, b = (Scoring(x.truth, x.predicted, metrics) for x in _pair_both([first, second], against))
    effect = mean_effect([difference(a.score(metric), b.score(metric))])
    if effect.interval is None:
        raise UserError("A comparison needs at least two questions.")
    return {
        "metric": metric,
        "a": round(a.score(metric).mean, 4),
        "b": round(b.score(metric).mean, 4),
        "difference": round(effect.mean, 4),
        "low": round(effect.interval[0], 4),
        "high": round(effect.interval[1], 4),
        "p_value": float(f"{effect.p_value(0):.4g}"),
        "questions": len(a.truth),
        "clustered_by": cluster_unit(a.truth),
        "clusters": int(a.clusters.max() + 1),
        "note": COVERS,
        "disagreements": _disagreements(a, b, metric).to_dict("records"),
    }


def run_side(name: str, profile: str | None) -> Recorded:
    if not Path("params.yaml").exists():
        raise UserError(
            f"{name} does not exist, and there is no project here whose run it could be."
        )
    try:
        return Recorded.of(Path(), profile, name)
    except UserError as error:
        raise UserError(f"{name} is no file, so it is taken for a run: {error}") from None
