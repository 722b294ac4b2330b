"""Finding today's run for one of the first release, and the inputs that it can be said to have."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

from pydantic import ValidationError

from pipeline.config.base import flat
from pipeline.config.params import Params, Profile
from pipeline.config.plan_files import Run, StudyPlan
from pipeline.config.reading import supported_keys
from pipeline.config.registry import all_revisions, naming_components, pretrained_models
from pipeline.config.settings import Settings
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT, DATASETS, catalogue
from pipeline.datasets.table import table_hash
from pipeline.errors import Unavailable, UserError
from pipeline.migrations import first_names
from pipeline.migrations.formats import FIRST_DEFAULTS, SHARED_CODE
from pipeline.migrations.model_folders import ModelFolders
from pipeline.migrations.recognising import is_first_releases
from pipeline.planning.checked import checked_table
from pipeline.planning.data_refs import DataRefs
from pipeline.planning.expand import NothingToRun
from pipeline.planning.identity import make_run
from pipeline.planning.merge import with_values
from pipeline.planning.own_data import OwnData
from pipeline.planning.pins import Inputs
from pipeline.planning.planned import Planned
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.freshness import MadeFrom
from pipeline.store.model_files import cached_folder, fetch_model, is_local, model_digest

_SHIPPED_PREDICTIONS = (
    "cd03e5fcfe866a37125b68ddfe37f82888e56c6aaa0d89cab2f459b006d9dc71",
    "f60979b76622ca2e437ac9ac17af2f14e9d79eff501bc2e64986c3340ed0919a",
)
"""The files under reports/answers. Today's reader finds the same answers in them."""
_CHINESE = "[\u3400-\u9fff]"


def at_first_revisions(inputs: MadeFrom) -> MadeFrom:
    return {key: "1" if "revision/" in key else value for key, value in inputs.items()}


def inputs_of(run: Run, shared_code: str) -> MadeFrom:
    """Those of today's inputs that the first release's run had. Without the others it is stale."""
    lacking = ["revision/encoder/deep_images"]
    if run.settings.made_elsewhere not in _SHIPPED_PREDICTIONS:
        lacking.append("revision/predictions")
    if shared_code != first_names.shared_code(run):
        lacking.append("revision/metrics")
    inputs = at_first_revisions(run.made_from)
    return {key: value for key, value in inputs.items() if not key.endswith(tuple(lacking))}


def _as_planned_today(settings: Settings) -> Settings:
    """A run with a user's class is named by every setting, so also by defaults that changed."""
    values, today = flat(settings.model_dump()), flat(Settings().model_dump())
    read = supported_keys(settings) if settings.trained else set()
    unread = [
        key for key, x in flat(FIRST_DEFAULTS).items() if values[key] == x and key not in read
    ]
    return with_values(settings, {key: today[key] for key in unread})


