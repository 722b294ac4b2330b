"""The runs that `only` chooses. Each entry is `study[:row][@dataset][#seed]`."""

import re
from collections.abc import Iterator

from pipeline.config.params import Params, study_of
from pipeline.config.plan_files import Run, StudyPlan
from pipeline.errors import UserError, unknown


def _spellings(plan: StudyPlan, run: Run) -> Iterator[str]:
    """A row's name is free text, so entries are matched whole, and never parsed."""
    for row in ("", f":{run.row}"):
        for dataset in ("", f"@{run.dataset}"):
            yield from (f"{plan.name}{row}{dataset}{seed}" for seed in ("", f"#{run.seed}"))


def left_out_by_profile(params: Params, study: str, row: str) -> bool:
    """A profile's `leaves_out` names studies, and rows as `study:row`. `only` brings them back."""
    cell = f"{study}:{row}"
    if not {study, cell} & set(params.profiles[params.profile].leaves_out):
        return False
    named = {re.sub(r"(@[^@#]*)?(#\d+)?$", "", entry) for entry in params.only}
    return not {study, cell} & named


def _why_none(entry: str, plan: StudyPlan, profile: str) -> str:
    parts = re.fullmatch(r"(?::(.*?))?(?:@([^@#]*))?(?:#([^#]*))?", entry.removeprefix(plan.name))
    if parts is None:
        return "an entry is study[:row][@dataset][#seed]"
    row, dataset, seed = parts.groups()
    if row is not None and row not in plan.rows:
        return unknown("row", row, plan.rows)
    if row in plan.absent:
        return plan.absent[row]
    runs = [run for run in plan.runs if row in (None, run.row)]
    if dataset in plan.left_out or not runs:
        return f"the {profile} profile leaves out {dataset or 'its datasets'}"
    if dataset is not None and dataset not in (datasets := {run.dataset for run in runs}):
        return unknown("dataset", dataset, datasets)
    seeds = sorted({run.seed for run in runs if dataset in (None, run.dataset)})
    return (
        f"it has no seed '{seed}', only {', '.join(map(str, seeds))}; "
        f"for others, set studies.{plan.name}.seeds"
    )


def narrow(plan: StudyPlan, params: Params) -> None:
    """Leave the chosen runs in `plan.runs`. An entry that names a cell must choose some."""
    if not params.only or plan.name in params.only:
        return
    entries = [entry for entry in params.only if study_of(entry) == plan.name]
    spelled = [set(_spellings(plan, run)) for run in plan.runs]
    for entry in entries:
        if not any(entry in names for names in spelled):
            raise UserError(f"params.yaml: only: {entry}: {_why_none(entry, plan, params.profile)}")
    plan.all_runs = plan.runs
    plan.runs = [run for run, names in zip(plan.runs, spelled, strict=True) if names & {*entries}]
