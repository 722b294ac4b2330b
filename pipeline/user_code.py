"""Classes and functions that params.yaml names as `package.module:name`."""

import inspect
import re
import sys
import traceback
from collections.abc import Mapping
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from pipeline.errors import UserError

_BASES = {
    "network": "pipeline.contracts.network:Network",
    "loss": "pipeline.contracts.term:Term",
    "update rule": "pipeline.contracts.update:Update",
}
CLASS_KINDS = tuple(_BASES)
_PIPELINE_ARGUMENTS = {"network": 2, "loss": 2, "update rule": 4}
"""How many arguments the pipeline gives each kind. The rest are the class's options."""


def is_code_name(name: str) -> bool:
    return re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name) is not None


def add_folder(root: Path) -> None:
    """Let the modules beside params.yaml be imported, though never in place of installed ones."""
    if (folder := str(root.resolve())) not in sys.path:
        sys.path.append(folder)


def describe(error: BaseException, name: str) -> str:
    """Return the error in one line, with the last line of `name`'s package that it went through."""
    package = re.split("[.:]", name)[0]
    locations = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return " ".join(f"{type(error).__name__}: {error}".split()) + "".join(locations[-1:])


def load(name: str, kind: str) -> Any:
    """Import `name`, and check that it is a `kind`: a key of `_BASES`, or else a function."""
    if name.partition(":")[0] not in sys.modules:
        invalidate_caches()
    try:
        imported = resolve_name(name)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise UserError(
            f"the {kind} '{name}' cannot be imported: {describe(error, name)}"
        ) from None
    if kind in _BASES:
        base = resolve_name(_BASES[kind])
        if not (inspect.isclass(imported) and issubclass(imported, base)):
            raise UserError(
                f"'{name}' is no {kind}: it must inherit from pipeline.contracts.{base.__name__}"
            )
    elif inspect.isclass(imported) or not callable(imported):
        raise UserError(f"'{name}' is no {kind}: it must be a function")
    return imported


def own_options(name: str, kind: str) -> dict[str, inspect.Parameter]:
    """Return the constructor's parameters that a user sets under `options`."""
    users_class = load(name, kind)
    try:
        signature = inspect.signature(users_class.__init__, eval_str=True)
    except NameError:  # an annotation that is imported for type checkers alone
        signature = inspect.signature(users_class.__init__)
    named = [x for x in signature.parameters.values() if x.kind != x.VAR_KEYWORD][1:]
    options = [
        x
        for position, x in enumerate(named)
        if position >= _PIPELINE_ARGUMENTS[kind] or x.kind == x.KEYWORD_ONLY
    ]
    return {x.name: x for x in options if x.kind != x.VAR_POSITIONAL}


def checked_options(name: str, kind: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `options` that the class takes, each converted to its annotated type."""
    checked = {}
    for key, parameter in own_options(name, kind).items():
        if key not in options:
            if parameter.default is parameter.empty:
                raise UserError(f"'{name}' needs `options: {{{key}: ...}}`")
            continue
        untyped = parameter.annotation is parameter.empty or isinstance(parameter.annotation, str)
        wanted: Any = Any if untyped else parameter.annotation
        schema = TypeAdapter(tuple[wanted], config=ConfigDict(arbitrary_types_allowed=True))
        try:
            (checked[key],) = schema.validate_python([options[key]])
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise UserError(f"options.{key}: {cause}, not {options[key]!r}") from None
    return checked


def build(name: str, kind: str, options: Mapping[str, Any], *arguments: Any) -> Any:
    return load(name, kind)(*arguments, **checked_options(name, kind, options))
