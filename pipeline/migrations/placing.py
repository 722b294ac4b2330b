"""Finding today's run for one of the first release, and the inputs that it can be said to have."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.config.params import Params
from pipeline.config.plan_files import Run, StudyPlan
from pipeline.config.registry import all_revisions, naming_components
from pipeline.config.settings import Settings
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT, DATASETS, catalogue
from pipeline.datasets.table import table_hash
from pipeline.errors import UserError
from pipeline.migrations import first_names
from pipeline.migrations.formats import SHARED_CODE
from pipeline.planning.checked import checked_table
from pipeline.planning.data_refs import DataRefs
from pipeline.planning.expand import NothingToRun
from pipeline.planning.identity import make_run
from pipeline.planning.own_data import OwnData
from pipeline.planning.pins import Inputs
from pipeline.planning.planned import Planned
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.freshness import MadeFrom

_SHIPPED_PREDICTIONS = (
    "cd03e5fcfe866a37125b68ddfe37f82888e56c6aaa0d89cab2f459b006d9dc71",
    "f60979b76622ca2e437ac9ac17af2f14e9d79eff501bc2e64986c3340ed0919a",
)
"""The files under reports/answers. Today's reader finds the same answers in them."""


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


@dataclass
class Placer:
    """For one profile. A run is placed only if today's inputs give it the name that it has."""

    params: Params
    root: Path

    @cached_property
    def project(self) -> Project:
        return Project(self.params.profile, self.root)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.project)

    @cached_property
    def own(self) -> OwnData:
        return OwnData(self.params, self.project, self.inputs)

    @cached_property
    def refs(self) -> DataRefs:
        synthetic = self.params.profiles[self.params.profile].synthetic
        return DataRefs(catalogue(self.own.pinned), synthetic, self.inputs)

    @cached_property
    def studies(self) -> list[StudyPlan]:
        """Only ensembles and timings need them."""
        try:
            return [study.whole() for study in Planned.of(self.params, self.root).studies]
        except NothingToRun:
            return []
        except UserError as error:
            say(
                f"{error}\nCorrect that and run `medvqa-repro upgrade` again, for the ensembles "
                f"and timings of the {self.params.profile} profile."
            )
            return []

    def is_private(self, dataset: str) -> bool:
        """A dataset that has left params.yaml was the user's too."""
        if dataset in DATASETS:
            return False
        entry = self.params.datasets.get(dataset.removesuffix(BUILT))
        return entry is None or not entry.share

    def run(self, name: str, dataset: str, seed: int, values: dict[str, Any]) -> Run | None:
        """None if its data, its code or its settings are not today's."""
        refs, listed = self.refs, self.params.profiles[self.params.profile].datasets
        if dataset not in refs.datasets:
            return None
        with suppress(UserError, ValidationError):
            settings = Settings.model_validate(values)
            run = make_run(name, settings, dataset, seed, refs, listed)
            unrevised = all(all_revisions()[x] == 1 for x in naming_components(settings))
            if unrevised and first_names.run_name(settings, run, refs) == name:
                return run
        return None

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

    def place(self, record: Record, renamed: dict[str, str]) -> tuple[Run, Record] | None:
        """The run, and the record as today's training would have written it."""
        if record.settings.get("ensemble"):
            run = self._ensemble(record.id, renamed)
        else:
            run = self.run(record.id, record.dataset, record.seed, record.settings)
        if run is None:
            return None
        scored = run.scored_on(x for x in run.scored[1:] if self._has_same_rows(record, x))
        changes = {
            "id": run.id,
            "settings": run.settings.model_dump(mode="json"),
            "made_from": inputs_of(scored, record.made_from[SHARED_CODE]),
        }
        return run, record.model_copy(update=changes)
