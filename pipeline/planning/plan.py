"""A whole project, planned from its params.yaml and from today's digests of its inputs."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.config.common import GLOVE
from pipeline.config.layers import at_full_size, sweep_rows
from pipeline.config.loading import load_params
from pipeline.config.params import Params
from pipeline.config.plan_files import DataPlan, Run, StudyPlan, with_members
from pipeline.config.registry import edits_to, users_classes
from pipeline.config.selectors import Selector
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.migrations.detecting import require_upgraded
from pipeline.planning.checks import at, check_names
from pipeline.planning.estimates import Sizes, estimate
from pipeline.planning.pins import Inputs
from pipeline.planning.studies import plan_data, plan_studies
from pipeline.planning.user_datasets import UserDatasets
from pipeline.runs.files import RunFiles
from pipeline.store.project import Project
from pipeline.user_code import add_folder

GLOVE_WIDTH = 300


def _with_trials(study: StudyPlan) -> list[Run]:
    return [*(trial.run for trial in study.trials), *study.whole().runs]


@dataclass
class ProjectPlan:
    params: Params
    project: Project
    inputs: Inputs
    user_datasets: UserDatasets
    studies: list[StudyPlan]
    sizes: Sizes

    @classmethod
    def of(cls, params: Params, root: Path) -> "ProjectPlan":
        """Only the runs and their names. Nothing is checked against their files, or estimated."""
        check_names(params)
        add_folder(root)
        edits_to.cache_clear()
        project = Project(params.profile, root)
        inputs = Inputs(project)
        datasets = UserDatasets(params, project, inputs)
        recorded = [path.stem for path in project.records.glob("*.json")]
        studies = plan_studies(params, datasets.pinned, inputs, datasets.longest, recorded)
        return cls(params, project, inputs, datasets, studies, Sizes.load(project.sizes))

    @property
    def data(self) -> DataPlan:
        runs = [run for study in self.studies for run in study.distinct_runs]
        for trial in (trial for study in self.studies for trial in study.needed_trials):
            runs.append(trial.run.model_copy(update={"data": trial.final_data}))
        return plan_data(self.params, runs, self.inputs)

    @property
    def all_runs(self) -> list[Run]:
        """With those that `only` leaves out."""
        return with_members(run for study in self.studies for run in _with_trials(study))

    @property
    def names(self) -> set[str]:
        """Of all runs, and of all their tables and features."""
        keys = {ref.key for run in self.all_runs for data in run.data for ref in data.refs}
        return keys | {run.id for run in self.all_runs}

    def save_pins(self) -> None:
        self.user_datasets.save()
        self.inputs.save()
        self.sizes.save(self.project.sizes)


def _check_metrics(params: Params) -> None:
    listings = {f"studies.{name}.metrics": study.metrics for name, study in params.studies.items()}
    for key, metrics in ({"metrics": params.metrics} | listings).items():
        if metrics:
            from pipeline.scoring.scores import check_metrics

            with at(key):
                check_metrics(metrics)


def _warn_of_unknown_left_out(params: Params) -> None:
    """It is no error, so that deleting a study or a row never stops the others."""
    if not params.states("profiles", params.profile, "leaves_out"):
        return
    known = set(params.studies)
    for name, study in params.studies.items():
        known |= {str(Selector(name, row)) for row in sweep_rows(study)[0]}
    if stray := [x for x in params.profiles[params.profile].leaves_out if x not in known]:
        key = f"profiles.{params.profile}.leaves_out"
        say(f"params.yaml: {key}: no study or row is {', '.join(stray)}.")


def _check_vectors(run: Run, inputs: Inputs) -> None:
    """A file need not be there once it has been pinned."""
    if (ref := run.data[0].vectors) is None:
        return
    if not ref.content:
        raise UserError(f"text.vectors is '{ref.file}', which is neither a file nor `{GLOVE}`")
    width, embedding = GLOVE_WIDTH, run.settings.text.embedding
    if ref.file != GLOVE:
        from pipeline.datasets.readers.word_vectors import file_width

        width = file_width(inputs.path(ref.file)) if inputs.path(ref.file).is_file() else 1
    if embedding % width:
        raise UserError(
            f"the vectors of '{ref.file}' have {width} values, and text.embedding is {embedding}; "
            f"set it to {width}, or to a multiple for several copies"
        )


def _check_rows(planned: ProjectPlan, study: StudyPlan) -> None:
    """A user's classes take one step, once for each row that is still to be trained."""
    tried = set()
    for run in with_members(study.distinct_runs):
        with at(f"studies.{study.name}.rows.{run.row}"):
            _check_vectors(run, planned.inputs)
            if not (run.settings.trained and users_classes(run.settings)) or run.settings in tried:
                continue
            if not RunFiles.of(planned.project, run).usable_record(study.reuse):
                from pipeline.planning.dry_run import dry_run

                dry_run(run.settings)
                tried.add(run.settings)


def timed_runs(study: StudyPlan) -> list[Run]:
    runs = [run for run in study.figure_runs(study.rows) if run.settings.trained]
    if not study.timed_at_full_size:
        return runs
    sized = (at_full_size(run.settings, study.scaled.get(run.id, {})) for run in runs)
    return [run.model_copy(update={"settings": x}) for run, x in zip(runs, sized, strict=True)]


def _estimate(planned: ProjectPlan) -> None:
    """Counting a network takes a moment, so it is done only for a run that may still train.

    All runs of a counted network get their estimate, so that training leaves the plan as it is.
    """
    project, sizes = planned.project, planned.sizes
    synthetic = planned.params.profiles[planned.params.profile].synthetic
    for study in planned.studies:
        study.timed_runs = timed_runs(study.whole()) if study.timed else []
        to_count = [
            run
            for run in _with_trials(study)
            if not sizes.has(run)
            and (
                run.keep_weights or not (study.reuse and RunFiles.of(project, run).usable_record())
            )
        ]
        for run in (*to_count, *study.timed_runs):
            with at(f"studies.{study.name}.rows.{run.row}"):
                estimate(run, sizes, synthetic)
    for run in (run for study in planned.studies for run in _with_trials(study) if sizes.has(run)):
        estimate(run, sizes, synthetic)


def plan_runs(root: Path, profile: str | None = None, only: list[str] | None = None) -> ProjectPlan:
    """`profile` and `only` stand in place of params.yaml's, whose `only` goes with its profile.

    A study that this `only` names need not be listed.
    """
    params = load_params(root / "params.yaml")
    require_upgraded(root)
    if only is None:
        only = params.only if profile in (None, params.profile) else []
    else:
        params = params.listing(str(Selector.parse(entry).study) for entry in only)
    chosen = {"profile": profile or params.profile, "only": only}
    return ProjectPlan.of(params.model_copy(update=chosen), root)


def plan_project(root: Path, profile: str | None = None) -> ProjectPlan:
    """With the user's code tried, and each run's time and memory estimated."""
    planned = plan_runs(root, profile)
    _check_metrics(planned.params)
    _warn_of_unknown_left_out(planned.params)
    for study in planned.studies:
        _check_rows(planned, study)
    _estimate(planned)
    return planned
