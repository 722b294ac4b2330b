"""Edits to params.yaml that do nothing. They are warnings, since such files have always run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.config.base import flat
from pipeline.config.params import Params, Recipe, Row, Study
from pipeline.config.reading import KEYS, read_keys
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import Catalogue
from pipeline.planning.merge import lineage, method_of
from pipeline.user_code import is_code_name


def stated(layer: Settings) -> dict[str, Any]:
    """The run settings that a method, a study or a row spells out."""
    values = flat(layer.model_dump(mode="json", exclude_unset=True))
    return {key: x for key, x in values.items() if key in KEYS or key.startswith("options.")}


@dataclass(frozen=True)
class Unread:
    """Keys that are set for a row and not read. `alone` says that the row sets nothing else.

    `reader` is the method or, where the row has a user's network, that.
    """

    method: str
    reader: str
    keys: tuple[str, ...]
    read: tuple[str, ...]
    alone: bool

    @property
    def cause(self) -> str:
        return f"{self.reader} does not read {', '.join(self.keys)}"

    @property
    def remark(self) -> str:
        if self.alone:
            return f"equals its base, {self.method}, since {self.cause}"
        return f"{self.cause}, so that changes nothing"


def unread(
    study: Study, row: Row, settings: dict[str, Settings], datasets: Catalogue
) -> Unread | None:
    """`settings` are the row's by dataset. A key counts as read if it is on any of them."""
    own: set[str] = set()
    shared: set[str] = set()
    read: set[str] = set()
    for dataset, found in settings.items():
        own |= {*stated(row), *stated(row.per_dataset.get(dataset, Recipe()))}
        shared |= (
            {*stated(study.settings)} if found.single.trained else set()
        )  # a control reads none
        read |= {*read_keys(found, datasets[dataset].built)}
    if not (keys := tuple(key for key in KEYS if key in (own | shared) - read)):
        return None
    dataset, first = next(iter(settings.items()))
    method = method_of(study, row, dataset)
    reader = first.network if is_code_name(first.network) else method
    return Unread(
        method, reader, keys, tuple(x for x in KEYS if x in read), bool(own) and own <= {*keys}
    )


def unread_notices(rows: dict[str, Unread]) -> Iterator[str]:
    """One for all the rows that share a cause, as a sweep's do."""
    for cause, found in {x.cause: x for x in rows.values()}.items():
        names = ", ".join(name for name, x in rows.items() if x.cause == cause)
        yield f"rows: {names}: {cause}, so that changes nothing. It reads: {', '.join(found.read)}."


@cache
def shipped_values() -> dict[str, dict[str, list[Any]]]:
    """By method and key, every value that a released params.yaml has had under `methods`."""
    return json.loads(Path(__file__).with_name("shipped_values.json").read_bytes())


def _lost(params: Params, method: str) -> Iterator[str]:
    chain, profile = lineage(params, method), params.profiles[params.profile]
    asked, used = (
        {
            key: (name, x)
            for name in chain
            if name in layers
            for key, x in stated(layers[name]).items()
        }
        for layers in (params.methods, profile.methods)
    )
    for key in (key for key in asked if key in used):
        (name, value), (scaled, instead) = asked[key], used[key]
        shipped = shipped_values().get(name)
        meant = scaled == name if shipped is None else value in shipped.get(key, ())
        if value != instead and not meant:
            yield (
                f"methods.{name}.{key} is {json.dumps(value)}, but "
                f"profiles.{params.profile}.methods.{scaled} sets it to {json.dumps(instead)}. "
                "Change it there, or in a row."
            )


def lost_edits(params: Params) -> list[str]:
    """What a user changed under `methods`, and the profile overrides, in the chosen studies."""
    studies = [params.studies[name] for name in params.chosen]
    methods = {
        method_of(study, row, dataset)
        for study in studies
        for row in study.rows.values() or [Row()]
        for dataset in study.datasets
        if (row.method or study.method) and not row.predictions
    }
    found = (x for method in sorted(methods & {*params.methods}) for x in _lost(params, method))
    return list(dict.fromkeys(found))
