"""One row as runs: its settings on each dataset, and its seeds."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from pipeline.config.common import GLOVE, Text
from pipeline.config.layers import (
    last_stated,
    method_of,
    method_sources,
    row_settings,
    row_sources,
    settings_from,
    with_values,
)
from pipeline.config.params import Params, Profile
from pipeline.config.plan_files import Run
from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, Study
from pipeline.config.used_settings import changed_values, read_keys, supported_keys, without_unread
from pipeline.errors import UserError
from pipeline.planning.checks import conflicts, dataset_conflict, model_conflicts, require_read
from pipeline.planning.naming import DataRefs, awaiting, make_run
from pipeline.runs.ensembles import EnsemblePlanner
from pipeline.user_code import is_code_name

MOST_TOKENS = 512
Longest = Callable[[str, Text], int]
"""Gives the tokens in the longest question of a user's dataset, with a tokeniser's settings."""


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

    def leaves_out(self, dataset: str) -> bool:
        return dataset not in self.profile.datasets and not self.refs.datasets[dataset].user_dataset

    @cached_property
    def methods(self) -> dict[str, Settings]:
        """Each method as the profile scales it, but for those that work only when extended."""
        methods = {}
        for name in self.params.methods:
            with suppress(UserError):
                settings = settings_from(method_sources(self.params, name))
                # A user's class is imported only once a row has it.
                methods[name] = settings if users_classes(settings) else without_unread(settings)
        return methods

    def nearest_method(self, settings: Settings, stated: str) -> tuple[str, dict[str, Any]]:
        """A run's method and its changes to it. CEDO without its three modules is plain RMLVQA."""
        equal = (name for name in (stated, *self.methods) if self.methods.get(name) == settings)
        method = next(equal, stated)
        return method, changed_values(settings, self.methods.get(method, Settings()))

    def file_runs(self, name: str, row: Row) -> list[Run]:
        """The runs of a row of `predictions`. A dataset's files are its seeds, in order."""
        runs = []
        for dataset, files in row.predictions.items():
            for seed, file in enumerate(() if self.leaves_out(dataset) else files):
                inputs, private = self.refs.inputs, self.refs.datasets[dataset].private
                settings = Settings(made_elsewhere=inputs.predictions(file, private))
                run = make_run(name, settings, dataset, seed, self.refs).scored_on([])
                run.predictions, run.method, run.loaded = file, name, inputs.beside(file, private)
                runs.append(run)
        return runs


