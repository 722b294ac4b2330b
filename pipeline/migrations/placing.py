"""Finding today's run for a record of the first release, and the inputs that it was made from.

Every component was at revision 1 then. Most were named by hashes of their source, which
first_revisions.json keeps. A model folder was named by its path, but records hash its weights.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from torch import nn

from pipeline.config.base import flat
from pipeline.config.common import Features
from pipeline.config.layers import with_values
from pipeline.config.params import Params, Profile
from pipeline.config.plan_files import Run, StudyPlan
from pipeline.config.refs import TableRef
from pipeline.config.registry import (
    all_revisions,
    naming_components,
    network_of,
    pretrained_models,
    users_classes,
)
from pipeline.config.settings import Settings
from pipeline.config.used_settings import supported_keys
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT, DATASETS, catalogue
from pipeline.datasets.table import table_hash
from pipeline.datasets.user.checked import checked_table
from pipeline.errors import Unavailable, UserError
from pipeline.features.encoder import open_encoder
from pipeline.migrations.first_release import is_first_releases
from pipeline.migrations.formats import FIRST_DEFAULTS, SHARED_CODE
from pipeline.planning.naming import DataRefs, make_run
from pipeline.planning.pins import Inputs
from pipeline.planning.plan import ProjectPlan
from pipeline.planning.studies import NothingToRun
from pipeline.planning.user_datasets import UserDatasets
from pipeline.runs.record import Record
from pipeline.store.digests import MadeFrom, digest, sha256
from pipeline.store.fingerprints import source_hashes
from pipeline.store.model_files import (
    cached_folder,
    fetch_model,
    is_local,
    model_digest,
    model_folder,
)
from pipeline.store.project import Project


@cache
def _first_revisions() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("first_revisions.json").read_bytes())


def code_name(components: Iterable[str], users_modules: dict[str, str] | None = None) -> str:
    hashes, modules_of = _first_revisions()["modules"], _first_revisions()["components"]
    made_of: dict[str, object] = dict(users_modules or {})
    for component in components:
        if component in modules_of:
            made_of |= {f"pipeline.{module}": hashes[module] for module in modules_of[component]}
        else:
            made_of[component] = 1
    return digest(made_of)


def own_code(settings: Settings) -> str:
    """With the user's classes as they are today."""
    modules: dict[str, str] = {}
    for name, kind in users_classes(settings).items():
        modules |= source_hashes(name, kind)
    return code_name(naming_components(settings), modules)


def shared_code(run: Run) -> str:
    if run.members:
        return digest(sorted({shared_code(member) for member in run.members}))
    revisions = (key for key in run.scored_on([]).made_from if key.startswith("revision/"))
    components = {key.removeprefix("revision/") for key in revisions}
    components -= {"predictions", "encoder/deep_images"}
    return code_name(components | {"loop", "tokenizer", "metrics"})


def table_key(table: TableRef, refs: DataRefs) -> str:
    """It is today's, but for generated data."""
    dataset = refs.datasets[table.dataset]
    if dataset.user_dataset or refs.synthetic is None:
        return table.key
    generator = digest([refs.synthetic.changed(), code_name(["generator"])])
    named_by = [[generator for _ in dataset.sources], table.cp_split.changed()]
    return f"{table.dataset}-{digest(named_by if table.fold is None else [*named_by, table.fold])}"


def _changed(settings: Settings) -> dict[str, Any]:
    changed, values = settings.changed(), flat(settings.model_dump(mode="json"))
    for group, defaults in FIRST_DEFAULTS.items():
        stated = changed.pop(group, {})
        for key, default in defaults.items():
            stated.pop(key, None)
            if values[f"{group}.{key}"] != default:
                stated[key] = values[f"{group}.{key}"]
        if stated:
            changed[group] = stated
    return changed


def run_name(settings: Settings, run: Run, refs: DataRefs) -> str:
    """`settings` are all that the run was given, read or not. Its inputs are today's."""
    changed = _changed(settings)
    if settings.text.vectors:
        changed["text"]["vectors"] = refs.inputs.vectors(settings.text.vectors)
    return digest([changed, run.seed, table_key(run.data[0].table, refs), own_code(settings)])


def ensemble_name(members: Iterable[str]) -> str:
    return digest([sorted(members), code_name(["ensemble"])])