@dataclass
class Placer:
    """For one profile. A run is placed only if today's inputs give it the name that it has.

    Attributes:
        params: Their `profile` is the one that the user works in, which may be another.
    """

    params: Params
    project: Project
    folders: ModelFolders = field(default_factory=ModelFolders)

    @property
    def profile(self) -> Profile | None:
        """None if it has left params.yaml."""
        return self.params.profiles.get(self.project.profile)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.project)

    def _say_what_waits(self, error: UserError, what: str) -> None:
        say(
            f"{error}\nSo {what} of the {self.project.profile} profile keep their names. "
            "Correct that, and run `medvqa-repro upgrade` again."
        )

    @cached_property
    def own(self) -> OwnData:
        try:
            return OwnData(self.params, self.project, self.inputs)
        except UserError as error:
            if self.project.profile == self.params.profile:
                raise
            self._say_what_waits(error, "any runs on your datasets")
            without = self.params.model_copy(update={"datasets": {}})
            return OwnData(without, self.project, self.inputs)

    @cached_property
    def refs(self) -> DataRefs:
        synthetic = self.profile.synthetic if self.profile else None
        return DataRefs(catalogue(self.own.pinned), synthetic, self.inputs)

    @cached_property
    def studies(self) -> list[StudyPlan]:
        """Ensembles, timings and audits do not say what they were made from, but the plan does."""
        if self.profile is None:
            return []
        params = self.params.model_copy(update={"profile": self.project.profile, "only": []})
        try:
            return Planned.of(params, self.project.root).studies
        except NothingToRun:
            return []
        except UserError as error:
            self._say_what_waits(error, "the ensembles and timings")
            return []

    def is_private(self, dataset: str) -> bool:
        """A dataset that has left params.yaml was the user's too."""
        if dataset in DATASETS:
            return False
        entry = self.params.datasets.get(dataset.removesuffix(BUILT))
        return entry is None or not entry.share

    def _pin_hub_models(self, settings: Settings) -> None:
        """The revision that the runs were trained with is the one in this machine's cache."""
        if not is_first_releases(self.project.sources):  # none was trained here
            return
        for name in pretrained_models(settings):
            is_known = self.inputs.is_folder(name) or self.inputs.model(name)
            if not is_known and (cached := cached_folder(name)):
                with suppress(Unavailable):
                    fetch_model(name)  # today's digest covers files that were not fetched then
                self.inputs.pin(f"model/{name}", model_digest(cached))
                self.inputs.save()

    def run(self, name: str, dataset: str, seed: int, values: dict[str, Any]) -> Run | None:
        """None if its data, its code or its settings are not today's."""
        if self.profile is None or dataset not in (refs := self.refs).datasets:
            return None
        with suppress(UserError, ValidationError):
            settings = Settings.model_validate(values)
            self._pin_hub_models(settings)
            run = make_run(
                name, _as_planned_today(settings), dataset, seed, refs, self.profile.datasets
            )
            unrevised = all(all_revisions()[x] == 1 for x in naming_components(settings))
            if unrevised and first_names.run_name(settings, run, refs) == name:
                return run
        return None

    def _has_other_models(self, run: Run, record: Record) -> bool:
        if not any(map(is_local, pretrained_models(run.settings))):
            return False
        try:
            return self.folders.have_changed(run, record)
        except (UserError, OSError):  # such as an encoder that would be partly random
            return True

    def _ensemble(self, name: str, renamed: dict[str, str]) -> Run | None:
        """Its record does not list its members, so it is looked for among the planned ones."""
        for run in (run for study in self.studies for run in study.runs if run.members):
            former = [[old for old in renamed if renamed[old] == x.id] for x in run.members]
            if name in map(first_names.ensemble_name, product(*former)):
                return run
        return None

    def _has_same_rows(self, record: Record, dataset: str) -> bool:
        """A further test set is no part of a run's name."""
        if dataset not in record.data:
            return False
        if dataset not in self.own.here:
            return True
        return table_hash(checked_table(self.project, dataset)) == record.data[dataset].hash

    def _splits_chinese(self, run: Run) -> bool:
        """With word vectors, a Chinese question was one token."""
        if not run.settings.text.vectors:
            return False
        names = {name.removesuffix(BUILT) for name in run.scored} & self.own.here
        questions = (checked_table(self.project, name)["question"] for name in names)
        return any(column.str.contains(_CHINESE).any() for column in questions)

    def place(self, record: Record, renamed: dict[str, str]) -> tuple[Run, Record] | None:
        """The run, and the record as today's training would have written it."""
        if record.settings.get("ensemble"):
            run = self._ensemble(record.id, renamed)
        else:
            run = self.run(record.id, record.dataset, record.seed, record.settings)
        if run is None or self._has_other_models(run, record):
            return None
        scored = run.scored_on(x for x in run.scored[1:] if self._has_same_rows(record, x))
        made_from = inputs_of(scored, record.made_from[SHARED_CODE])
        if self._splits_chinese(scored):
            del made_from["revision/tokenizer"]
        settings = run.settings.model_dump(mode="json")
        changes = {"id": run.id, "settings": settings, "made_from": made_from}
        return run, record.model_copy(update=changes)
