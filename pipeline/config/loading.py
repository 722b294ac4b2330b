"""Reading params.yaml, and merging it over the recipes that ship with the package."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.config.params import FORMAT, Params
from pipeline.config.studies import Paper
from pipeline.errors import UserError

RECIPES = Path(__file__).parents[1] / "recipes"
SECTIONS = ("methods", "profiles", "studies")
MOST_VALUES, MOST_DEPTH = 1_000_000, 32


class NeedsUpgrade(UserError):
    """params.yaml is an earlier release's."""


def read_yaml(path: Path) -> Any:
    """Read it as DVC does: YAML 1.2, in which `1e-4` is a number and `no` is text."""
    from ruamel.yaml import YAML, YAMLError  # a machine that only trains need not have it

    if not path.exists():
        raise UserError(f"There is no {path} here; run this from the project's folder.")
    try:
        with path.open("rb") as file:
            values = YAML(typ="safe", pure=True).load(file)
    except (YAMLError, ValueError, TypeError) as error:  # a date such as 2026-13-45 is a ValueError
        raise UserError(f"{path} is not valid YAML: {error}") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply.") from None
    _check_limits(values, path)
    return values


def _check_limits(values: Any, path: Path) -> None:
    """It counts as it goes, since a few lines of aliases can stand for billions of values."""
    waiting: list[tuple[Any, tuple[Any, ...]]] = [(values, ())]
    count = 0
    while waiting:
        value, keys = waiting.pop()
        if (count := count + 1) > MOST_VALUES or len(keys) > MOST_DEPTH:
            raise UserError(f"{path} has over {MOST_VALUES:,} values, or is nested too deeply.")
        if isinstance(value, int) and abs(value) >= 2**63:
            raise UserError(f"{path}: {'.'.join(map(str, keys))}: this number is too large")
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [(item, (*keys, key)) for key, item in items]


@cache
def recipes() -> dict[str, dict[str, Any]]:
    """The packaged methods, profiles and studies, by section and name. Do not change them."""
    order = read_yaml(RECIPES / "order.yaml")
    return {
        "methods": read_yaml(RECIPES / "methods.yaml"),
        "profiles": read_yaml(RECIPES / "profiles.yaml"),
        "studies": {name: read_yaml(RECIPES / "studies" / f"{name}.yaml") for name in order},
    }


@cache
def papers() -> dict[str, Paper]:
    return {name: Paper(**paper) for name, paper in read_yaml(RECIPES / "papers.yaml").items()}


def spelled_out(value: Any, other: Any) -> Any:
    """`value` as a mapping if `other` is one: `true` is `{enabled: true}`, and nothing is `{}`."""
    if isinstance(other, dict) and isinstance(value, bool):
        return {"enabled": value}
    return {} if isinstance(other, dict) and value is None else value


def _merge(packaged: Any, stated: Any) -> Any:
    """Mappings are merged key by key. Any other value replaces the packaged one."""
    packaged, stated = spelled_out(packaged, stated), spelled_out(stated, packaged)
    if not (isinstance(packaged, dict) and isinstance(stated, dict)):
        return stated
    return packaged | {
        key: _merge(packaged[key], value) if key in packaged else value
        for key, value in stated.items()
    }


def _merge_section(section: str, stated: Any, path: Path) -> dict[str, Any]:
    if not isinstance(stated, dict):
        raise UserError(f"{path}: {section}: give each a line of its own, as in `NAME: {{}}`")
    entries = dict(recipes()[section])
    for name, entry in stated.items():
        inherit = True
        if isinstance(entry, dict):
            entry = dict(entry)
            inherit = entry.pop("inherit", True)
        if not isinstance(inherit, bool):
            raise UserError(f"{path}: {section}.{name}.inherit: it is true or false")
        entries[name] = _merge(entries.get(name, {}) if inherit else {}, entry)
    return entries


def checked_params(values: Any, path: Path = Path("params.yaml")) -> Params:
    """The user's `values`, merged over the recipes and validated."""
    if not isinstance(values, dict):
        raise UserError(f"{path} must be a mapping, such as `medvqa-repro init` writes.")
    if "format" not in values:
        error = NeedsUpgrade if {"profile", "studies"} <= set(values) else UserError
        raise error(
            f"{path} has no line `format: {FORMAT}`, so it is from an earlier release. "
            "Run `medvqa-repro upgrade`."
        )
    if isinstance(values["format"], int) and values["format"] > FORMAT:
        raise UserError(f"{path} is for a newer medvqa-repro; install that to read it.")
    stated = {section: values.get(section) or {} for section in SECTIONS}
    merged = {section: _merge_section(section, stated[section], path) for section in SECTIONS}
    try:
        return Params.model_validate(values | merged).with_stated(stated)
    except ValidationError as error:
        raise UserError(explain(error, str(path))) from None


def load_params(path: Path) -> Params:
    return checked_params(read_yaml(path), path)


def readable_params(path: Path) -> Params | None:
    """For commands that also work outside a project, where params.yaml may be another tool's."""
    try:
        return load_params(path)
    except NeedsUpgrade:
        raise
    except UserError:
        return None


def explain(error: ValidationError, where: str) -> str:
    """One line for each mistake, with the path of its key."""
    lines = []
    for item in error.errors():
        key = ".".join(str(part) for part in item["loc"] if part != "[key]")
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] != "value_error" and not isinstance(item["input"], dict):
            message += f", not {item['input']!r}"
        lines.append(": ".join(filter(None, [where, key, message])))
    return "\n".join(lines)
