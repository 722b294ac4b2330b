"""A study's main table, as a query on its frame."""

from functools import partial
from statistics import fmean

import pandas as pd

from pipeline.reporting.frame import EXTRA, SCORE
from pipeline.reporting.measured import Entry
from pipeline.reporting.pairs import effect_of, same_questions, shared_seeds, stored_score
from pipeline.reporting.published import published
from pipeline.reporting.studies import Study, marked, size_of
from pipeline.reporting.tables.columns import table_columns
from pipeline.reporting.tables.dataset_notes import about, lead, scope
from pipeline.reporting.tables.model import (
    DIFFERENCE,
    GAP,
    HELD_OUT,
    LAST,
    ORACLE,
    PUBLISHED,
    Block,
    Cell,
    Line,
    Table,
    mean_cells,
)
from pipeline.reporting.tables.row_notes import changes, notes
from pipeline.reporting.words import counted
from pipeline.scoring import selection
from pipeline.store.digests import digest


def anchor(entry: Entry) -> str:
    """Of a row's runs on the dataset that they were trained on."""
    return f"runs-{digest([entry.run.row, entry.run.dataset])}"


def _keyed(frame: pd.DataFrame) -> pd.DataFrame:
    """With the key of each value's column. A value that has two columns is there twice."""
    scores = frame[frame["kind"] == SCORE]
    extras = frame[frame["kind"] == EXTRA]
    kinds = {
        HELD_OUT: scores[scores["held_out"]],
        ORACLE: scores[scores["selection"] == selection.ORACLE],
        LAST: scores[scores["selection"] == "last"],
    }
    parts = [part.assign(key=f"{kind}." + part["metric"]) for kind, part in kinds.items()]
    return pd.concat([*parts, extras.assign(key=extras["metric"])])


def _published_cells(study: Study, dataset: str, row: str, own: dict[str, Cell]) -> dict[str, Cell]:
    if (paper := published().get(study.plan.name)) is None:
        return {}
    cells = {}
    for metric, figure in paper.figures(paper.nearest(dataset), row).items():
        cells[f"{PUBLISHED}.{metric}"] = Cell(mean=figure)
        if ours := own.get(f"{ORACLE}.{metric}"):
            cells[f"{GAP}.{metric}"] = Cell(mean=ours.mean - figure, seeds=ours.seeds)
    return cells


def _recorded(study: Study, dataset: str, row: str) -> int:
    return sum(dataset in entry.scored for entry in study.by_dataset[dataset][row])


def _difference_cells(
    study: Study, dataset: str, row: str, values: dict[tuple[str, str], float]
) -> dict[str, Cell]:
    """`values` are held out, by run and metric."""
    base = study.base(dataset)
    if base is None or row == base:
        return {}
    cells = {}
    pairs = shared_seeds(study, dataset, row, base)
    for metric in ("accuracy", "iou"):
        if not pairs or any((x.run.id, metric) not in values for pair in pairs for x in pair):
            continue
        gaps = [values[x.run.id, metric] - values[y.run.id, metric] for x, y in pairs]
        cell = Cell(mean=fmean(gaps), seeds=len(pairs))
        score = partial(stored_score, study, dataset=dataset, metric=metric, oracle=False)
        if same_questions(pairs, dataset) and (effect := effect_of(pairs, score)):
            cell = Cell(mean=effect.mean, seeds=len(pairs), interval=effect.interval)
        if len(pairs) < max(_recorded(study, dataset, name) for name in (row, base)):
            unit = "fold" if study.datasets[dataset].folds else "seed"
            cell.note = f"({counted(len(pairs), unit)})"
        cells[f"{DIFFERENCE}.{metric}"] = cell
    return cells


def _is_control(study: Study, dataset: str, row: str) -> bool:
    return bool(study.by_dataset[dataset][row][0].run.settings.prior)


def _block(study: Study, dataset: str, frame: pd.DataFrame) -> Block:
    cells = mean_cells(_keyed(frame))
    held_out = frame[frame["held_out"]]
    values = held_out.set_index(["run_id", "metric"])["value"].to_dict()
    lines = []
    for row in (row for row in study.plan.rows if row in cells):
        entries = study.by_dataset[dataset][row]
        runs = [entry.run.id for entry in entries if dataset in entry.scored]
        own = (
            cells[row]
            | _published_cells(study, dataset, row, cells[row])
            | _difference_cells(study, dataset, row, values)
        )
        if "parameters" in own:
            own["parameters"].deviation = None
        lines.append(
            Line(
                row=row,
                name=study.name(row),
                count=len(runs),
                planned=len(entries),
                cells=own,
                runs=runs,
                anchor=anchor(entries[0]),
            )
        )
    filled = {key for line in lines for key in line.cells}
    columns = table_columns(study, dataset, selection.held_out(set(held_out["selection"])))
    return Block(
        dataset=dataset,
        title=marked(study.title(dataset), study.generated(dataset)),
        columns=[column for column in columns if column.key in filled],
        lines=lines,
        lead=lead(study, dataset),
        about=about(study, dataset),
        base=study.base(dataset) if f"{DIFFERENCE}.accuracy" in filled else None,
        scope=scope(study, dataset),
        models=len({tuple(x.runs) for x in lines if not _is_control(study, dataset, x.row)}),
        counted="Folds" if study.datasets[dataset].folds else "Seeds",
    )


def score_table(study: Study) -> Table:
    """Only rows that have results are in it."""
    frames = dict(list(study.scores.groupby("dataset")))
    return Table(
        name=study.plan.name,
        title=study.plan.title,
        size=size_of([study]),
        blocks=[
            _block(study, dataset, frames[dataset])
            for dataset in study.dataset_order
            if dataset in frames
        ],
        notes=notes(study),
        changes=changes(study),
        latex_columns=study.plan.latex_columns,
    )
