"""Finding the planned run that a user names, and making what it needs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.loading import load_params
from pipeline.config.plan_files import Run, Status, StudyPlan
from pipeline.config.selectors import Selector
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
    def selector(self) -> str:
        return str(self.study.selector(self.run))


def _matches(planned: ProjectPlan, studies: list[StudyPlan], name: str) -> dict[str, NamedRun]:
    """By the runs' names. Without a seed, a row's first is meant."""
    selector, matches = Selector.parse(name, starts_with_row=True), dict[str, NamedRun]()
    for plan in studies:
        first = {run.id for run in plan.first_runs(plan.rows)}
        for run in plan.runs:
            has_seed = run.id in first or name.endswith(f"#{run.seed}")
            if name == run.id or (has_seed and selector.selects(plan.selector(run))):
                matches.setdefault(run.id, NamedRun(planned, plan, run))
    return matches


def _plans_of_row(root: Path, profile: str | None, name: str) -> Iterator[ProjectPlan]:
    """For each study that has the row, a plan that chooses it, whether it is listed or not."""
    selector = Selector.parse(name, starts_with_row=True)
    for title, study in load_params(root / "params.yaml").studies.items():
        if title == selector.study or (not selector.study and selector.row in study.rows):
            with suppress(UserError):
                yield plan_runs(root, profile, only=[title])


def find_run(root: Path, profile: str | None, name: str) -> NamedRun:
    """`name` is a run's id or `[study:]row[@dataset][#seed]`.

    Any study's run is named. Where several fit, those that `only` chooses come first.
    """
    others = _plans_of_row(root, profile, name)
    try:
        planned = plan_runs(root, profile)
    except UserError:  # a mistake elsewhere in params.yaml need not stop this
        if (alone := next(others, None)) is None:
            raise
        planned = alone
    whole = [study.whole() for study in planned.studies]
    matches = _matches(planned, planned.studies, name) or _matches(planned, whole, name)
    while not matches and (other := next(others, None)):
        matches = _matches(other, other.studies, name)
    if not matches:
        known = {f"{run.row}@{run.dataset}" for plan in whole for run in plan.runs}
        raise UserError(f"{planned.project.profile} profile: {unknown('run', name, known)}")
    if len(matches) > 1:
        choices = ", ".join(match.selector for match in matches.values())
        raise UserError(f"'{name}' could be {choices}; name one.")
    return next(iter(matches.values()))


def _raise_any(status: Status) -> None:
    for key in status.problems:
        raise status.error(key)


def with_inputs(named: NamedRun, tables_only: bool = False) -> NamedRun:
    """Do the work of the stages before `train`, for this run alone.

    The run is planned again if its sources have been pinned anew.
    """
    planned, project = named.planned, named.project
    data = plan_data(planned.params, [named.run], planned.inputs)
    if tables_only:
        if all(table.is_made(project) for table in data.tables):
            return named
        data.models = {}
    planned.save_pins()
    if not all_obtained(project, data) and obtain(project, data):
        planned = ProjectPlan.of(planned.params, project.root)
        (named,) = _matches(planned, [x.whole() for x in planned.studies], named.selector).values()
        data = plan_data(planned.params, [named.run], planned.inputs)
    for changed_priors in (False, True):
        _raise_any(make_tables(project, data, changed_priors))
    if not tables_only:
        _raise_any(make_features(project, data))
        _raise_any(make_pretrained(project, data))
    return named
