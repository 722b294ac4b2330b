"""features: encode each source's images, and each table's text, once for each encoder."""

from pipeline.config.plan_files import DataPlan
from pipeline.inputs.features import make_features
from pipeline.project import Project


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    make_features(project, plan).write(project.status("features"))
