"""The table of a study's `by`: each row's held-out accuracy for each value of a column."""

from statistics import fmean

from pipeline.reporting.studies import Study, marked, size_of
from pipeline.reporting.tables.model import QUESTIONS, Block, Cell, Column, Line, Table
from pipeline.runs.measurements import StoredScore
from pipeline.scoring.intervals import Score, fold_effect, share_effect


def _cell(stored: list[StoredScore], one_test_set: bool) -> Cell:
    scores = [each.score() for each in stored]
    if one_test_set:
        interval = share_effect(scores).interval
    else:
        interval = fold_effect([[(x, Score(0, 0 * x.by_image))] for x in scores]).interval
    limits = interval and (max(interval[0], 0), interval[1])
    return Cell(mean=fmean(score.mean for score in scores), seeds=len(scores), interval=limits)


def _block(study: Study, dataset: str, column: str) -> Block | None:
    """A line for each value, and a column for each row."""
    rows = study.by_dataset[dataset]
    folded = bool(study.datasets[dataset].folds)
    lines: dict[str, Line] = {}
    for row, entries in rows.items():
        by_value: dict[str, list[StoredScore]] = {}
        for entry in entries:
            for value, stored in entry.evidence.by.get(dataset, {}).get(column, {}).items():
                by_value.setdefault(value, []).append(stored)
        for value, seeds in by_value.items():
            questions = sum(x.questions for x in seeds) if folded else seeds[0].questions
            line = lines.setdefault(value, Line(row=value, name=value, count=questions, cells={}))
            line.cells[f"by.{row}"] = _cell(seeds, not folded)
    filled = {key for line in lines.values() for key in line.cells}
    columns = [
        Column(kind="by", metric=row, group="Held-out accuracy", heading=study.name(row))
        for row in rows
    ]
    if not lines:
        return None
    return Block(
        dataset=dataset,
        title=marked(f"{study.title(dataset)}, by {column}", study.generated(dataset)),
        columns=[each for each in columns if each.key in filled],
        lines=list(lines.values()),
        counted=QUESTIONS,
    )


def breakdown_table(study: Study) -> Table | None:
    blocks = [
        _block(study, dataset, column)
        for dataset in study.dataset_order
        for column in study.plan.by
    ]
    if not any(blocks):
        return None
    return Table(
        name=f"{study.plan.name}.by",
        title=study.plan.title,
        size=size_of([study]),
        blocks=[block for block in blocks if block],
        notes=[
            "The mean over seeds, in percent, with its 95% interval. With one seed, that covers "
            "only the test set's sampling."
        ],
    )
