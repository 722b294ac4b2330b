"""Hashes of source code that ignore comments, docstrings and layout."""

import ast
import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.util import resolve_name
from os import PathLike
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.store.digests import UNKNOWN, digest, sha256
from pipeline.user_code import CLASS_KINDS, load, own_options

PACKAGE = Path(__file__).parents[1]


def _plain(node: Any) -> Any:
    """Convert a syntax tree to JSON, which unlike `ast.dump` is the same in all Python versions."""
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # some versions of Python put empty strings in an f-string
        node = ast.JoinedStr([x for x in node.values if not isinstance(x, ast.Constant) or x.value])
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: x for name, x in fields.items() if x not in (None, [])}]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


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
        elif package == "pipeline":
            hashes |= edited_files(files_behind(_package_files([module])))
    return hashes


def files_read(name: str, kind: str, options: Mapping[str, Any]) -> list[str]:
    """Return the paths that a user's code may read: its `files`, and any text among its options."""
    declared = getattr(load(name, kind), "files", ())
    values = [declared] if isinstance(declared, str | PathLike) else [*declared]
    if kind in CLASS_KINDS:
        values += [options.get(key, x.default) for key, x in own_options(name, kind).items()]
    paths = []
    while values:
        value = values.pop()
        if isinstance(value, str | PathLike):
            paths.append(os.fspath(value))
        elif isinstance(value, list | tuple | dict):
            values += value.values() if isinstance(value, dict) else value
    return sorted(set(paths))


def file_digest(path: str, root: Path = Path()) -> str:
    """Return `UNKNOWN` if there is no such file. An option's text may be no path at all."""
    try:
        file = root / Path(path).expanduser()
        return sha256(file) if file.is_file() else UNKNOWN
    except (OSError, RuntimeError):  # too long for a name, or `~` before an unknown user
        return UNKNOWN


def function_hashes(name: str, kind: str) -> dict[str, str]:
    """Hash a user's metric or reader, with the files that it declares."""
    contents = list(filter(None, map(file_digest, files_read(name, kind, {}))))
    return source_hashes(name, kind) | ({"files": digest(contents)} if contents else {})


# Edits to the package itself

ACCEPTED = Path(__file__).with_name("accepted.json")
"""The source that today's revisions stand for. `make probes` writes it."""
_FOLLOWED = ("methods/", "layers/", "losses/")


@cache
def accepted() -> dict[str, Any]:
    """`files` has each file's digest of bytes and of code; `behind`, each component's files."""
    return json.loads(ACCEPTED.read_bytes())


def _package_files(modules: Iterable[str]) -> set[str]:
    paths = (x.removeprefix("pipeline.").replace(".", "/") + ".py" for x in modules)
    return {path for path in paths if path.startswith(_FOLLOWED) and (PACKAGE / path).is_file()}


def files_behind(files: Iterable[str]) -> list[str]:
    """Return these files, and all that they import under methods/, layers/ and losses/."""
    seen: set[str] = set()
    waiting = [file for file in files if (PACKAGE / file).is_file()]
    while waiting:
        if (file := waiting.pop()) not in seen:
            seen.add(file)
            parent = ".".join(["pipeline", *Path(file).parent.parts])
            imported = _parse((PACKAGE / file).read_bytes())[1]
            waiting += _package_files(resolve_name(name, parent) for name in imported)
    return sorted(seen)


def files_behind_code(code: Any) -> list[str]:
    """Return the files behind a built-in class or function."""
    return files_behind(_package_files([code.__module__]))


def file_hashes(file: str) -> list[str]:
    """Return the digests of a package file's bytes and of its code. Parsing is the slow part."""
    source = (PACKAGE / file).read_bytes() if (PACKAGE / file).is_file() else b""
    of_bytes, known = hashlib.sha256(source).hexdigest()[:12], accepted()["files"].get(file)
    return known if known and known[0] == of_bytes else [of_bytes, _parse(source)[0]]


def edited_files(files: Iterable[str]) -> dict[str, str]:
    """Return the digest of each file whose code is not the accepted one."""
    hashes = {file: file_hashes(file)[1] for file in files}
    return {x: code for x, code in hashes.items() if code not in accepted()["files"].get(x, ())}


@cache
def code_digest(folder: str = "") -> str:
    """Return a digest of every file in the package, or in one of its folders."""
    paths = (PACKAGE / folder).rglob("*.*")
    return digest(sorted(sha256(path) for path in paths if "__pycache__" not in path.parts))
