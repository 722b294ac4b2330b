"""Atomic writes, which replace or delete only files that medvqa-repro wrote.

The proof is a digest, noted when the file was written. A JSON document carries it in its last line,
so that the proof goes wherever the file does. For any other file, it is in a list in its folder.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path

from pipeline.errors import Unavailable, UserError
from pipeline.store.digests import sha256

LIST = ".medvqa-written"
SCRATCH = ".medvqa.tmp"
_DIGITS = 16
_SEAL = re.compile(rb'"digest": "([0-9a-f]+)"\n\}\n')


def sealed(lines: str) -> str:
    """Close the lines of an open JSON object, each ending in a comma, with their digest."""
    return f'{lines}"digest": "{hashlib.sha256(lines.encode()).hexdigest()[:_DIGITS]}"\n}}\n'


def _with_unix_lines(path: Path) -> bytes:
    """On Windows, git may check a text file out with CRLF."""
    return path.read_bytes().replace(b"\r\n", b"\n")


def _has_seal(path: Path) -> bool:
    content = _with_unix_lines(path)
    start = content.rfind(b'"digest": ')
    seal = _SEAL.fullmatch(content, max(start, 0))
    return bool(seal and hashlib.sha256(content[:start]).hexdigest()[:_DIGITS] == seal[1].decode())


def scratch_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}{SCRATCH}")


def scratch_writer(path: Path) -> int | None:
    """Return the id of the process that wrote a scratch file, or None for any other file.

    A partly written file has no digest, so its name is the only proof.
    """
    match = re.fullmatch(rf"\..+\.(\d{{1,9}}){re.escape(SCRATCH)}", path.name)
    return int(match[1]) if match else None


def _listed(folder: Path) -> set[tuple[str, str]]:
    """Return the folder's listed names and digests. There is one a line, so git can merge them."""
    try:
        lines = (folder / LIST).read_text("utf-8").splitlines()
    except FileNotFoundError:
        return set()
    entries = (re.fullmatch(r'([0-9a-f]+) (".*")', line) for line in lines)
    return {(json.loads(entry[2]), entry[1]) for entry in entries if entry}


@contextmanager
def _editing(folder: Path) -> Iterator[set[tuple[str, str]]]:
    """Lock the folder's list, yield its entries, and write back any change."""
    handle = os.open(folder, os.O_RDONLY)
    scratch = scratch_path(folder / LIST)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        entries = _listed(folder)
        before = set(entries)
        yield entries
        if not entries:
            (folder / LIST).unlink(missing_ok=True)
        elif entries != before:
            lines = (f"{content} {json.dumps(name)}\n" for name, content in sorted(entries))
            scratch.write_text("".join(lines), "utf-8")
            scratch.replace(folder / LIST)
    finally:
        scratch.unlink(missing_ok=True)
        os.close(handle)


@contextmanager
def noting(path: Path, content: str) -> Iterator[None]:
    """List both the old and the new digest of `path` while it gets the SHA-256 `content`."""
    entry = path.name, content[:_DIGITS]
    with _editing(path.parent) as entries:
        entries.add(entry)
    yield
    with _editing(path.parent) as entries:
        entries -= {other for other in entries if other[0] == path.name and other != entry}


def is_ours(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    if scratch_writer(path) is not None:
        return True
    if path.suffix == ".json" and _has_seal(path):
        return True
    digests = {content for name, content in _listed(path.parent) if name == path.name}
    if not digests or sha256(path)[:_DIGITS] in digests:
        return bool(digests)
    return hashlib.sha256(_with_unix_lines(path)).hexdigest()[:_DIGITS] in digests


def require_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not is_ours(path):
        raise UserError(
            f"{path} is in the way: medvqa-repro did not write it, or it has been edited since. "
            "Move or delete it."
        )


def _forget(path: Path) -> None:
    with _editing(path.parent) as entries:
        entries -= {entry for entry in entries if entry[0] == path.name}


def remove(path: Path) -> bool:
    """Delete the file if it is ours, and say whether it was."""
    if not is_ours(path):
        return False
    path.unlink(missing_ok=True)
    _forget(path)
    return True


def make_way(path: Path) -> None:
    """Delete a cached file that is to be replaced, or rename it if it is not as we wrote it."""
    if os.path.lexists(path) and not remove(path):
        names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
        path.rename(next(name for name in names if not name.exists()))


def move(old: Path, new: Path) -> bool:
    """Move the file if it is ours, and say whether it was. One of ours at `new` stays."""
    if not is_ours(old):
        return False
    if is_ours(new):
        return remove(old)
    require_replaceable(new)
    new.parent.mkdir(parents=True, exist_ok=True)
    if old.suffix == ".json" and _has_seal(old):
        old.replace(new)
        return True
    with noting(new, sha256(old)):
        old.replace(new)
    _forget(old)
    return True


@contextmanager
def atomic(path: Path, listed: bool = True, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without error.

    Args:
        listed: Note its digest in the folder's list. A file that contains one needs none, and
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


def free_bytes(path: Path) -> int:
    """Return the free space where `path` is, or will be."""
    return shutil.disk_usage(next(filter(Path.exists, (path, *path.absolute().parents)))).free


def require_room(path: Path, size: float) -> None:
    if size > (free := free_bytes(path)):
        raise Unavailable(
            f"it needs {size / 1e9:,.1f} GB in {path}, and {free / 1e9:,.1f} are free"
        )
