"""train: one study's runs. It needs only the plan, the prepared tables and the features."""

from importlib.util import find_spec

from pipeline.config.plan_files import StudyPlan
from pipeline.errors import UserError, unknown
from pipeline.measurement.needs import weights_needed
from pipeline.project import Project
from pipeline.runs.study import StudyTraining


def run(project: Project, study: str) -> None:
    path = project.study_plan(study)
    planned = [plan.stem for plan in path.parent.glob("*.json")]
    if planned and study not in planned:
        raise UserError(unknown("study", study, planned))
    plan = StudyPlan.read(path)
    training = StudyTraining(project, plan, weights_needed(project, plan))
    if plan.execution.live and find_spec("mlflow"):
        from pipeline.reporting.mlflow.live import LiveRuns

        with LiveRuns(project, plan) as live:
            training.watchers.append(live)
            status = training.run()
    else:
        status = training.run()
    status.write(project.trained(study))
