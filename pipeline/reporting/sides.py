"""Which report each study belongs in: the one that git takes, or the private one."""

from pipeline.reporting.studies import Study
from pipeline.runs.privacy import has_private_runs, public_view
from pipeline.store.project import Project


def sides(project: Project, studies: list[Study]) -> dict[Project, list[Study]]:
    """The studies of the report that git takes, and of the private one if there is any."""
    private = [study for study in studies if has_private_runs(study.plan)]
    if not private or project.with_visibility(private=True).reports == project.reports:
        return {project: studies}
    public = []
    for study in studies:
        if not has_private_runs(study.plan):
            public.append(study)
        elif (view := public_view(study.plan)).runs:
            view.left_out = [name for name in view.left_out if not study.datasets[name].private]
            public.append(Study.load(project, view))
    return {project: public, project.with_visibility(private=True): private}
