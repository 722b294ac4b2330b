"""The report's CSV files, and what `dvc metrics` and `dvc plots` read."""

import json
from collections.abc import Iterator, Sequence

import pandas as pd

from pipeline.report.tables import Table
from pipeline.report.words import marked
from pipeline.results.frames import CORRUPTED, ROBUSTNESS, frame_of, select
from pipeline.results.papers import NUMBER_COLUMNS, PaperResults
from pipeline.results.study import StudyResults, all_scores, results_frame
from pipeline.store.spreadsheets import as_csv

FILES = (
    *("results.csv", "robustness.csv", "claims.csv", "numbers.csv"),
    *("metrics.json", "plots/curves.csv", "plots/panels.json"),
)
MOST_CHOSEN = 4
_CLAIM_COLUMNS = (
    *("study", "claim", "row", "against", "dataset", "metric", "rule", "effect", "low", "high"),
    *("seeds", "verdict", "reason", "published", "published_on", "reproduced", "runs"),
    *("p_value", "survives_holm"),
)
_PANELS = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "facet": {"field": "panel", "type": "nominal", "title": None},
    "columns": 2,
    "resolve": {"scale": {"x": "independent", "y": "independent", "color": "independent"}},
    "spec": {
        "width": 280,
        "height": 220,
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
Chosen = Sequence[tuple[str, str, str]]
"""The study, the row and the dataset of each run that `only` names."""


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


def _headline_rows(papers: list[PaperResults], chosen: Chosen) -> Iterator[tuple[str, str, str]]:
    """Those of each paper's first main claim that has run, and the last that `only` names."""
    for paper in papers:
        for claim, _ in paper.claims(ran=True, main=True)[:1]:
            yield claim.study, claim.row, claim.dataset
            yield claim.study, claim.against, claim.dataset
    yield from list(dict.fromkeys(chosen))[-MOST_CHOSEN:]


def _metrics(
    studies: list[StudyResults], papers: list[PaperResults], chosen: Chosen
) -> dict[str, float]:
    """Held-out accuracies, as means over seeds."""
    scores, metrics = select(all_scores(studies), metric="accuracy", held_out=True), {}
    for study, row, dataset in _headline_rows(papers, chosen):
        if len(seeds := select(scores, study=study, row=row, dataset=dataset)):
            metrics[f"{row}@{dataset}"] = round(seeds["value"].mean(), 2)
    return metrics


def _curves(studies: list[StudyResults]) -> pd.DataFrame:
    lines = []
    for study in studies:
        curves = select(study.curves, metric="test/accuracy")
        means = curves.groupby(["dataset", "row", "step"], sort=False)["value"].mean()
        for (dataset, row, epoch), value in means.items():
            data = study.data[dataset]
            lines.append(
                (marked(f"{study.name}: {data.title}", data.synthetic), row, epoch, round(value, 2))
            )
    return pd.DataFrame(lines, columns=["panel", "row", "epoch", "test_accuracy"])


def profile_files(
    studies: list[StudyResults], papers: list[PaperResults], chosen: Chosen
) -> dict[str, str]:
    """The text of each of `FILES`."""
    numbers = [paper.numbers for paper in papers if len(paper.numbers)]
    texts = (
        as_csv(results_frame(studies)),
        as_csv(_robustness(studies)),
        as_csv(claims_frame(papers)),
        as_csv(pd.concat(numbers or [frame_of([], tuple(NUMBER_COLUMNS))])[NUMBER_COLUMNS]),
        json.dumps(_metrics(studies, papers, chosen), indent=1, ensure_ascii=False) + "\n",
        as_csv(_curves(studies)),
        json.dumps(_PANELS, indent=1) + "\n",
    )
    return dict(zip(FILES, texts, strict=True))
