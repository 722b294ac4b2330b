"""The report's CSV files, and what `dvc metrics` and `dvc plots` read."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pipeline.report.tables import Table
from pipeline.report.words import marked
from pipeline.results.frames import CORRUPTED, ROBUSTNESS, SCORE, frame_of, select
from pipeline.results.papers import NUMBER_COLUMNS, PaperResults
from pipeline.results.study import StudyResults, all_scores, results_frame
from pipeline.store.spreadsheets import as_csv

FOR_DVC = ("metrics.json", "plots/curves.csv", "plots/panels.json")
FILES = ("results.csv", "robustness.csv", "claims.csv", "numbers.csv", *FOR_DVC)
MOST_CELLS = 4  # so that DVC's tables and plots fit a screen
_CLAIM_COLUMNS = (
    *("study", "claim", "row", "against", "dataset", "metric", "rule", "effect", "low", "high"),
    *("seeds", "verdict", "reason", "published", "published_on", "reproduced", "runs"),
    *("p_value", "survives_holm"),
)
_PANELS = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "transform": [{"filter": "datum['<DVC_METRIC_Y>'] !== ''"}],
    "title": "<DVC_METRIC_TITLE>",
    "facet": {"field": "panel", "type": "nominal", "title": None},
    "columns": MOST_CELLS,
    "resolve": {"scale": {"x": "independent", "y": "independent", "color": "independent"}},
    "spec": {
        "width": 220,
        "height": 150,
        "mark": {"type": "line", "tooltip": True},
        "encoding": {
            "x": {"field": "<DVC_METRIC_X>", "type": "quantitative"},
            "y": {"field": "<DVC_METRIC_Y>", "type": "quantitative", "scale": {"zero": False}},
            "color": {"field": "row", "type": "nominal", "scale": {"scheme": "category20"}},
            "strokeDash": {"field": "rev", "type": "nominal"},
        },
    },
}
"""DVC's own templates give one colour to a revision; this one gives one to each row."""
Cell = tuple[str, str, str]
"""A study, a row and a dataset."""


def table_csv(table: Table) -> str:
    """One line for each cell."""
    lines = []
    for section in table.sections:
        for line in section.lines:
            by_value = section.counted == "Questions"
            for column in section.columns:
                if cell := section.at.get((line.row, column.key)):
                    lines.append(
                        {
                            "Dataset": section.title,
                            "Row": line.name,
                            "Scores": column.group,
                            "Column": column.heading,
                            "Mean": cell["mean"],
                            "Standard deviation": cell["deviation"],
                            "Interval from": cell["low"],
                            "Interval to": cell["high"],
                            "Seeds": cell["seeds"],
                        }
                        | ({"Questions": line.size} if by_value else {"Runs": " ".join(line.runs)})
                    )
    return as_csv(pd.DataFrame(lines).assign(Size=f"ours, {table.size}").round(4))


def claims_frame(papers: list[PaperResults]) -> pd.DataFrame:
    lines = []
    for x in (line for paper in papers for pair in paper.claims() for line in pair):
        figures = [x.effect, *(x.interval or (None, None))]
        lines.append(
            (
                *(x.study, x.claim, x.row, x.against, x.dataset),
                *(f"{x.metric}_corrupted" if x.corrupted else x.metric, x.rule),
                *(None if figure is None else round(figure, 4) for figure in figures),
                *(x.seeds, x.verdict, x.reason, x.published, x.published_on, x.reproduced),
                *(" ".join(x.runs), x.p_value and float(f"{x.p_value:.3g}"), x.survives_correction),
            )
        )
    return pd.DataFrame(lines, columns=_CLAIM_COLUMNS)


def _robustness(studies: list[StudyResults]) -> pd.DataFrame:
    scores = select(all_scores(studies), kind=ROBUSTNESS)
    scores = scores[scores["selection"] != CORRUPTED]
    columns = [
        "study",
        "row",
        "run_id",
        "dataset",
        "seed",
        "selection",
        "step",
        "metric",
        "value",
        "unit",
    ]
    return scores[columns].rename(columns={"selection": "condition", "step": "severity"})


def _cells(
    studies: list[StudyResults], papers: list[PaperResults], in_focus: Sequence[Cell]
) -> list[Cell]:
    """Those in focus that have public results, or else those of each paper's first main claim."""
    scored = {
        (run.study, run.row, run.dataset)
        for study in studies
        for run in study.run_lines
        if run.scored and not study.catalogue[run.dataset].private  # experiments go to git
    }
    headline = [
        (claim.study, row, claim.dataset)
        for paper in papers
        for claim, _ in paper.claims(ran=True, main=True)[:1]
        for row in (claim.row, claim.against)
    ]
    cells = [x for x in in_focus if x in scored] or [x for x in headline if x in scored]
    return (cells or sorted(scored))[:MOST_CELLS]


def _metrics(studies: dict[str, StudyResults], cells: list[Cell]) -> dict[str, Any]:
    """Accuracies at the held-out epoch, as means over seeds."""
    metrics: dict[str, Any] = {}
    for name, row, dataset in cells:
        study = studies[name]
        scores = select(study.scores, kind=SCORE, row=row, dataset=dataset, metric="accuracy")
        scores = scores[scores["held_out"]]
        validation = select(study.curves, row=row, dataset=dataset, metric="validation/accuracy")
        accuracies = {
            "validation": validation.merge(scores[["run_id", "step"]])["value"],
            study.data[dataset].split: scores["value"],
        }
        cell = {split: round(x.mean(), 2) for split, x in accuracies.items() if len(x)}
        metrics.setdefault(name, {})[f"{row}@{dataset}"] = cell | {"seeds": len(scores)}
    return metrics


def _curves(studies: dict[str, StudyResults], cells: list[Cell]) -> pd.DataFrame:
    """A panel for each of the cells' studies and datasets, with all its rows."""
    frames = []
    for name, dataset in dict.fromkeys((name, dataset) for name, _, dataset in cells):
        data = studies[name].data[dataset]
        columns = {"test/accuracy": f"{data.split}_accuracy", "train/loss": "loss"}
        columns |= {"validation/accuracy": "validation_accuracy"} if data.split == "test" else {}
        curves = select(studies[name].curves, dataset=dataset, metric=[*columns])
        means = curves.groupby(["row", "step", "metric"], sort=False)["value"].mean().unstack()
        means = means.rename(columns=columns).rename_axis(["row", "epoch"]).reset_index()
        frames.append(means.assign(panel=marked(f"{name}: {data.title}", data.synthetic)))
    columns_shown = ["panel", "row", "epoch", "validation_accuracy", "loss", "test_accuracy"]
    return pd.concat(frames or [pd.DataFrame()]).reindex(columns=columns_shown).round(3)


def profile_files(
    studies: list[StudyResults], papers: list[PaperResults], in_focus: Sequence[Cell]
) -> dict[str, str]:
    """The text of each of `FILES`."""
    numbers = [paper.numbers for paper in papers if len(paper.numbers)]
    by_name, cells = {study.name: study for study in studies}, _cells(studies, papers, in_focus)
    texts = (
        as_csv(results_frame(studies)),
        as_csv(_robustness(studies)),
        as_csv(claims_frame(papers)),
        as_csv(pd.concat(numbers or [frame_of([], tuple(NUMBER_COLUMNS))])[NUMBER_COLUMNS]),
        json.dumps(_metrics(by_name, cells), indent=1, ensure_ascii=False) + "\n",
        as_csv(_curves(by_name, cells)),
        json.dumps(_PANELS, indent=1) + "\n",
    )
    return dict(zip(FILES, texts, strict=True))
