"""Writing and moving files while some are still the first release's, which noted no digests."""

import os
from pathlib import Path

from pipeline.migrations.recognising import is_first_releases
from pipeline.store import ownership
from pipeline.store.digests import sha256
from pipeline.store.documents import Document


def adopt(path: Path) -> None:
    """Note the digest of a file that the first release wrote."""
    if not ownership.is_ours(path) and is_first_releases(path):
        with ownership.noting(path, sha256(path)):
            pass


def discard(path: Path) -> None:
    """Delete a file of either release."""
    if not ownership.remove(path) and is_first_releases(path):
        path.unlink()


def replace_text(path: Path, text: str) -> None:
    """Atomically, whoever wrote the file."""
    path.parent.mkdir(exist_ok=True)
    scratch = ownership.scratch_path(path)
    with scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(path)


def carry(document: Document, old: Path, new: Path) -> None:
    """`document` was read from `old`, which goes only once `new` is whole."""
    if is_first_releases(new):
        replace_text(new, document.text())
    else:
        document.write(new)
    if old != new:
        discard(old)


def move(old: Path, new: Path) -> None:
    """Move a file as it is, unless it is the user's or its place is taken."""
    adopt(old)
    if not new.exists():
        ownership.move(old, new)
