"""Studies gathered by paper, with each published number beside ours."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.config.loading import papers
from pipeline.results.effects import effects_frame
from pipeline.results.frames import ORACLE, SCORE, EffectLine, lines_of, select
from pipeline.results.study import StudyResults

__all__ = ["papers"]

LEAST_RANKED = 5  # rows, below which a rank correlation says little
NUMBER_COLUMNS = [
    *("source", "study", "row", "dataset", "metric"),
    *("published", "ours", "difference", "held_out", "seeds", "runs"),
]
JudgedClaim = tuple[EffectLine, EffectLine]
"""A claim's two lines on one dataset: held out, and by the oracle rule."""


@dataclass(frozen=True)
class PaperResults:
    """`name` is empty for the studies that reproduce no paper."""

    name: str
    studies: list[StudyResults]
    effects: pd.DataFrame
    numbers: pd.DataFrame

    @property
    def key(self) -> str:
        """For anchors and files' names."""
        return self.name.lower() or "other"

    def claims(self, ran: bool | None = None, **wanted: object) -> list[JudgedClaim]:
        """All of them, or only those that have or have not run."""
        lines = [line for line in lines_of(self.effects, **wanted) if line.claim]
        pairs = zip(lines[::2], lines[1::2], strict=True)
        return [pair for pair in pairs if ran in (None, bool(pair[0].seeds))]


def by_paper(studies: list[StudyResults]) -> list[PaperResults]:
    """Papers whose own numbers can be checked come first, and what reproduces none comes last."""
    groups: dict[str, list[StudyResults]] = {}
    for study in studies:
        groups.setdefault(study.paper, []).append(study)
    results = [
        PaperResults(x, group, effects_frame(group), _numbers(group)) for x, group in groups.items()
    ]
    return sorted(results, key=lambda paper: (not paper.name, paper.numbers.empty))


def _study_numbers(study: StudyResults) -> Iterator[tuple[object, ...]]:
    if (table := study.published) is None:
        return
    scores, cell = (
        select(study.scores, kind=SCORE, metric=table.metrics),
        ["dataset", "row", "metric"],
    )
    held_out = scores[scores["held_out"]].groupby(cell)["value"].mean().to_dict()
    oracle = select(scores, selection=ORACLE).groupby(cell)
    ours, runs = oracle["value"].mean().to_dict(), oracle["run_id"].agg(list).to_dict()
    for dataset, rows in study.seeds.items():
        for row in rows:
            for metric, figure in table.figures(dataset, row).items():
                if (key := (dataset, row, metric)) in ours and not study.data[dataset].synthetic:
                    yield (
                        *(table.source, study.name, row, dataset, metric),
                        *(figure, ours[key], ours[key] - figure, held_out[key]),
                        *(len(runs[key]), " ".join(runs[key]), runs[key][0]),
                        *(study.row_name(row), study.data_title(dataset)),
                        tuple(table.figures(dataset, row).values()),
                    )


def _numbers(studies: list[StudyResults]) -> pd.DataFrame:
    """`ours` is the oracle's mean. Of a number that several tables repeat, the first stands."""
    lines = [number for study in studies for number in _study_numbers(study)]
    numbers = pd.DataFrame(
        lines, columns=[*NUMBER_COLUMNS, "first_run", "name", "data_title", "published_row"]
    )
    return numbers.drop_duplicates(["first_run", "dataset", "metric", "published"]).round(4)


def rank_correlation(study: StudyResults, dataset: str) -> float | None:
    """Spearman's correlation of the published accuracies with ours, unless ours lie within noise.

    That is when the rows' means spread less than twice the error of one score: the test set's
    sampling and the seeds' spread together.
    """
    table, data = study.published, study.data[dataset]
    if table is None or data.synthetic:
        return None
    scores = select(study.scores, dataset=dataset, metric="accuracy", selection=ORACLE)
    rows = scores.groupby("row")["value"].agg(["mean", "var"])
    rows["published"] = [
        table.figures(table.nearest(dataset), x).get("accuracy") for x in rows.index
    ]
    if len(rows := rows.dropna(subset="published")) < LEAST_RANKED:
        return None
    questions = next(iter(data.tables.values()))["sizes"]["test"]
    sampling = (rows["mean"] * (100 - rows["mean"])).mean() / questions
    if rows["mean"].std() <= 2 * np.sqrt(sampling + np.nan_to_num(rows["var"].mean())):
        return None
    ranks = rows[["mean", "published"]].astype(float).rank()  # scipy.stats is slow to import
    return float(ranks["mean"].corr(ranks["published"]))
