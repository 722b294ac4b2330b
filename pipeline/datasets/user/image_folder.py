"""Finding the image that a table's cell names."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from pipeline.datasets.images import VOLUME, is_dicom
from pipeline.errors import UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".dcm", ".dicom", ".ima")
_VOLUMES = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd")
MOST_VISITS = 8


def plain_name(cell: str) -> str:
    """A path without differences of slashes or letter case."""
    return PurePosixPath(
        unicodedata.normalize("NFC", cell).replace("\\", "/").casefold()
    ).as_posix()


def files_under(folder: Path) -> list[Path]:
    """Links are followed, but not back to a folder above, nor to any one folder without end."""
    found, visits = [], Counter[Path]()
    for parent, folders, names in os.walk(folder, followlinks=True):
        found += [Path(parent, name) for name in sorted(names)]
        here = Path(parent)
        above = {x.resolve() for x in (here, *here.parents)} if folders else set()
        targets = {name: (here / name).resolve() for name in sorted(folders)}
        visits.update(targets.values())
        folders[:] = [
            x for x, to in targets.items() if to not in above and visits[to] <= MOST_VISITS
        ]
    return found


def is_image(path: Path) -> bool:
    """DICOM files often have no extension, or end in a number."""
    if path.name.startswith("._") or path.name == "DICOMDIR":
        return False
    bare = not path.suffix or path.suffix[1:].isdigit()
    return path.suffix.lower() in SUFFIXES or (bare and path.is_file() and is_dicom(path))


def _endings(parents: str) -> list[str]:
    """`a/b` gives `a/b`, `b` and the empty one."""
    parts = parents.split("/") if parents else []
    return ["/".join(parts[start:]) for start in range(len(parts) + 1)]


class ImageFolder:
    """A cell may lack the extension or the subfolder, or be a longer path or an address."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder.")
        self.folder = folder
        self.claimed: dict[str, str] = {}
        # By a file's name, and by all of its subfolders or by their last few.
        self.within: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.below: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.numbered: dict[str, list[str]] = defaultdict(list)
        for path in files_under(folder):
            if is_image(path):
                file = path.relative_to(folder).as_posix()
                parents = plain_name(file).rpartition("/")[0]
                if coco := re.fullmatch(r"COCO_\w+_(\d{12})", path.stem):
                    self.numbered[str(int(coco[1]))].append(file)
                for name in {plain_name(x) for x in (path.name, path.stem)}:
                    self.within[name, parents].append(file)
                    for ending in _endings(parents):
                        self.below[name, ending].append(file)
        self.folders = {parents for _, parents in self.below}

    def find(self, cell: str) -> str:
        """The file's path inside the folder. Nothing outside it is ever opened."""
        parents, _, name = plain_name(cell).rpartition("/")
        beside = self.within.get((name, parents), [])
        matches = (
            [file for file in beside if file == cell]
            or beside
            or [file for x in _endings(parents) for file in self.within.get((name, x), [])]
            or self.below.get((name, parents), [])
            or self.numbered.get(cell, [])
        )
        if not matches and (name.endswith(_VOLUMES) or plain_name(cell) in self.folders):
            raise UserError(f"'{cell}' {VOLUME}")
        if not matches:
            raise UserError(f"there is no PNG, JPEG, TIFF or DICOM image '{cell}' in {self.folder}")
        if len(matches) > 1:
            raise UserError(f"'{cell}' could be {' or '.join(matches[:3])}")
        if parents and self.claimed.setdefault(matches[0], parents) != parents:
            raise UserError(f"'{cell}' and a path in another folder both lead to {matches[0]}")
        return matches[0]
