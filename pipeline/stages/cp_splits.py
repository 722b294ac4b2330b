"""cp_splits: the tables of the splits with changed priors, the CEDO authors' and our own."""

from pipeline.config.plan_files import DataPlan
from pipeline.inputs.tables import make_tables
from pipeline.project import Project


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    make_tables(project, plan, changed_priors=True).write(project.status("cp_splits"))
