"""One study's rows as runs."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from pipeline.config.params import Params, Profile
from pipeline.config.plan_files import Run
from pipeline.config.reading import read_keys, without_unread
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, Study
from pipeline.errors import UserError
from pipeline.planning.conflicts import conflicts, dataset_conflict
from pipeline.planning.data_refs import DataRefs
from pipeline.planning.ensembles import Members
from pipeline.planning.fitting import Longest, fitted
from pipeline.planning.identity import make_ensemble, make_run
from pipeline.planning.idle_settings import require_read, stated
from pipeline.planning.labels import method_settings, recipe
from pipeline.planning.merge import layered_settings, method_of, row_layers
from pipeline.user_code import is_code_name


@dataclass
class Planner:
    """What all studies share. `read` collects the keys that the rows of each method read."""

    params: Params
    refs: DataRefs
    longest: Longest
    read: dict[str, set[str]] = field(default_factory=dict)

    @property
    def profile(self) -> Profile:
        return self.params.profiles[self.params.profile]

    @cached_property
    def methods(self) -> dict[str, Settings]:
        return method_settings(self.params)

    def leaves_out(self, dataset: str) -> bool:
        return dataset not in self.profile.datasets and not self.refs.datasets[dataset].own


@dataclass
class StudyRows:
    """Expands a study's rows.

    Attributes:
        rows: With those that its sweeps make.
        chosen: `only` leaves the study in.
        scaled: As in a `StudyPlan`.
        read: The keys that any of its rows reads.
    """

    planner: Planner
    study: Study
    rows: dict[str, Row]
    chosen: bool
    scaled: dict[str, dict[str, Any]] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)

    def _layered(self, profile: Profile, row: Row, dataset: str) -> Settings:
        planner = self.planner
        settings = layered_settings(planner.params, profile, self.study, row, dataset)
        keys = {key for layer in row_layers(self.study, row, dataset) for key in stated(layer)}
        return fitted(settings, dataset, planner.refs.datasets, keys, planner.longest, self.chosen)

    def settings(self, row: Row, dataset: str) -> Settings:
        """They must work together, and with the dataset."""
        settings = self._layered(self.planner.profile, row, dataset)
        problems, datasets = list(conflicts(settings.single)), self.planner.refs.datasets
        if problem := dataset_conflict(settings.single, dataset, datasets[dataset]):
            problems.append(problem)
        if problems:
            raise UserError("; ".join(problems))
        return settings

    def _run(self, dataset: str, row: str, settings: Settings, seed: int) -> Run:
        refs = self.planner.refs
        if not settings.ensemble:
            return make_run(row, settings, dataset, seed, refs, self.planner.profile.datasets)
        settings_of = partial(self.settings, dataset=dataset)
        folds = refs.datasets[dataset].folds
        members = Members(self.rows, dataset, folds, settings_of, partial(self._run, dataset))
        return make_ensemble(row, settings, seed, members.of(row, seed))

    def _seeds(self, row: Row, settings: Settings, dataset: str) -> list[int]:
        """A cross-validated dataset has one seed a fold. A control needs no more than one."""
        folds = list(range(self.planner.refs.datasets[dataset].folds))
        if not settings.seeded:
            return folds or [0]
        return row.seeds or self.study.seeds or folds or self.planner.profile.seeds

    def _changes_by_profile(self, row: Row, dataset: str, run: Run) -> dict[str, Any]:
        params, profile = self.planner.params, self.planner.profile
        if not profile.methods:
            return {}
        unscaled = profile.model_copy(update={"methods": {}})
        published = layered_settings(params, unscaled, self.study, row, dataset)
        scaled = layered_settings(params, profile, self.study, row, dataset)
        read = read_keys(run.settings)
        return {key: value for key, value in published.unlike(scaled).items() if key in read}

    def _runs_on(self, name: str, settings: Settings, dataset: str) -> list[Run]:
        row, seeds = self.rows[name], self._seeds(self.rows[name], settings, dataset)
        if self.planner.leaves_out(dataset):
            if settings.ensemble:  # so that its mistakes show
                self._run(dataset, name, settings, seeds[0])
            return []
        runs = [self._run(dataset, name, settings, seed) for seed in seeds]
        declared = method_of(self.study, row, dataset)
        method, changes = recipe(runs[0].settings, declared, self.planner.methods)
        scaled = self._changes_by_profile(row, dataset, runs[0])
        for run in runs:
            run.method, run.changes, self.scaled[run.id] = method, changes, scaled
        return runs

    def expand(self, name: str, datasets: list[str]) -> tuple[list[Run], Settings]:
        """The row's runs, and its settings on the last dataset.

        A key that the row sets must be read on some dataset.
        """
        row, runs, read = self.rows[name], [], set()
        for dataset in datasets:
            settings = self.settings(row, dataset)
            keys = read_keys(settings, self.planner.refs.datasets[dataset].built)
            method = method_of(self.study, row, dataset)
            if method in self.planner.params.methods:
                self.planner.read.setdefault(method, set()).update(keys)
            read.update(keys)
            runs += self._runs_on(name, settings, dataset)
        self.read |= read
        if not settings.single.trained:  # a sweep also passes over the study's controls
            read.update(self.study.sweeps)
        reader = settings.network if is_code_name(settings.network) else method
        require_read([row, *row.per_dataset.values()], read, reader)
        return runs, without_unread(settings)
