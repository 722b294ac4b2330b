"""prepare: one table of samples for each dataset, but for the CP splits."""

from pipeline.config.plan_files import DataPlan
from pipeline.inputs.tables import make_tables
from pipeline.project import Project


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    make_tables(project, plan, changed_priors=False).write(project.status("prepare"))
