"""plan: check params.yaml, and write one file for each later stage to depend on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from pipeline.config.params import load_params
from pipeline.config.plan_files import DataPlan, ReportPlan, Run, Status, StudyPlan, with_members
from pipeline.config.registry import users_classes
from pipeline.console import duration, say
from pipeline.evaluation.added import check_metrics
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.ownership import remove
from pipeline.planning.cost import minutes
from pipeline.planning.expand import plan_data, plan_studies
from pipeline.planning.file_rows import pin_file
from pipeline.planning.fingerprint import folder_hash
from pipeline.planning.idle_settings import lost_edits
from pipeline.planning.names import at, check_names
from pipeline.planning.own_data import pin_own
from pipeline.planning.sizes import disk_bytes
from pipeline.planning.vector_files import pin_vectors, require_vectors
from pipeline.project import Project
from pipeline.runs.capacity import too_large
from pipeline.runs.record import Record
from pipeline.runs.store import RunFiles
from pipeline.user_code import add_folder


@dataclass(frozen=True)
class Outlook:
    """What is left to do. `runs` counts the chosen ones; `minutes` is for this machine's CPU."""

    profile: str
    runs: int
    to_train: list[str]
    minutes: float
    megabytes: int

    def __str__(self) -> str:
        time = f" That takes about {duration(self.minutes)} on this machine's CPU."
        return (
            f"Profile {self.profile}: {self.runs} runs, {self.runs - len(self.to_train)} recorded, "
            f"{len(self.to_train)} to train.{time * bool(self.minutes)} "
            f"Features and weights need roughly {self.megabytes:,} MB."
        )


def _write(plan: StudyPlan | DataPlan, path: Path, again: bool) -> None:
    """A changed `attempt` is what makes DVC run the stage `again`."""
    old = type(plan).find(path)
    plan.attempt = (old.attempt if old else 0) + again
    plan.write(path)


def _untrained(project: Project, planned: Run, study: StudyPlan) -> bool:
    return not RunFiles.of(project, planned).usable_record(planned, study.reuse, [planned.dataset])


def _write_study(project: Project, study: StudyPlan) -> tuple[dict[str, Run], dict[str, Run]]:
    """Returns its runs that need training, and those that need the robustness trial."""
    pending: dict[str, Run] = {}
    unscored, unsettled = {}, False
    for planned in study.runs:
        files = RunFiles.of(project, planned)
        record = files.usable_record(planned, study.reuse, [planned.dataset])
        reported = Record.find(files.record)
        if record is None:
            pending |= {x.id: x for x in planned.members if _untrained(project, x, study)}
            pending[planned.id] = planned
        if planned.id in study.swept and not (
            record and RobustnessScores.settled(project, record, study)
        ):
            unscored[planned.id] = planned
        adopted = record and reported and reported.finished == record.finished
        unsettled |= not (record and adopted and len(record.data) >= len(planned.data))
    _write(study, project.study_plan(study.name), unsettled)
    return pending, unscored


def _try_users_classes(project: Project, study: StudyPlan) -> None:
    """Once for each row that names some and is still to be trained."""
    rows = {
        planned.settings: planned.row
        for planned in with_members(study.runs)
        if planned.settings.trained
        and users_classes(planned.settings)
        and _untrained(project, planned, study)
    }
    for settings, row in rows.items():
        from pipeline.planning.dry_run import dry_run

        with at(f"studies.{study.name}.rows.{row}"):
            dry_run(settings)


def _unfit(study: StudyPlan, pending: dict[str, Run]) -> Iterator[tuple[str, str]]:
    for planned in pending.values() if study.execution.executor == "local" else ():
        if cause := too_large(planned.memory):
            yield planned.row, cause


def write_plans(root: Path = Path()) -> Outlook:
    params = load_params(root / "params.yaml")
    check_names(params)
    add_folder(root)
    with at("metrics"):
        check_metrics(params.metrics)
    project, profile = Project(params.profile, root), params.profiles[params.profile]
    pins = partial(pin_vectors, project), partial(pin_file, project)
    studies = plan_studies(params, pin_own(params, project), *pins)
    for study in studies:
        require_vectors(study)
        _try_users_classes(project, study)
    for notice in lost_edits(params):
        say(f"params.yaml: {notice}")
    project.records.mkdir(parents=True, exist_ok=True)

    pending: dict[str, Run] = {}
    unscored: dict[str, Run] = {}
    by_study = []
    for study in studies:
        for warning in study.warnings + study.notices if study.runs else ():
            say(f"params.yaml: studies.{study.name}.{warning}")
        to_train, to_score = _write_study(project, study)
        for (row, cause), _ in groupby(_unfit(study, to_train)):
            say(f"params.yaml: studies.{study.name}.rows.{row} will be skipped: {cause}")
        by_study.append([planned for name, planned in to_train.items() if name not in pending])
        pending |= to_train
        unscored |= to_score

    for path in project.study_plan("*").parent.glob("*.json"):
        if path.stem not in params.studies:  # or `train` would still take its name
            remove(path)
    data = plan_data(params, studies)
    made = map(Status.so_far, (project.features_status, project.pretrained_status))
    _write(data, project.data_plan, again=any(status.problems for status in made))
    ReportPlan(
        description=profile.description,
        synthetic=profile.synthetic is not None,
        studies=params.chosen,
        all_studies=list(params.studies),
        code=folder_hash("reporting"),
    ).write(project.report_plan)

    time = minutes(
        project, data, by_study, [*unscored.values()], params.execution, profile.robustness
    )
    outlook = Outlook(
        params.profile,
        len({planned.id for study in studies for planned in with_members(study.runs)}),
        list(pending),
        round(time, 1),
        round(disk_bytes(data, list(pending.values())) / 1e6),
    )
    say(str(outlook))
    return outlook


def run(root: Path = Path()) -> Project:
    return Project(write_plans(root).profile, root)
