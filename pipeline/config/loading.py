"""Reading params.yaml."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.config.params import Params
from pipeline.errors import UserError

MOST_VALUES, MOST_DEPTH = 1_000_000, 32


def _check_limits(values: Any, path: Path) -> None:
    """Counting as it goes, since a few lines of aliases can stand for billions of values."""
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


def load_params(path: Path) -> Params:
    """Read params.yaml as DVC does: YAML 1.2, in which `1e-4` is a number and `no` is text."""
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
    return checked_params(values, path)


def checked_params(values: Any, path: Path) -> Params:
    _check_limits(values, path)
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        raise UserError(explain(error, str(path))) from None


def readable_params(path: Path) -> Params | None:
    """For commands that also work outside a project, where params.yaml may be another tool's."""
    try:
        return load_params(path)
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
