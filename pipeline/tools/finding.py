"""Finding the planned run that a user names, and making what it needs."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.loading import load_params
from pipeline.config.plan_files import Run, Status, StudyPlan
from pipeline.errors import UserError, unknown
from pipeline.planning.plan import ProjectPlan, plan_runs
from pipeline.planning.studies import plan_data
from pipeline.store.project import Project
from pipeline.workflow.features import make_features, make_pretrained
from pipeline.workflow.sources import all_obtained, obtain
from pipeline.workflow.tables import make_tables


@dataclass(frozen=True)
class NamedRun:
    planned: ProjectPlan
    study: StudyPlan
    run: Run

    @property
    def project(self) -> Project:
        return self.planned.project

    @property
    def cell(self) -> str:
        return self.study.cell(self.run)


def _matches(planned: ProjectPlan, studies: list[StudyPlan], name: str) -> dict[str, NamedRun]:
    matches: dict[str, NamedRun] = {}
    for plan in studies:
        first = {run.id for run in plan.first_runs(plan.rows)}
        for run in plan.runs:
            seeds = [f"#{run.seed}", ""] if run.id in first else [f"#{run.seed}"]
            spellings = [
                f"{study}{run.row}{dataset}{seed}"
                for study in ("", f"{plan.name}:")
                for dataset in ("", f"@{run.dataset}")
                for seed in seeds
            ]
            if name in (run.id, *spellings):
                matches.setdefault(run.id, NamedRun(planned, plan, run))
    return matches


def _planned(root: Path, profile: str | None, name: str) -> ProjectPlan:
    """If what `only` chooses cannot be planned, a study that has the row is chosen in its place."""
    try:
        return plan_runs(root, profile)
    except UserError:
        named, _, row = re.split("[@#]", name)[0].rpartition(":")
        for title, study in load_params(root / "params.yaml").studies.items():
            if title == named or (not named and row in study.rows):
                with suppress(UserError):
                    return plan_runs(root, profile, only=[title])
        raise


def find_run(root: Path, profile: str | None, name: str) -> NamedRun:
    """`name` is a run's id or `[study:]row[@dataset][#seed]`. The first seed is the default.

    Any study's run is found. Where several fit, those that `only` chooses come first.
    """
    planned = _planned(root, profile, name)
    whole = [study.whole() for study in planned.studies]
    matches = _matches(planned, planned.studies, name) or _matches(planned, whole, name)
    if not matches:
        known = {f"{run.row}@{run.dataset}" for plan in whole for run in plan.runs}
        raise UserError(f"{planned.project.profile} profile: {unknown('run', name, known)}")
    if len(matches) > 1:
        raise UserError(
            f"'{name}' could be {', '.join(x.cell for x in matches.values())}; name one."
        )
    return next(iter(matches.values()))


def _raise_any(status: Status) -> None:
    for key in status.problems:
        raise status.error(key)


def with_inputs(found: NamedRun, tables_only: bool = False) -> NamedRun:
    """Do the work of the stages before `train`, for this run alone.

    The run is planned again if its sources have been pinned anew.
    """
    planned, project = found.planned, found.project
    data = plan_data(planned.params, [found.run], planned.inputs)
    if tables_only:
        if all(table.is_made(project) for table in data.tables):
            return found
        data.models = {}
    planned.save_pins()
    if not all_obtained(project, data) and obtain(project, data):
        planned = ProjectPlan.of(planned.params, project.root)
        (found,) = _matches(planned, [x.whole() for x in planned.studies], found.cell).values()
        data = plan_data(planned.params, [found.run], planned.inputs)
    for changed_priors in (False, True):
        _raise_any(make_tables(project, data, changed_priors))
    if not tables_only:
        _raise_any(make_features(project, data))
        _raise_any(make_pretrained(project, data))
    return found
