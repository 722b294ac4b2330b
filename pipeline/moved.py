"""Keeps released import paths working, by the table in moved.json.

An old module that moved whole is the new module itself. One that was split, or that lost or renamed
some names, finds each of them when it is first asked for.
"""

import json
import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


@cache
def moved() -> dict[str, dict[str, str]]:
    """By old module, where its names are now. `*` is the module that has all the others."""
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


def _find(module: str, name: str) -> Any:
    places = moved()[module]
    if name in places:
        return resolve_name(places[name])
    if name == "__all__":
        rest = vars(import_module(places.get("*", module)))
        return [x for x in {*places, *rest} if not x.startswith(("_", "*"))]
    if "*" in places and not name.startswith("__"):
        return getattr(import_module(places["*"]), name)
    raise AttributeError(f"module '{module}' has no attribute '{name}'")


class _Loader(Loader):
    def __init__(self, real: ModuleSpec | None) -> None:
        self.real = real

    def exec_module(self, module: ModuleType) -> None:
        places = moved()[module.__name__]
        if self.real and self.real.loader:
            module.__spec__, module.__loader__ = self.real, self.real.loader
            module.__file__ = self.real.origin
            self.real.loader.exec_module(module)
        elif list(places) == ["*"]:
            sys.modules[module.__name__] = import_module(places["*"])
            return
        vars(module)["__getattr__"] = partial(_find, module.__name__)


class Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("pipeline.") or name not in moved():
            return None
        real, spec = PathFinder.find_spec(name, path), ModuleSpec(name, None)
        spec.loader, spec.origin = _Loader(real), real.origin if real else None
        if real:
            spec.submodule_search_locations = real.submodule_search_locations
        elif any(old.startswith(f"{name}.") for old in moved()):
            spec.submodule_search_locations = []
        return spec
