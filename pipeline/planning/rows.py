"""One row as runs: its settings on each dataset, and its seeds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count, islice
from typing import Any

from pipeline.config.common import GLOVE, Text
from pipeline.config.layers import layered_settings, method_of, row_layers, with_values
from pipeline.config.params import Params, Profile
from pipeline.config.plan_files import Run, StudyPlan, SweepPoint
from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, Study
from pipeline.config.used_settings import read_keys, supported_keys, without_unread
from pipeline.datasets.catalogue import Catalogue
from pipeline.errors import UserError
from pipeline.planning.checks import conflicts, dataset_conflict, require_read, stated
from pipeline.planning.naming import DataRefs, make_ensemble, make_run
from pipeline.runs.ensembles import Members
from pipeline.user_code import is_code_name

MOST_TOKENS = 512
Longest = Callable[[str, Text], int]
"""Gives the most tokens that a question of an own dataset has, with a tokeniser's settings."""


def _as_read(settings: Settings) -> Text:
    vectors = settings.text.vectors if "text.vectors" in supported_keys(settings) else None
    return settings.text.model_copy(update={"vectors": vectors})


def fitted(
    settings: Settings,
    name: str,
    datasets: Catalogue,
    stated: Collection[str],
    longest: Longest,
    chosen: bool = True,
) -> Settings:
    """`stated` are the keys that the study or the row spells out, which always stand.

    A study that is not `chosen` by `only` is never refused for a question that it would cut.
    """
    dataset, single = datasets[name], settings.single
    if not single.trained:
        return settings
    changes: dict[str, Any] = {}
    if own := dataset.user_dataset:
        if network_of(single).boxes and not dataset.boxes:
            changes["boxes"] = False
        if own.entry.window and not settings.features.window:
            changes["features.window"] = own.entry.window
        if own.levels and not settings.features.levels:
            changes["features.levels"] = own.levels
        if settings.text.vectors == GLOVE and "text.vectors" not in stated:
            changes["text.vectors"] = None  # it has only SLAKE's and VQA-RAD's words
    if changes:
        settings = with_values(settings, changes)
    scored = [datasets[x] for x in (name, *dataset.also_scored) if datasets[x].user_dataset]
    if not scored or "text.length" in stated:
        return settings
    needed = max(longest(each.sources[0], _as_read(settings.single)) for each in scored)
    if dataset.user_dataset and settings.text.length <= needed < MOST_TOKENS:
        # The spare place tells `predict` that no training question was cut.
        return with_values(settings, {"text.length": needed + 1})
    if needed > settings.text.length and chosen:
        raise UserError(
            f"a question of {' or '.join(x.title for x in scored)} has {needed} tokens, and the "
            f"row reads {settings.text.length}. Set text.length in the row or its study, to at "
            f"most {MOST_TOKENS}"
        )
    return settings


def lacking_file(row: Row, refs: DataRefs) -> str | None:
    for dataset, files in row.predictions.items():
        for file in files:
            if not refs.inputs.predictions(file, refs.datasets[dataset].private):
                return f"not run: {file.label} is not here"
    return None


def file_runs(name: str, row: Row, left_out: list[str], refs: DataRefs) -> list[Run]:
    """A dataset's files are its seeds, in order. They cover no further test set."""
    runs = []
    for dataset, files in row.predictions.items():
        if dataset in left_out:
            continue
        for seed, file in enumerate(files):
            content = refs.inputs.predictions(file, refs.datasets[dataset].private)
            settings = Settings(made_elsewhere=content)
            run = make_run(name, settings, dataset, seed, refs).scored_on([])
            run.predictions, run.method = file, name
            runs.append(run)
    return runs


RESERVED = ("cedo", "rmlvqa", "updn", "otas", "cat_vil", "gvle_lvit", "prior", "rarer_prior")
"""Each of these methods has a look that nothing else gets."""
OTHER_LOOKS = 20


def method_settings(params: Params) -> dict[str, Settings]:
    """Each method as the profile scales it, apart from those that are only there to be extended."""
    found, profile = {}, params.profiles[params.profile]
    for name in params.methods:
        study = Study(datasets=[""], rows={name: (row := Row(method=name))})
        try:
            settings = layered_settings(params, profile, study, row)
            if not users_classes(settings):  # importing those waits until a row has them
                settings = without_unread(settings)
            found[name] = settings
        except UserError:
            continue
    return found


def changed_values(settings: Settings, base: Settings) -> dict[str, Any]:
    """Those that differ from `base`'s. A group that is turned off differs only in its switch."""
    read = read_keys(settings, built=True)
    changes = settings.unlike(base).items()
    return {key: value for key, value in changes if key in read or key.startswith("options.")}


def recipe(
    settings: Settings, declared: str, methods: dict[str, Settings]
) -> tuple[str, dict[str, Any]]:
    """A run's method and its changes. CEDO without its three modules is plain RMLVQA."""
    equal = (name for name in (declared, *methods) if methods.get(name) == settings)
    method = next(equal, declared)
    return method, changed_values(settings, methods.get(method, Settings()))


def row_titles(params: Params, study: Study, points: dict[str, SweepPoint]) -> dict[str, str]:
    """Also of the rows that a sweep varies. A row that is named for its method takes its title."""

    def title(name: str, row: Row) -> str:
        method = params.methods.get(name) if name == (row.method or study.method) else None
        return row.title or (method.title if method else "") or name

    titles = {
        name: title(name, row) for name, row in (study.rows or {study.method or "": Row()}).items()
    }
    for name, point in points.items():
        value = f"{point.key} = {point.value}"
        titles[name] = f"{titles[point.row]}, {value}" if study.rows else value
    return titles


def base_row(study: Study, plan: StudyPlan) -> str | None:
    """The study's `base`, or else the row that is its method unchanged."""
    plain = (x.row for x in plan.runs if x.method == study.method and not x.changes)
    return study.base or next(plain, None)


def _identity(plan: StudyPlan, row: str) -> str:
    """Rows of one identity are one thing to a reader, whatever their studies call them."""
    runs = [run for run in plan.runs if run.row == row]
    plain = len({x.method for x in runs}) == 1 and not any(x.changes or x.predictions for x in runs)
    name = runs[0].method if plain else row
    return name if name in RESERVED else plan.titles[row]


def assign_looks(plans: list[StudyPlan]) -> None:
    """An identity keeps its look in every study. New ones avoid those that their study has."""
    looks = {name: number for number, name in enumerate(RESERVED)}
    turns = (len(RESERVED) + number % OTHER_LOOKS for number in count())
    for plan in plans:
        identities = {row: _identity(plan, row) for row in plan.titles}
        for name in identities.values():
            if name not in looks:
                taken = {looks.get(other) for other in identities.values()}
                free = (look for look in islice(turns, OTHER_LOOKS) if look not in taken)
                looks[name] = next(free, None) or next(turns)
        plan.looks = {row: looks[name] for row, name in identities.items()}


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
        return dataset not in self.profile.datasets and not self.refs.datasets[dataset].user_dataset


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
