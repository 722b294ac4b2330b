"""publish: copy the reports to MLflow, and close with a summary."""

from pipeline.console import say
from pipeline.project import Project
from pipeline.reporting.contents import CONTENTS, Contents
from pipeline.reporting.mlflow.publishing import publish_reports


def run(project: Project) -> None:
    publish_reports(project.root)
    if contents := Contents.find(project.reports / CONTENTS):
        for line in contents.summary:
            say(line)
        say(f"The report is {project.reports / 'index.html'}. `medvqa-repro ui` opens MLflow.")
