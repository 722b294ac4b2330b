"""The robustness trial's table."""

import pandas as pd

from pipeline.features.corruptions import BLANK
from pipeline.reporting.frame import CORRUPTED, trial_scores
from pipeline.reporting.studies import Study, marked, size_of
from pipeline.reporting.tables.dataset_notes import scope
from pipeline.reporting.tables.model import Block, Column, Line, Table, mean_cells
from pipeline.reporting.tables.scores import anchor
from pipeline.reporting.words import heading
from pipeline.runs.measurements import CLEAN, SHUFFLED

DROP = "drop"
_IN_LATEX = (CLEAN, CORRUPTED, SHUFFLED)  # all five, for two metrics, would not fit a page
_HEADINGS = {
    CLEAN: "Clean",
    CORRUPTED: "Corrupted",
    DROP: "Mean drop",
    SHUFFLED: "Shuffled",
    BLANK: "Blank",
}


def _block(study: Study, dataset: str, frame: pd.DataFrame) -> Block:
    runs = frame.pivot_table("value", ["row", "run_id", "metric"], "selection", sort=False)
    runs[DROP] = runs[CLEAN] - runs[CORRUPTED]
    values = runs[list(_HEADINGS)].melt(ignore_index=False).reset_index()
    cells = mean_cells(values.assign(key=values["selection"] + "." + values["metric"]))
    lines = []
    sizes = set()
    for row in cells:
        entries = [entry for entry in study.by_dataset[dataset][row] if entry.robustness]
        sizes |= {(x.robustness.questions, x.robustness.images) for x in entries if x.robustness}
        ids = [entry.run.id for entry in entries]
        lines.append(
            Line(
                row=row,
                name=study.name(row),
                count=len(ids),
                cells=cells[row],
                runs=ids,
                anchor=anchor(entries[0]),
            )
        )
    holds_for = scope(study, dataset)
    return Block(
        dataset=dataset,
        title=marked(f"Robustness on {study.title(dataset)}", study.generated(dataset)),
        columns=[
            Column(kind=kind, metric=metric, group=heading(metric), heading=text)
            for metric in frame["metric"].unique()
            for kind, text in _HEADINGS.items()
        ],
        lines=lines,
        lead=[holds_for] if holds_for else [],
        scope=holds_for,
        about=[
            f"{questions:,} test questions on {images:,} images."
            for questions, images in sorted(sizes)
        ],
    )


def robustness_table(study: Study) -> Table | None:
    if (scores := trial_scores(study.scores)).empty:
        return None
    trial = study.plan.corruptions
    notes = [
        f"The held-out weights, in percent. Corrupted is the mean over {len(trial.corruptions)} "
        f"corruptions at {len(trial.severities)} severities, and the drop is clean minus that.",
        "Shuffled gives each question another test image, and blank a black one. A model that "
        "ignores the image keeps its clean score under both.",
    ]
    if lacking := [
        x
        for x in study.entries
        if x.run.id in study.plan.corrupted and x.scored and not x.robustness
    ]:
        notes.append(f"Recorded runs that have not been through the trial: {len(lacking)}.")
    return Table(
        name=f"{study.plan.name}.robustness",
        title=study.plan.title,
        size=size_of([study]),
        blocks=[
            _block(study, str(dataset), frame)
            for dataset, frame in scores.groupby("dataset", sort=False)
        ],
        notes=notes,
        latex_columns=[
            f"{kind}.{metric}" for metric in scores["metric"].unique() for kind in _IN_LATEX
        ],
    )
