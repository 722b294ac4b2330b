"""Putting generated data in place. Pictures bear no mark, so a list of hashes vouches for them."""

import tempfile
from contextlib import suppress
from pathlib import Path

from pipeline.config.params import Synthetic
from pipeline.datasets.synthetic.generate import generate
from pipeline.store.digests import sha256
from pipeline.store.documents import Document
from pipeline.store.files import atomic


class Generated(Document):
    """The hash of each file, by its path under the folder of all generated data."""

    files: dict[str, str]


def _remove(root: Path, listed: Generated) -> None:
    for name, content in listed.files.items():
        if (path := root / name).is_file() and sha256(path) == content:
            path.unlink()
            with suppress(OSError):  # at the first folder that holds more
                for parent in Path(name).parents[:-1]:
                    (root / parent).rmdir()


def place_generated(folder: Path, settings: Synthetic, listing: Path) -> None:
    """Fill `folder`, in place of what was generated before. `listing` is empty until then."""
    root = folder.parent
    if earlier := Generated.find(listing):
        _remove(root, earlier)
    Generated(files={}).write(listing)
    with tempfile.TemporaryDirectory() as scratch:
        generate(made := Path(scratch, folder.name), settings)
        files = {x.relative_to(scratch).as_posix(): x for x in made.rglob("*") if x.is_file()}
        for name, path in files.items():
            if not (root / name).exists():
                with atomic(root / name, listed=False) as copy:
                    copy.write_bytes(path.read_bytes())
        Generated(files={name: sha256(files[name]) for name in sorted(files)}).write(listing)
