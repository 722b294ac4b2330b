"""publish: copy the report to MLflow, and close with a summary."""

from pipeline.config.plan_files import Status, whole_plans
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.reporting.mlflow.publishing import publish
from pipeline.reporting.summary import Summary


def run(project: Project) -> None:
    """It is the last stage, so a fault gives a failing exit status only once all else is done."""
    publish(project, whole_plans(project))
    summary = Summary.read(project.status("report"))
    for line in summary.lines:
        say(line)
    say(f"The report is {summary.page}. `medvqa-repro ui` opens MLflow.")
    if summary.failed:
        raise UserError(
            "Some of the work failed, as said above. "
            "`medvqa-repro try CELL` shows a run's whole error."
        )
    Status(ready={"database": str(project.database)}).write(project.published)
