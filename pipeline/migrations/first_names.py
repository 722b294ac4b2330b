"""The names that the first release gave. They show what one of its runs was made from.

Every component was at revision 1. Most stood for it by hashes of their first source, which
first_revisions.json keeps.
"""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.config.base import flat
from pipeline.config.plan_files import Run
from pipeline.config.refs import TableRef
from pipeline.config.registry import naming_components, users_classes
from pipeline.config.settings import Settings
from pipeline.migrations.formats import FIRST_DEFAULTS
from pipeline.planning.data_refs import DataRefs
from pipeline.planning.fingerprint import source_hashes
from pipeline.store.digests import digest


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
    if dataset.own or refs.synthetic is None:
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
