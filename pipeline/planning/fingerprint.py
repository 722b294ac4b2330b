"""Hashes of this package's source code that ignore comments, docstrings and layout."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.files import digest, sha256

PACKAGE = Path(__file__).parents[1]


def _plain(node: Any) -> Any:
    """A syntax tree as JSON. Unlike `ast.dump`, it is the same in every version of Python."""
    if isinstance(node, list):
        return [item for item in map(_plain, node) if item is not None]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
        return None
    if isinstance(node, ast.Constant):
        return None if node.value == "" else ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: x for name, x in fields.items() if x not in (None, [])}]
    return node


def _path(module: str, package: Path) -> Path:
    return package.joinpath(*module.split(".")[1:]).with_suffix(".py")


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def _read(path: Path) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes(), path)
    return digest(_plain(tree)), list(_imports(tree))


def module_hashes(
    modules: Iterable[str], within: Iterable[str], package: Path = PACKAGE
) -> dict[str, str]:
    """The hashes of `modules`, and of all that they import from the sub-packages `within`.

    The `contract` modules are not followed: they only name the fields that networks and losses
    pass on, and a new field must not rename every run.
    """
    prefixes = tuple(f"pipeline.{name}." for name in within)
    hashes: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in hashes:
            hashes[module], imported = _read(_path(module, package))
            waiting += [
                name
                for name in imported
                if name.startswith(prefixes)
                and not name.endswith(".contract")
                and _path(name, package).exists()
            ]
    return hashes


def code_hash(modules: Iterable[str], within: Iterable[str], package: Path = PACKAGE) -> str:
    return digest(module_hashes(modules, within, package))


def folder_hash(*names: str) -> str:
    """A hash of every file of the named sub-packages, which tells DVC when to run a stage again."""
    paths = (path for name in names for path in (PACKAGE / name).rglob("*.*"))
    return digest(sorted(sha256(path) for path in paths if "__pycache__" not in path.parts))
