"""Whether a paper's numbers come back: each published cell beside ours, by the paper's own rule."""

import numpy as np
import pandas as pd

from pipeline.evaluation.selection import ORACLE
from pipeline.reporting.frame import SCORE, select
from pipeline.reporting.published import published
from pipeline.reporting.studies import Study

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


def _study_numbers(study: Study) -> list[dict[str, object]]:
    if (paper := published().get(study.plan.name)) is None:
        return []
    scores = study.scores[
        (study.scores["kind"] == SCORE) & study.scores["metric"].isin(paper.metrics)
    ]
    cell = ["dataset", "row", "metric"]
    held_out = scores[scores["held_out"]].groupby(cell)["value"].mean()
    oracle = (
        scores[scores["selection"] == ORACLE]
        .groupby(cell)
        .agg(ours=("value", "mean"), runs=("run_id", list))
    )
    numbers = []
    for dataset in (name for name in study.by_dataset if not study.generated(name)):
        for row in study.by_dataset[dataset]:
            for metric, figure in paper.figures(dataset, row).items():
                if (dataset, row, metric) in oracle.index:
                    ours, runs = oracle.loc[dataset, row, metric]
                    numbers.append(
                        {
                            **{"source": paper.source, "study": study.plan.name, "row": row},
                            **{
                                "dataset": dataset,
                                "metric": metric,
                                "published": figure,
                                "ours": ours,
                            },
                            **{
                                "difference": ours - figure,
                                "held_out": held_out[dataset, row, metric],
                            },
                            **{"seeds": len(runs), "runs": " ".join(runs), "first_run": runs[0]},
                            **{"name": study.name(row), "data_title": study.title(dataset)},
                        }
                    )
    return numbers


def published_numbers(studies: list[Study]) -> pd.DataFrame:
    """`ours` is the oracle's mean. A paper repeats some cells in several tables, and the first stands."""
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
    return (
        float(rows["mean"].corr(rows["published"].astype(float), "spearman"))
        if rows["mean"].std() > 2 * noise
        else None
    )
