"""Digests of values and of files, always by their content."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """Twelve hexadecimal digits that name a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(files: Iterable[Path], folder: Path) -> str:
    """Of the files' content, and of their paths inside `folder`."""
    return digest(sorted((path.relative_to(folder).as_posix(), sha256(path)) for path in files))
