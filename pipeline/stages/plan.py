"""plan: check params.yaml, and write one file for each later stage to depend on."""

from pathlib import Path

from pipeline.config.params import load_params
from pipeline.config.plan import DataPlan, ReportPlan, Run, Status, StudyPlan
from pipeline.console import say
from pipeline.planning.disk import disk_bytes
from pipeline.planning.expand import plan_data, plan_studies
from pipeline.planning.fingerprint import folder_hash
from pipeline.planning.names import check_names
from pipeline.planning.own_data import pin_own
from pipeline.project import Project
from pipeline.training.record import Record
from pipeline.training.store import RunFiles


def _write(plan: StudyPlan | DataPlan, path: Path, again: bool) -> None:
    """A changed `attempt` is what makes DVC run the stage `again`."""
    old = type(plan).find(path)
    plan.attempt = (old.attempt if old else 0) + again
    plan.write(path)


def run(root: Path = Path()) -> Project:
    params = load_params(root / "params.yaml")
    check_names(params)
    project = Project(params.profile, root)
    studies = plan_studies(params, pin_own(params, project))
    project.records.mkdir(parents=True, exist_ok=True)

    pending: dict[str, Run] = {}
    for study in studies:
        for warning in study.warnings if study.runs else ():
            say(f"params.yaml: studies.{study.name}.{warning}")
        unsettled = False
        for planned in study.runs:
            files = RunFiles.of(project, planned)
            record = files.usable_record(planned, study.reuse, [planned.dataset])
            reported = Record.find(files.record)
            if record is None:
                pending[planned.id] = planned
            adopted = record and reported and reported.finished == record.finished
            unsettled |= not (record and adopted and len(record.data) >= len(planned.data))
        _write(study, project.study_plan(study.name), unsettled)

    for path in project.study_plan("*").parent.glob("*.json"):
        if path.stem not in params.studies:  # or `train` would still take its name
            path.unlink()
    data = plan_data(params, studies)
    made = map(Status.so_far, (project.features_status, project.pretrained_status))
    _write(data, project.data_plan, again=any(status.problems for status in made))
    profile = params.profiles[params.profile]
    ReportPlan(
        description=profile.description,
        synthetic=profile.synthetic is not None,
        studies=params.chosen,
        all_studies=list(params.studies),
        code=folder_hash("reporting"),
    ).write(project.report_plan)

    total = len({planned.id for study in studies for planned in study.runs})
    megabytes = disk_bytes(data, list(pending.values())) / 1e6
    say(
        f"Profile {params.profile}: {total} runs, {total - len(pending)} recorded, "
        f"{len(pending)} to train. Features and weights need roughly {megabytes:,.0f} MB."
    )
    return project
