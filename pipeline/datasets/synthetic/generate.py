"""Generating the demo's sources, and putting them in place."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from pipeline.config.params import Synthetic
from pipeline.datasets.synthetic import radiology, surgery
from pipeline.store.digests import sha256
from pipeline.store.documents import Document
from pipeline.store.files import atomic


def generate(folder: Path, settings: Synthetic) -> None:
    """Write every source under `folder`, in the layout of MEDVQA_DATA."""
    first, second, third, fourth, fifth = np.random.default_rng(settings.seed).spawn(5)
    surgery.write_endovis18(folder / "endovis18", settings.frames, first)
    surgery.write_endovis17(folder / "endovis17", settings.frames, second)
    radiology.write_slake(folder / "slake", settings.scans, third)
    radiology.write_vqa_rad(folder / "vqa-rad", settings.scans // 2, fourth)
    radiology.write_cedo_splits(folder / "cedo-splits", folder / "slake", folder / "vqa-rad")
    radiology.write_vqa_ce(folder / "vqa-ce", settings.scans, fifth)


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
        generated = Path(scratch, folder.name)
        generate(generated, settings)
        files = {x.relative_to(scratch).as_posix(): x for x in generated.rglob("*") if x.is_file()}
        for name, path in files.items():
            if not (root / name).exists():
                with atomic(root / name, listed=False) as copy:
                    copy.write_bytes(path.read_bytes())
        Generated(files={name: sha256(files[name]) for name in sorted(files)}).write(listing)
