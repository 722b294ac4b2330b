"""Finding the image that a table's cell names."""

import os
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from pipeline.errors import UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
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
        for path in files_under(folder):
            if path.suffix.lower() in SUFFIXES and not path.name.startswith("._"):
                file = path.relative_to(folder).as_posix()
                parents = plain_name(file).rpartition("/")[0]
                for name in map(plain_name, (path.name, path.stem)):
                    self.within[name, parents].append(file)
                    for ending in _endings(parents):
                        self.below[name, ending].append(file)

    def find(self, cell: str) -> str:
        """The file's path inside the folder. Nothing outside it is ever opened."""
        parents, _, name = plain_name(cell).rpartition("/")
        beside = self.within.get((name, parents), [])
        matches = (
            [file for file in beside if file == cell]
            or beside
            or [file for x in _endings(parents) for file in self.within.get((name, x), [])]
            or self.below.get((name, parents), [])
        )
        if not matches:
            raise UserError(f"there is no PNG, JPEG or TIFF image '{cell}' in {self.folder}")
        if len(matches) > 1:
            raise UserError(f"'{cell}' could be {' or '.join(matches[:3])}")
        if parents and self.claimed.setdefault(matches[0], parents) != parents:
            raise UserError(f"'{cell}' and a path in another folder both lead to {matches[0]}")
        return matches[0]
