"""download: find, fetch or generate each source and each pretrained model, and check it."""

from pipeline.config.plan_files import DataPlan, SourceStatus, Status
from pipeline.console import say
from pipeline.inputs.sources import obtain
from pipeline.project import Project
from pipeline.stages.plan import write_plans


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    if obtain(project, plan):  # the plans hold these digests
        write_plans(project.root, project.profile, quiet=True)
    sources = SourceStatus.read(project.sources)
    ready = {name: sources.ready[name] for name in plan.sources if name in sources.folders}
    Status(ready=ready, problems=sources.problems).write(project.status("download"))
    say(f"Sources ready: {', '.join(ready) or 'none'}")
