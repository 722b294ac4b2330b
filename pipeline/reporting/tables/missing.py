"""What a study has not run, in one line with its cost and its command."""

from pydantic import BaseModel

from pipeline.config.plan_files import with_members
from pipeline.console import duration
from pipeline.reporting.measured import DIVERGED
from pipeline.reporting.studies import Study
from pipeline.reporting.words import counted, listed

MOST_NAMES = 4


class Missing(BaseModel):
    """`settings` are the lines of params.yaml with which `dvc repro` trains what is missing."""

    text: str = ""
    settings: list[str] = []
    faults: list[str] = []


def _rows(study: Study, rows: list[str]) -> str:
    return listed(map(study.name, rows)) if len(rows) <= MOST_NAMES else counted(len(rows), "row")


def _lacking_on(study: Study, dataset: str) -> str:
    rows = study.by_dataset[dataset]
    whole = [row for row, seeds in rows.items() if not any(entry.record for entry in seeds)]
    partly = [
        row for row, seeds in rows.items() if row not in whole and not all(x.record for x in seeds)
    ]
    parts = ["every row" if len(whole) == len(rows) else _rows(study, whole)] if whole else []
    if partly:
        parts.append(f"further seeds of {_rows(study, partly)}")
    return ", and ".join(parts)


def _faults(study: Study) -> list[str]:
    faults = []
    for entry in study.entries:
        where = f"{study.name(entry.run.row)} on {study.title(entry.run.dataset)}, seed {entry.run.seed}"
        if entry.record and entry.state == DIVERGED:
            faults.append(f"{where} diverged: its loss stopped being finite.")
        elif entry.failed and not entry.record:
            faults.append(f"{where} failed; `dvc repro` says why.")
        elif entry.record and (unscored := [x for x in entry.run.scored if x not in entry.scored]):
            faults.append(f"{where} is not scored on {listed(map(study.title, unscored))}.")
    return faults


def missing(study: Study) -> Missing:
    plan, datasets = study.plan, {}
    for dataset in dict.fromkeys(run.dataset for run in plan.runs):
        if what := _lacking_on(study, dataset):
            datasets.setdefault(what, []).append(study.title(dataset))
    sentences, settings = [], []
    if datasets:
        runs = {run.id: run for run in with_members(x.run for x in study.entries if not x.record)}
        cost = duration(sum(run.minutes for run in runs.values()))
        where = "; ".join(f"{what} on {listed(titles)}" for what, titles in datasets.items())
        sentences.append(f"Not run: {where}. That is about {cost} of one core.")
        settings = [f"profile: {study.project.profile}", f"only: [{plan.name}]"]
    if plan.left_out:
        sentences.append(f"This profile leaves out {listed(map(study.title, plan.left_out))}.")
    rows: dict[str, list[str]] = {}
    for row, why in plan.absent.items():
        rows.setdefault(why, []).append(row)
    sentences += [f"{_rows(study, names)}: {why}." for why, names in rows.items()]
    return Missing(text=" ".join(sentences), settings=settings, faults=_faults(study))
