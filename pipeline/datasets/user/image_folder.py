"""Finding the image that a table's cell names."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from pipeline.errors import UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def plain_name(cell: str) -> str:
    """A path without differences of slashes or letter case."""
    return PurePosixPath(
        unicodedata.normalize("NFC", cell).replace("\\", "/").casefold()
    ).as_posix()


class ImageFolder:
    """A cell may lack the extension or the subfolder, or be a longer path or an address."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder.")
        self.folder = folder
        self.files: dict[str, list[str]] = defaultdict(list)
        self.claimed: dict[str, str] = {}
        for parent, _, names in os.walk(folder, followlinks=True):
            for path in (Path(parent, name) for name in sorted(names)):
                if path.suffix.lower() in SUFFIXES and not path.name.startswith("._"):
                    for name in (path.name, path.stem):
                        self.files[plain_name(name)].append(path.relative_to(folder).as_posix())

    def find(self, cell: str) -> str:
        """The file's path inside the folder. Nothing outside it is ever opened."""
        parents, _, name = plain_name(cell).rpartition("/")
        named = {file: plain_name(file).rpartition("/")[0] for file in self.files.get(name, [])}
        matches = (
            [file for file in named if file == cell]
            or [file for file, x in named.items() if x == parents]
            or [file for file, x in named.items() if not x or f"/{parents}".endswith(f"/{x}")]
            or [file for file, x in named.items() if not parents or x.endswith(f"/{parents}")]
        )
        if not matches:
            raise UserError(f"there is no PNG, JPEG or TIFF image '{cell}' in {self.folder}")
        if len(matches) > 1:
            raise UserError(f"'{cell}' could be {' or '.join(matches[:3])}")
        if parents and self.claimed.setdefault(matches[0], parents) != parents:
            raise UserError(f"'{cell}' and a path in another folder both lead to {matches[0]}")
        return matches[0]
