"""Shortening a params.yaml that spells out every recipe, to the user's changes."""

import copy
import io
import re
from functools import reduce
from typing import Any

from pipeline.config.base import flat, nested
from pipeline.config.layers import last_stated, merged, method_sources
from pipeline.config.loading import SECTIONS, checked_params, recipes, spelled_out
from pipeline.config.params import FORMAT, Params

Values = dict[str, Any]
_ONCE_BY_NAME = ("paper", "published")
"""A study had these by its name, so no earlier params.yaml states them."""
_SAME = object()


class _Deleted(Exception):
    """The user's entry lacks something that the packaged one has."""


def _changes(stated: Any, packaged: Any) -> Any:
    """What must be merged over `packaged` to give `stated`, or `_SAME`."""
    stated, packaged = spelled_out(stated, packaged), spelled_out(packaged, stated)
    if not (isinstance(stated, dict) and isinstance(packaged, dict)):
        return _SAME if stated == packaged else stated
    if packaged.keys() - stated.keys():
        raise _Deleted
    changes = {
        key: _changes(x, packaged[key]) if key in packaged else x for key, x in stated.items()
    }
    return {key: x for key, x in changes.items() if x is not _SAME} or _SAME


def _whole(stated: Values | None, packaged: Values) -> Values:
    by_name = {key: packaged[key] for key in _ONCE_BY_NAME if key in packaged}
    return {"inherit": False, **(stated or {}), **copy.deepcopy(by_name)}


def _short_section(section: str, entries: Values) -> Values:
    short = {}
    for name, stated in entries.items():
        if (packaged := recipes()[section].get(name)) is None:
            short[name] = stated
            continue
        try:
            changes = _changes(
                stated, {x: y for x, y in packaged.items() if x not in _ONCE_BY_NAME}
            )
        except _Deleted:
            changes = _whole(stated, packaged)
        if changes is not _SAME or section == "studies":  # a study must stay listed
            short[name] = {} if changes is _SAME else changes
    return short


def _restate_scaling(short: Values) -> None:
    """In format 1 a profile wins over the user's methods. The user's profile now says so."""
    params = checked_params(short)
    for profile in params.profiles:
        in_profile = params.model_copy(update={"profile": profile})
        for method in params.methods:
            sources = method_sources(in_profile, method)
            values = flat(reduce(merged, (source.values for source in sources), {}))
            scaling = last_stated([source for source in sources if source.path[0] == "profiles"])
            for key, (path, value) in scaling.items():
                if values[key] != value:
                    entry = {"methods": {path[-1]: nested({key: value})}}
                    short["profiles"] = merged(short["profiles"], {profile: entry})


def _with_key(text: str, key: str, value: Any) -> str:
    """The text with a top-level key set. Comments at the start of a line stay."""
    from ruamel.yaml import YAML

    yaml, dumped = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style, yaml.width = None if isinstance(value, dict | list) else False, 100
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump({key: value}, dumped)
    block = re.search(rf"(?m)^{key}:.*\n(?:  .*\n)*", text)
    if block is None:
        return f"{text}\n{dumped.getvalue()}"
    return text[: block.start()] + dumped.getvalue() + text[block.end() :]


def shortened(old: Values, template: str) -> str:
    """A params.yaml that plans the same runs as `old`, in the layout of the shipped `template`."""
    from ruamel.yaml import YAML

    short: Values = old | {"format": FORMAT}
    short |= {section: _short_section(section, old.get(section) or {}) for section in SECTIONS}
    if short.get("reuse") == "current":
        short["reuse"] = True
    if (short.get("execution") or {}).get("runs_per_gpu") == 1:  # as it was shipped
        short["execution"] = short["execution"] | {"runs_per_gpu": None}
    _restate_scaling(short)
    template_values = YAML(typ="safe").load(template)
    params, shipped = checked_params(short), checked_params(template_values)
    short["execution"] = params.execution.changed()
    text = template
    for key in Params.model_fields:
        differs = getattr(params, key) != getattr(shipped, key)
        if key in SECTIONS:
            differs = short[key] != template_values.get(key, {})
        if differs:
            text = _with_key(text, key, short.get(key, params.model_dump(include={key})[key]))
    return text
