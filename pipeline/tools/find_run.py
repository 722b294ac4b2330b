"""Finding the planned run that a user names."""

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run, StudyPlan
from pipeline.errors import UserError, unknown
from pipeline.project import Project
from pipeline.runs.study import chosen_plans, whole_plans


def _matches(plans: list[StudyPlan], name: str) -> dict[str, tuple[str, Run]]:
    matches: dict[str, tuple[str, Run]] = {}
    for plan in plans:
        first = {run.id for run in plan.first_runs(plan.rows)}
        for run in plan.runs:
            spellings = [
                f"{study}{run.row}{dataset}{seed}"
                for study in ("", f"{plan.name}:")
                for dataset in ("", f"@{run.dataset}")
                for seed in (f"#{run.seed}", *[""] * (run.id in first))
            ]
            if name in (run.id, *spellings):
                matches.setdefault(run.id, (f"{plan.name}:{run.row}@{run.dataset}", run))
    return matches


def find_run(project: Project, name: str) -> tuple[Run, Execution]:
    """`name` is a run's id or `[study:]row[@dataset][#seed]`. The first seed is the default.

    The runs that `only` chooses come first.
    """
    plans = whole_plans(project)
    matches = _matches(chosen_plans(project), name) or _matches(plans, name)
    if not matches:
        known = {f"{run.row}@{run.dataset}" for plan in plans for run in plan.runs}
        raise UserError(f"{project.profile} profile: {unknown('run', name, known)}")
    if len(matches) > 1:
        raise UserError(f"'{name}' could be {', '.join(x for x, _ in matches.values())}; name one.")
    return next(iter(matches.values()))[1], plans[0].execution
