"""Finding the planned run that a user names."""

from pipeline.config.params import Execution
from pipeline.config.plan import Run
from pipeline.errors import UserError, unknown
from pipeline.project import Project
from pipeline.training.study import chosen_plans


def find_run(project: Project, name: str) -> tuple[Run, Execution]:
    """`name` is a run's id or `[study:]row[@dataset][#seed]`. The first seed is the default."""
    plans = chosen_plans(project)
    matches: dict[str, tuple[str, Run]] = {}
    known = set()
    for plan in plans:
        first = {run.id for run in plan.first_runs(plan.rows)}
        for run in plan.runs:
            known.add(f"{run.row}@{run.dataset}")
            spellings = [
                f"{study}{run.row}{dataset}{seed}"
                for study in ("", f"{plan.name}:")
                for dataset in ("", f"@{run.dataset}")
                for seed in (f"#{run.seed}", *[""] * (run.id in first))
            ]
            if name in (run.id, *spellings):
                matches.setdefault(run.id, (f"{plan.name}:{run.row}@{run.dataset}", run))
    if not matches:
        raise UserError(f"{project.profile} profile: {unknown('run', name, known)}")
    if len(matches) > 1:
        raise UserError(f"'{name}' could be {', '.join(x for x, _ in matches.values())}; name one.")
    return next(iter(matches.values()))[1], plans[0].execution
