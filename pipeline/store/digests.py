"""Digests of values and files, and the one test of whether a stored thing is up to date.

Each table, array of features, record, measurement and figure keeps `made_from`: a digest of each
of its inputs. Whatever fails the test is made again, or shown as missing.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pipeline.errors import UserError


def digest(value: Any) -> str:
    """Return twelve hexadecimal digits that identify a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(files: Iterable[Path], folder: Path) -> str:
    """Return a digest of the files' content, and of their paths inside `folder`."""
    return digest(sorted((path.relative_to(folder).as_posix(), sha256(path)) for path in files))


MadeFrom = dict[str, str]
UNKNOWN = ""
"""The digest of an input that is not on this machine, and has never been pinned."""


def changed_inputs(made_from: Mapping[str, str], inputs: Mapping[str, str]) -> list[str]:
    """Return the names of today's `inputs` that the stored thing was not made from."""
    changed = []
    for name, current in inputs.items():
        stored = made_from.get(name)
        comparable = UNKNOWN not in (stored, current)
        if stored is None or (comparable and stored != current):
            changed.append(name)
    return changed


def is_fresh(made_from: Mapping[str, str], inputs: Mapping[str, str]) -> bool:
    return not changed_inputs(made_from, inputs)


def require_planned(planned: Mapping[str, str], now: Mapping[str, str]) -> None:
    """Refuse to go on with an input that has been edited since `plan` read it."""
    if changed := changed_inputs(planned, now):
        raise UserError(
            f"{changed[0]} has changed since `plan` read it, so nothing was stored; "
            "run `dvc repro` again"
        )
