"""Writing and moving files while some are still the first release's, which noted no digests."""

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


def carry(document: Document, old: Path, new: Path) -> None:
    """`document` was read from `old`, which goes only once `new` is whole."""
    if is_first_releases(new):
        scratch = ownership.scratch_path(new)
        scratch.write_text(document.text(), encoding="utf-8", newline="\n")
        scratch.replace(new)
    else:
        document.write(new)
    if old != new:
        discard(old)
