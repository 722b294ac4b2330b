"""Whether a paper's numbers come back: each published cell beside ours, by the paper's own rule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.reporting.frame import SCORE, select
from pipeline.reporting.published import published
from pipeline.reporting.studies import Study
from pipeline.scoring.selection import ORACLE

CLOSE = 2  # points
LEAST_RANKED = 5  # rows, below which a rank correlation says little
CSV_COLUMNS = [
    "source",
    "study",
    "row",
    "dataset",
    "metric",
    "published",
    "ours",
    "difference",
    "held_out",
    "seeds",
    "runs",
]


def _study_numbers(study: Study) -> Iterator[dict[str, object]]:
    if (paper := published().get(study.plan.name)) is None:
        return
    scores = select(study.scores, kind=SCORE, metric=paper.metrics)
    cell = ["dataset", "row", "metric"]
    held_out = scores[scores["held_out"]].groupby(cell)["value"].mean().to_dict()
    oracle = select(scores, selection=ORACLE).groupby(cell)
    means = oracle["value"].mean().to_dict()
    runs = oracle["run_id"].agg(list).to_dict()
    for dataset, rows in study.by_dataset.items():
        for row in rows:
            for metric, figure in paper.figures(dataset, row).items():
                key = dataset, row, metric
                if key not in means or study.generated(dataset):
                    continue
                yield {
                    "source": paper.source,
                    "study": study.plan.name,
                    "row": row,
                    "dataset": dataset,
                    "metric": metric,
                    "published": figure,
                    "ours": means[key],
                    "difference": means[key] - figure,
                    "held_out": held_out[key],
                    "seeds": len(runs[key]),
                    "runs": " ".join(runs[key]),
                    "first_run": runs[key][0],
                    "name": study.name(row),
                    "data_title": study.title(dataset),
                }


def published_numbers(studies: list[Study]) -> pd.DataFrame:
    """`ours` is the oracle's mean. Of a cell that several tables repeat, the first stands."""
    lines = [number for study in studies for number in _study_numbers(study)]
    numbers = pd.DataFrame(lines, columns=[*CSV_COLUMNS, "first_run", "name", "data_title"])
    return numbers.drop_duplicates(["first_run", "dataset", "metric", "published"]).round(4)


def ranking(study: Study, dataset: str) -> float | None:
    """Spearman's correlation of the published accuracies with ours, unless ours lie within noise.

    That is when the rows' means spread less than twice the error of one score: the test set's
    sampling and the seeds' spread together.
    """
    paper = published().get(study.plan.name)
    if paper is None or study.generated(dataset):
        return None
    scores = select(study.scores, dataset=dataset, metric="accuracy", selection=ORACLE)
    rows = scores.groupby("row")["value"].agg(["mean", "var"])
    rows["published"] = [
        paper.figures(paper.nearest(dataset), row).get("accuracy") for row in rows.index
    ]
    if len(rows := rows.dropna(subset="published")) < LEAST_RANKED:
        return None
    record = next(
        x.record
        for seeds in study.by_dataset[dataset].values()
        for x in seeds
        if x.record and dataset in x.scored
    )
    sampling = (rows["mean"] * (100 - rows["mean"])).mean() / record.data[dataset].sizes["test"]
    noise = np.sqrt(sampling + np.nan_to_num(rows["var"].mean()))
    if rows["mean"].std() <= 2 * noise:
        return None
    ranks = rows[["mean", "published"]].astype(float).rank()  # scipy.stats is slow to import
    return float(ranks["mean"].corr(ranks["published"]))
