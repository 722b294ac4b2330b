"""Hashes of source code that ignore comments, docstrings and layout."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.store.digests import digest, sha256
from pipeline.user_code import load

PACKAGE = Path(__file__).parents[1]


def _plain(node: Any) -> Any:
    """Convert a syntax tree to JSON, which unlike `ast.dump` is the same in all Python versions."""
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


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (node.module or "")
            yield start
            prefix = f"{start}." if node.module else start
            yield from (prefix + alias.name for alias in node.names)  # each may be a module


@cache
def _parse(source: bytes) -> tuple[str, list[str]]:
    tree = ast.parse(source)
    return digest(_plain(tree)), list(_imports(tree))


def _source_file(module: str, folder: Path) -> Path | None:
    stem = folder.joinpath(*module.split("."))
    return next((x for x in (stem / "__init__.py", stem.with_suffix(".py")) if x.is_file()), None)


def source_hashes(name: str, kind: str) -> dict[str, str]:
    """Hash the module of a user's `package.module:name`, and the modules that it imports.

    Imports are followed within its package and, unless that is installed, within its folder.
    """
    entry_module = name.partition(":")[0]
    load(name, kind)
    if not (file := getattr(sys.modules[entry_module], "__file__", None)):
        raise UserError(f"'{name}' has no source file, which its runs would be named by")
    location = Path(file).parent if Path(file).name == "__init__.py" else Path(file)
    folder = location.parents[entry_module.count(".")]
    installed = folder.name in ("site-packages", "dist-packages")
    hashes: dict[str, str] = {}
    waiting = [entry_module]
    while waiting:
        module = waiting.pop()
        package = module.partition(".")[0]
        users = package != "pipeline" and (
            not installed or package == entry_module.partition(".")[0]
        )
        path = _source_file(module, folder) if users or module == entry_module else None
        if path and module not in hashes:
            hashes[module], imported = _parse(path.read_bytes())
            parent = module if path.name == "__init__.py" else module.rpartition(".")[0]
            waiting += [resolve_name(x, parent) for x in imported if parent or x[0] != "."]
    return hashes


@cache
def code_digest(folder: str = "") -> str:
    """Return a digest of every file in the package, or in one of its folders."""
    paths = (PACKAGE / folder).rglob("*.*")
    return digest(sorted(sha256(path) for path in paths if "__pycache__" not in path.parts))
