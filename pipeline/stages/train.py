"""train: one study's runs. It needs only the plan, the prepared tables and the features."""

from pipeline.config.plan_files import StudyPlan
from pipeline.errors import UserError, unknown
from pipeline.project import Project
from pipeline.runs.study import train_study


def run(project: Project, study: str) -> None:
    path = project.study_plan(study)
    planned = [plan.stem for plan in path.parent.glob("*.json")]
    if planned and study not in planned:
        raise UserError(unknown("study", study, planned))
    train_study(project, StudyPlan.read(path)).write(project.trained(study))
