"""Edits to params.yaml that can have no effect. Each is an error."""

import json
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline.config.base import flat
from pipeline.config.params import Params
from pipeline.config.reading import KEYS
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.planning.merge import lineage
from pipeline.user_code import is_code_name

SHIPPED = Path(__file__).with_name("shipped_values.json")


def stated(layer: Settings) -> dict[str, Any]:
    """The run settings that a method, a study or a row spells out."""
    values = flat(layer.model_dump(mode="json", exclude_unset=True))
    return {key: x for key, x in values.items() if key in KEYS or key.startswith("options.")}


def _turns_off(key: str, value: Any) -> bool:
    return key.endswith(".enabled") and not value


def _unread_keys(values: dict[str, Any], read: Collection[str]) -> list[str]:
    """Turning something off is always allowed, so that one row can serve several methods."""
    unread = [key for key in KEYS if key in values and key not in read]
    return [key for key in unread if not _turns_off(key, values[key])]


def require_read(layers: list[Settings], read: Collection[str], reader: str) -> None:
    values = {key: value for layer in layers for key, value in stated(layer).items()}
    if unread := _unread_keys(values, read):
        advice = " If it does, add that to its `reads`." if is_code_name(reader) else ""
        raise UserError(
            f"{reader} does not read {', '.join(unread)}, so setting that changes nothing.{advice} "
            f"It reads: {', '.join(key for key in KEYS if key in read)}"
        )


class ShippedValues(BaseModel):
    """What params.yaml has held in any release. Anything else is the user's edit.

    Attributes:
        values: By method and key, those under `methods`.
        scaled: By method, the keys that profiles set.
    """

    values: dict[str, dict[str, list[Any]]]
    scaled: dict[str, list[str]]


@cache
def shipped() -> ShippedValues:
    return ShippedValues.model_validate_json(SHIPPED.read_bytes())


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
        if name in shipped().values:
            meant = value in shipped().values[name].get(key, ())
        else:  # the user's own method, which the user has scaled too
            meant = scaled == name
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
    scaled = params.profiles[params.profile].methods
    for name, keys in inherited.items():
        known, values = shipped().values.get(name, {}), stated(params.methods[name])
        edits = {key: x for key, x in values.items() if x not in known.get(key, ())}
        places = [f"methods.{name}.{key}" for key in _unread_keys(edits, keys)]
        if name in scaled:
            unread = _unread_keys(stated(scaled[name]), {*keys, *shipped().scaled.get(name, ())})
            places += [f"profiles.{params.profile}.methods.{name}.{key}" for key in unread]
        for place in places:
            yield f"{place}: no row with that method reads it, so it changes nothing."


def require_no_lost_edits(
    params: Params, read: dict[str, set[str]], chosen: Collection[str]
) -> None:
    """`read` has the keys that each method's rows read, and `chosen` the methods that will run."""
    lost = [message for method in sorted(chosen) for message in _overridden(params, method)]
    lost += _unread(params, read)
    if lost:
        raise UserError("\n".join(f"params.yaml: {message}" for message in dict.fromkeys(lost)))