@dataclass
class RowPlanner:
    """Expands the rows of one study.

    Attributes:
        rows: With those that its sweeps make.
        chosen: Whether `only` leaves the study in.
        scaled: As in a `StudyPlan`.
        read: The keys that any of its rows reads.
        tuned: The rows whose search has chosen settings, with those.
        awaited: By row and dataset, the trials of each search that has not ended.
    """

    planner: Planner
    study: Study
    rows: dict[str, Row]
    chosen: bool
    scaled: dict[str, dict[str, Any]] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    tuned: dict[str, Row] = field(default_factory=dict)
    awaited: dict[tuple[str, str], list[str]] = field(default_factory=dict)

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
            if name in self.tuned:
                settings = self.settings(self.tuned[name], dataset)
            runs += self._runs_on(name, settings, dataset)
        self.read |= read
        if not settings.single.trained:  # a sweep also passes over the study's controls
            read.update(self.study.sweeps)
        reader = settings.network if is_code_name(settings.network) else method
        require_read([row, *row.per_dataset.values()], read, reader)
        return runs, without_unread(settings)

    def settings(self, row: Row, dataset: str) -> Settings:
        """The row's settings, which must work together and with the dataset."""
        settings = row_settings(self.planner.params, self.study, row, dataset)
        if settings.single.trained:
            stated = last_stated(row_sources(self.study, row, dataset))
            settings = self._fitted_to_images(settings, dataset, stated)
            if "text.length" not in stated:
                settings = self._fitted_to_questions(settings, dataset)
        problems = list(conflicts(settings.single))
        datasets = self.planner.refs.datasets
        for name in (dataset, *datasets[dataset].also_scored) if settings.model else ():
            problems += model_conflicts(settings, name, datasets[name])
        if problem := dataset_conflict(
            settings.single, dataset, self.planner.refs.datasets[dataset]
        ):
            problems.append(problem)
        if problems:
            raise UserError("; ".join(problems))
        return settings

    def _fitted_to_images(self, settings: Settings, name: str, stated: Collection[str]) -> Settings:
        """With a user's dataset's grey scale, and without boxes or word vectors that it lacks."""
        dataset = self.planner.refs.datasets[name]
        if (pinned := dataset.user_dataset) is None:
            return settings
        changes: dict[str, Any] = {}
        if network_of(settings.single).boxes and not dataset.boxes:
            changes["boxes"] = False
        if pinned.entry.window and not settings.features.window:
            changes["features.window"] = pinned.entry.window
        if pinned.levels and not settings.features.levels:
            changes["features.levels"] = pinned.levels
        if settings.text.vectors == GLOVE and "text.vectors" not in stated:
            changes["text.vectors"] = None  # it has only SLAKE's and VQA-RAD's words
        return with_values(settings, changes) if changes else settings

    def _fitted_to_questions(self, settings: Settings, name: str) -> Settings:
        """With a `text.length` that cuts no question of a user's dataset."""
        datasets = self.planner.refs.datasets
        scored = [datasets[x] for x in (name, *datasets[name].also_scored)]
        if not (users := [dataset for dataset in scored if dataset.user_dataset]):
            return settings
        text = settings.text
        if "text.vectors" not in supported_keys(settings.single):
            text = text.model_copy(update={"vectors": None})
        needed = max(self.planner.longest(dataset.sources[0], text) for dataset in users)
        if datasets[name].user_dataset and text.length <= needed < MOST_TOKENS:
            # The spare place tells `predict` that no training question was cut.
            return with_values(settings, {"text.length": needed + 1})
        if needed > text.length and self.chosen:
            raise UserError(
                f"a question of {' or '.join(x.title for x in users)} has {needed} tokens, and the "
                f"row reads {text.length}. Set text.length in the row or its study, to at "
                f"most {MOST_TOKENS}"
            )
        return settings

    def _run(self, dataset: str, row: str, settings: Settings, seed: int) -> Run:
        refs = self.planner.refs
        if not settings.ensemble:
            run = make_run(row, settings, dataset, seed, refs, self.planner.profile.datasets)
            trials = self.awaited.get((row, dataset))
            return awaiting(run, trials) if trials else run
        settings_of, single_run = (
            partial(self.settings, dataset=dataset),
            partial(self._run, dataset),
        )
        folds = refs.datasets[dataset].folds
        return EnsemblePlanner(self.rows | self.tuned, dataset, folds, settings_of, single_run).run(
            row, settings, seed
        )

    def seeds(self, row: Row, settings: Settings, dataset: str) -> list[int]:
        """A cross-validated dataset has one seed for each fold. A control needs only one."""
        folds = list(range(self.planner.refs.datasets[dataset].folds))
        if not settings.seeded:
            return folds or [0]
        return row.seeds or self.study.seeds or folds or self.planner.profile.seeds

    def _unscaled_values(self, row: Row, dataset: str, run: Run) -> dict[str, Any]:
        """The method's value of each setting that the profile changes and the run reads."""
        if not self.planner.profile.methods:
            return {}
        settings = partial(row_settings, self.planner.params, self.study, row, dataset)
        changed, read = settings(scaled=False).unlike(settings()), read_keys(run.settings)
        return {key: value for key, value in changed.items() if key in read}

    def _runs_on(self, name: str, settings: Settings, dataset: str) -> list[Run]:
        row = self.tuned.get(name, self.rows[name])
        seeds = self.seeds(row, settings, dataset)
        if self.planner.leaves_out(dataset):
            if settings.ensemble:  # so that its mistakes show
                self._run(dataset, name, settings, seeds[0])
            return []
        runs = [self._run(dataset, name, settings, seed) for seed in seeds]
        stated = method_of(self.study, row, dataset)
        method, changes = self.planner.nearest_method(runs[0].settings, stated)
        scaled = self._unscaled_values(row, dataset, runs[0])
        for run in runs:
            run.method, run.changes, self.scaled[run.id] = method, changes, scaled
        return runs
