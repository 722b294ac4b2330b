"""Atomic writes, which replace only what the product wrote."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pipeline.store.digests import sha256
from pipeline.store.ownership import noting, require_replaceable, scratch_path


@contextmanager
def atomic(path: Path, listed: bool = True, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without error.

    Args:
        listed: Note its digest in the folder's list. A file that carries its own needs none, and
            neither does one that is never to be replaced.
        durable: Wait for the disk, so that the file is whole after a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_path(path)
    try:
        yield scratch
        content = sha256(scratch)
        unchanged = path.is_file() and sha256(path) == content
        if not unchanged:
            require_replaceable(path)
        if durable and not unchanged:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        with noting(path, content) if listed else nullcontext():
            if not unchanged:
                scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str, listed: bool = True) -> None:
    with atomic(path, listed) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
