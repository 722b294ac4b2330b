"""pretrain: the weights that networks ask to have made beforehand."""

from pipeline.config.plan_files import DataPlan
from pipeline.inputs.pretraining import make_pretrained
from pipeline.project import Project


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    make_pretrained(project, plan).write(project.status("pretrain"))
