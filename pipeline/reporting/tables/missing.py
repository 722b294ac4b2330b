"""What a study has not run, in one line with its cost and its command."""

from collections.abc import Iterator

from pydantic import BaseModel

from pipeline.config.plan_files import with_members
from pipeline.console import duration
from pipeline.reporting.measured import DIVERGED
from pipeline.reporting.studies import Study
from pipeline.reporting.words import capital, counted, listed

MOST_NAMES = 4


class Missing(BaseModel):
    """What a study lacks, in words.

    Attributes:
        text: The planned runs that have no record, and their cost.
        settings: The lines of params.yaml with which `dvc repro` trains those.
        left_out: The datasets and rows that this profile does not plan.
        faults: The runs that failed. A cause may quote private data, so none is given.
    """

    text: str = ""
    settings: list[str] = []
    left_out: str = ""
    faults: list[str] = []


def _rows(study: Study, rows: list[str]) -> str:
    return listed(map(study.name, rows)) if len(rows) <= MOST_NAMES else counted(len(rows), "row")


def _lacking_on(study: Study, dataset: str) -> str:
    rows = study.by_dataset[dataset]
    recorded = {row: sum(bool(entry.record) for entry in seeds) for row, seeds in rows.items()}
    unstarted = [row for row in rows if recorded[row] == 0]
    unfinished = [row for row in rows if 0 < recorded[row] < len(rows[row])]
    if len(unstarted) == len(rows):
        return "every row"
    parts = [_rows(study, unstarted)] if unstarted else []
    if unfinished:
        unit = "folds" if study.datasets[dataset].folds else "seeds"
        parts.append(f"further {unit} of {_rows(study, unfinished)}")
    return ", and ".join(parts)


def _not_run(study: Study) -> str:
    titles: dict[str, list[str]] = {}
    for dataset in dict.fromkeys(run.dataset for run in study.plan.runs):
        if rows := _lacking_on(study, dataset):
            titles.setdefault(rows, []).append(study.title(dataset))
    if not titles:
        return ""
    unrecorded = with_members(entry.run for entry in study.entries if not entry.record)
    minutes = {run.id: run.minutes for run in unrecorded}
    what = "; ".join(f"{rows} on {listed(datasets)}" for rows, datasets in titles.items())
    return f"Not run: {what}. That is about {duration(sum(minutes.values()))} of one core."


def _left_out(study: Study) -> str:
    plan = study.plan
    rows: dict[str, list[str]] = {}
    for row, why in plan.absent.items():
        rows.setdefault(why, []).append(row)
    sentences = []
    if plan.left_out:
        sentences.append(f"This profile leaves out {listed(map(study.title, plan.left_out))}.")
    for why, names in rows.items():
        state, _, cause = why.partition(": ")
        sentences.append(f"{capital(state)}: {_rows(study, names)} ({cause}).")
    return " ".join(sentences)


def _faults(study: Study) -> Iterator[str]:
    for entry in study.entries:
        run = entry.run
        where = f"{study.name(run.row)} on {study.title(run.dataset)}, seed {run.seed},"
        unscored = [study.title(dataset) for dataset in run.scored if dataset not in entry.scored]
        if entry.state == DIVERGED:
            yield f"{where} diverged: its loss stopped being finite."
        elif entry.failed and not entry.record:
            yield f"{where} failed; `dvc repro` says why."
        elif entry.record and unscored:
            yield f"{where} is not scored on {listed(unscored)}."


def missing(study: Study) -> Missing:
    text = _not_run(study)
    settings = [f"profile: {study.project.profile}", f"only: [{study.plan.name}]"]
    return Missing(
        text=text,
        settings=settings if text else [],
        left_out=_left_out(study),
        faults=list(_faults(study)),
    )
