"""What is still to be measured, known without loading a table or PyTorch."""

from pipeline.config.plan_files import Run, StudyPlan
from pipeline.measurement.details import Details
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.project import Project
from pipeline.runs.store import RunFiles
from pipeline.store.digests import sha256

_FOLDERS = {
    "measure": ("details", "timings", "evidence", "audits", "added"),
    "robustness": ("robustness",),
}


def measurement_digests(project: Project, stage: str) -> dict[str, str]:
    """Of the files that the stage keeps. They tell DVC when the report is out of date."""
    digests = {}
    for reports in dict.fromkeys([project.reports, project.side(True).reports]):
        for folder in _FOLDERS[stage]:
            for path in sorted((reports / folder).glob("*.json")):
                digests[path.relative_to(project.reports).as_posix()] = sha256(path)[:12]
    return digests


def uncorrupted_runs(project: Project, plan: StudyPlan) -> list[Run]:
    """Those with a record that still need the robustness trial."""
    runs = []
    for run in plan.distinct_runs:
        record = RunFiles.of(project, run).finished_record() if run.id in plan.corrupted else None
        if record and not RobustnessScores.of(project, run, record, plan.corruptions):
            runs.append(run)
    return runs


def weights_needed(project: Project, plan: StudyPlan) -> set[str]:
    """The recorded runs whose weights a figure or the robustness trial is waiting for."""
    needed = {run.id for run in uncorrupted_runs(project, plan)}
    chosen = {run.id for run in plan.runs}
    for run in plan.whole().figure_runs(plan.figures.mapped):
        if run.id in chosen and (record := RunFiles.of(project, run).finished_record()):
            details = Details.of(project, run, record)
            if details is None or not details.maps:
                needed.add(run.id)
    return needed
