"""Edits to params.yaml that can have no effect. Each is an error."""

import json
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.config.base import flat
from pipeline.config.params import Params
from pipeline.config.reading import KEYS
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.planning.merge import lineage

SHIPPED = Path(__file__).with_name("shipped_values.json")


def stated(layer: Settings) -> dict[str, Any]:
    """The run settings that a method, a study or a row spells out."""
    values = flat(layer.model_dump(mode="json", exclude_unset=True))
    return {key: x for key, x in values.items() if key in KEYS or key.startswith("options.")}


def require_read(layers: list[Settings], read: Collection[str], reader: str) -> None:
    """Turning something off is always allowed, so that one row can serve several methods."""
    values = {key: value for layer in layers for key, value in stated(layer).items()}
    unread = [key for key in KEYS if key in values and key not in read]
    if unread := [key for key in unread if not (key.endswith(".enabled") and not values[key])]:
        raise UserError(
            f"{reader} does not read {', '.join(unread)}, so setting that changes nothing. "
            f"It reads: {', '.join(key for key in KEYS if key in read)}"
        )


@cache
def shipped_values() -> dict[str, dict[str, list[Any]]]:
    """By method and key, the papers' values as params.yaml ships them. Any other is an edit."""
    return json.loads(SHIPPED.read_bytes())


def _last_stated(chain: list[str], layers: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """By key, the last method in `chain` that sets it, and its value."""
    present = [name for name in chain if name in layers]
    return {key: (name, x) for name in present for key, x in stated(layers[name]).items()}


def _overridden(params: Params, method: str) -> Iterator[str]:
    chain, profile = lineage(params, method), params.profiles[params.profile]
    used = _last_stated(chain, profile.methods)
    for key, (name, value) in _last_stated(chain, params.methods).items():
        if key not in used:
            continue
        scaled, instead = used[key]
        shipped = shipped_values().get(name)
        meant = scaled == name if shipped is None else value in shipped.get(key, ())
        if value != instead and not meant:
            yield (
                f"methods.{name}.{key} is {json.dumps(value)}, but "
                f"profiles.{params.profile}.methods.{scaled} sets it to {json.dumps(instead)}. "
                "Change it there, or in a row."
            )


def _unread(params: Params, read: dict[str, set[str]]) -> Iterator[str]:
    inherited: dict[str, set[str]] = {}
    for method, keys in read.items():
        for name in lineage(params, method):
            inherited.setdefault(name, set()).update(keys)
    for name, keys in inherited.items():
        shipped = shipped_values().get(name, {})
        for key, value in stated(params.methods[name]).items():
            edited = value not in shipped.get(key, ()) and not (
                key.endswith(".enabled") and not value
            )
            if edited and key in KEYS and key not in keys:
                yield f"methods.{name}.{key}: no row with that method reads it, so it changes nothing."


def require_no_lost_edits(
    params: Params, read: dict[str, set[str]], chosen: Collection[str]
) -> None:
    """`read` has the keys that each method's rows read, and `chosen` the methods that will run."""
    lost = [message for method in sorted(chosen) for message in _overridden(params, method)]
    lost += _unread(params, read)
    if lost:
        raise UserError("\n".join(f"params.yaml: {message}" for message in dict.fromkeys(lost)))
