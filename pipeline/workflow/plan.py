"""plan: check params.yaml, write the plans, and mark the stages that have work to do.

DVC runs a stage whose output is missing. So where something is stale that DVC cannot see, such as
a record, a dataset outside the project or a model on the hub, this removes that stage's status.
"""

from pathlib import Path

from pipeline.config.plan_files import ReportPlan, Run, StudyPlan, with_members
from pipeline.config.registry import edits_to
from pipeline.config.studies import Study
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.planning.checks import require
from pipeline.planning.plan import ProjectPlan, plan_project
from pipeline.runs.files import RunFiles, note_use
from pipeline.runs.measurements import (
    weights_needed,
)
from pipeline.runs.privacy import hide_private_results, move_shared_results
from pipeline.store.files import remove
from pipeline.store.fingerprints import code_digest
from pipeline.store.project import Project
from pipeline.workflow.jobs import STAGES_WITH_JOBS, is_up_to_date
from pipeline.workflow.outlook import PlanSummary, summarise_plan
from pipeline.workflow.sources import all_obtained
from pipeline.workflow.stages import rebuild_report
from pipeline.workflow.training import settled_status


def _latex_columns(planned: ProjectPlan) -> dict[str, list[str]]:
    """By study. They are checked now, so that a mistake does not wait until all is trained."""
    chosen = {}
    for plan in planned.studies:
        if keys := planned.params.studies[plan.name].latex_columns:
            from pipeline.report.latex import column_keys

            require(f"studies.{plan.name}.latex_columns", "column", keys, column_keys(plan.metrics))
            chosen[plan.name] = keys
    return chosen


def _in_focus(planned: ProjectPlan) -> list[tuple[str, str, str]]:
    """The cells of the studies that `only` names or params.yaml changes.

    The user's own rows come first, and then those that they or a claim are compared with.
    """
    params, ranks = planned.params, {}
    for study in planned.studies:
        is_changed = any(params.states("studies", study.name, key) for key in Study.model_fields)
        compared = {study.base, *(x for c in study.claims.values() for x in (c.row, c.against))}
        for run in study.runs if is_changed or params.only else ():
            is_users = params.states("studies", study.name, "rows", run.row)
            rank = not is_users, not is_changed, run.row not in compared
            ranks[study.name, run.row, run.dataset] = rank
    return sorted(ranks, key=ranks.__getitem__)


def _untrained(project: Project, study: StudyPlan) -> list[Run]:
    def lacks_record(run: Run) -> bool:
        return RunFiles.of(project, run.scored_on([])).usable_record(study.reuse) is None

    def is_missing(run: Run) -> bool:
        return lacks_record(run) and RunFiles.of(project, run).usable_record(study.reuse) is None

    return [run for run in with_members(filter(is_missing, study.distinct_runs)) if is_missing(run)]


def _write(planned: ProjectPlan) -> None:
    project, params = planned.project, planned.params
    project.records.mkdir(parents=True, exist_ok=True)
    for study in planned.studies:
        study.write(project.study_plan(study.name))
    names = [study.name for study in planned.studies]
    for path in project.study_plan("*").parent.glob("*.json"):
        if path.stem not in names:  # or `train` would still take its name
            remove(path)
    planned.data.write(project.data_plan)
    profile = params.profiles[params.profile]
    ReportPlan(
        description=profile.description,
        synthetic=profile.synthetic is not None,
        studies=params.chosen,
        all_studies=names,
        in_focus=_in_focus(planned),
        latex_columns=_latex_columns(planned),
        code=code_digest(),
    ).write(project.report_plan)


def _mark_studies(project: Project, studies: list[StudyPlan]) -> dict[str, list[Run]]:
    """An idle study gets its status here, so that its stage need not start Python.

    Returns:
        Each other study's runs to train, with no run twice.
    """
    pending: dict[str, list[Run]] = {}
    seen: set[str] = set()
    for study in studies:
        if status := settled_status(project, study, weights_needed(project, study)):
            status.write(project.trained(study.name))
            continue
        remove(project.trained(study.name))
        runs = {run.id: run for run in _untrained(project, study) if run.id not in seen}
        pending[study.name] = list(runs.values())
        seen.update(runs)
    return pending


def _say_edits(planned: ProjectPlan) -> None:
    """Name the package's files that have been edited, with how many of the chosen runs use each."""
    runs_of: dict[str, set[str]] = {}
    for run in with_members(run for study in planned.studies for run in study.runs):
        for key, value in (run.code | run.made_from).items():
            files = (
                edits_to(key.partition("revision/")[2])
                if "revision/" in key and "+" in value
                else ()
            )
            for file in files:
                runs_of.setdefault(file, set()).add(run.id)
    for file, runs in sorted(runs_of.items()):
        say(f"pipeline/{file} has been edited. Runs that depend on the edit: {len(runs)}.")


def _warn(planned: ProjectPlan) -> None:
    for study in planned.studies:
        if study.runs:
            for warning in study.warnings:
                say(f"params.yaml: studies.{study.name}.{warning}")
        if study.name in planned.params.chosen:
            if study.all_runs and not (study.runs or planned.params.only):
                say(f"{study.name} runs in this profile only with `only: [{study.name}]`.")
            for row, absence in study.absent.items():
                if absence.reason == "missing file":
                    say(f"params.yaml: studies.{study.name}.rows.{row}: {absence}")


def write_plans(
    root: Path = Path(), profile: str | None = None, quiet: bool = False
) -> PlanSummary:
    planned = plan_project(root, profile)
    project, studies = planned.project, planned.studies
    planned.save_pins()
    move_shared_results(project, studies)
    for other in hide_private_results(root, planned.params.datasets) - {project.profile}:
        rebuild_report(root, other)
    note_use(project, planned.names)
    _write(planned)
    if not all_obtained(project, planned.data):
        remove(project.status("download"))
    for stage in STAGES_WITH_JOBS:
        if not is_up_to_date(project, stage):
            remove(project.status(stage))
    pending = _mark_studies(project, studies)
    if not quiet:
        _say_edits(planned)
        _warn(planned)
    summary = summarise_plan(planned, pending, quiet)
    for line in () if quiet else summary.lines():
        say(line)
    return summary


def plan_after_search(project: Project, before: StudyPlan) -> StudyPlan:
    """Plan the study again, now that its trials have chosen their rows' settings."""
    planned = plan_project(project.root, project.profile)
    study = next((study for study in planned.studies if study.name == before.name), None)
    if study is None or [x.run.id for x in study.trials] != [x.run.id for x in before.trials]:
        raise UserError(f"{before.name} was changed during its search; run `dvc repro` again.")
    for trial in (trial for trial in study.needed_trials if trial.chosen):
        values = ", ".join(f"{key} = {value}" for key, value in trial.values.items())
        say(f"{trial.run.label} is chosen: {values}")
    planned.sizes.save(project.sizes)
    study.write(project.study_plan(study.name))
    return study


def run(root: Path = Path()) -> Project:
    return Project(write_plans(root).profile, root)