_CPU = torch.device("cpu")


def _weights_hash(models: list[nn.Module]) -> str:
    joined = hashlib.sha256()
    for model in models:
        for tensor in model.state_dict().values():
            joined.update(tensor.contiguous().numpy().tobytes())
    return joined.hexdigest()[:12]


def _repeatable_hash(load: Callable[[], list[nn.Module]]) -> str | None:
    """None if a part that the files lack, such as an unused pooler, is drawn at random."""
    first, second = _weights_hash(load()), _weights_hash(load())
    return first if first == second else None


class ModelFolders:
    """It loads each encoder for its first run only."""

    def __init__(self) -> None:
        self.image_hash, self.text_hash = cache(self._image_hash), cache(self._text_hash)

    @staticmethod
    def _image_hash(features: Features) -> str | None:
        return _repeatable_hash(lambda: open_encoder(features, _CPU).models)

    @staticmethod
    def _text_hash(name: str) -> str | None:
        from pipeline.features.text_encoder import TextEncoder

        return _repeatable_hash(lambda: [TextEncoder(name, 1, _CPU).model])

    def have_changed(self, run: Run, record: Record) -> bool:
        """False too where the record cannot tell."""
        data, hashes = run.data[0], []
        if data.grid and data.grid.features.models:
            hashes.append(self.image_hash(data.grid.features))
        if data.text:
            hashes.append(self.text_hash(data.text.encoder))
        if data.vectors:
            hashes.append(data.vectors.content)
        hashes *= len(record.data)
        for trunk in network_of(run.settings).settings.of(run.settings).pretrained_models():
            hashes.append(sha256(model_folder(trunk) / "model.safetensors"))
        recorded = record.hashes.get("pretrained weights")
        return recorded is not None and None not in hashes and digest(hashes) != recorded


_SHIPPED_PREDICTIONS = (
    "cd03e5fcfe866a37125b68ddfe37f82888e56c6aaa0d89cab2f459b006d9dc71",
    "f60979b76622ca2e437ac9ac17af2f14e9d79eff501bc2e64986c3340ed0919a",
)
"""The files under reports/answers. Today's reader finds the same answers in them."""
_CHINESE = "[\u3400-\u9fff]"


def at_first_revisions(inputs: MadeFrom) -> MadeFrom:
    return {key: "1" if "revision/" in key else value for key, value in inputs.items()}


def inputs_of(run: Run, recorded_code: str) -> MadeFrom:
    """Those of today's inputs that the first release's run had. Without the others it is stale."""
    lacking = ["revision/encoder/deep_images"]
    if run.settings.made_elsewhere not in _SHIPPED_PREDICTIONS:
        lacking.append("revision/predictions")
    if recorded_code != shared_code(run):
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
    def user_datasets(self) -> UserDatasets:
        try:
            return UserDatasets(self.params, self.project, self.inputs)
        except UserError as error:
            if self.project.profile == self.params.profile:
                raise
            self._say_what_waits(error, "any runs on your datasets")
            without = self.params.model_copy(update={"datasets": {}})
            return UserDatasets(without, self.project, self.inputs)

    @cached_property
    def refs(self) -> DataRefs:
        synthetic = self.profile.synthetic if self.profile else None
        return DataRefs(catalogue(self.user_datasets.pinned), synthetic, self.inputs)

    @cached_property
    def studies(self) -> list[StudyPlan]:
        """Ensembles, timings and audits do not say what they were made from, but the plan does."""
        if self.profile is None:
            return []
        params = self.params.model_copy(update={"profile": self.project.profile, "only": []})
        try:
            return ProjectPlan.of(params, self.project.root).studies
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
            if unrevised and run_name(settings, run, refs) == name:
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
            if name in map(ensemble_name, product(*former)):
                return run
        return None

    def _has_same_rows(self, record: Record, dataset: str) -> bool:
        """A further test set is no part of a run's name."""
        if dataset not in record.data:
            return False
        if dataset not in self.user_datasets.here:
            return True
        return table_hash(checked_table(self.project, dataset)) == record.data[dataset].hash

    def _splits_chinese(self, run: Run) -> bool:
        """With word vectors, a Chinese question was one token."""
        if not run.settings.text.vectors:
            return False
        names = {name.removesuffix(BUILT) for name in run.scored} & self.user_datasets.here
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
