"""A user's images: unpacking them from an archive or a table, and finding the one a cell names."""

import base64
import binascii
import hashlib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

import pandas as pd

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.download.archives import opened, unpack
from pipeline.datasets.images import VOLUME, ImageFacts, image_facts, is_dicom
from pipeline.datasets.user.rows import LIST_SEPARATOR, RowErrors
from pipeline.errors import UserError
from pipeline.store.digests import digest
from pipeline.store.documents import Document
from pipeline.store.files import atomic, write_text

_IMAGES = r"(?i:.+\.(?:png|jpe?g|tiff?|dcm|dicom|ima|\d+)|(?:.*/)?[^./]+)"
_ENCODED = re.compile(r"data:image/\w+;base64,|(?=iVBORw0KGgo|/9j/)")  # a PNG or a JPEG


def hide_from_git(folder: Path) -> None:
    """Give the folder a .gitignore that ignores all of it."""
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n", listed=False)


def embedded_name(content: bytes, folder: Path | None) -> str:
    """Name an embedded image by its content, and write it to `folder` if there is one."""
    suffix = ".jpg" if content.startswith(b"\xff\xd8") else ".png"
    name = hashlib.sha256(content).hexdigest()[:20] + suffix
    if folder and not (folder / name).exists():
        hide_from_git(folder)
        with atomic(folder / name, listed=False) as scratch:
            scratch.write_bytes(content)
    return name


def is_embedded(name: str) -> bool:
    """Return whether the name came from `embedded_name`."""
    return bool(re.fullmatch(r"[0-9a-f]{20}\.(png|jpg)", name))


def encoded_image_name(cell: str, folder: Path | None) -> str | None:
    """Return `embedded_name` for a cell that holds an image in base64, and otherwise None."""
    if (start := _ENCODED.match(cell)) is None:
        return None
    try:
        return embedded_name(base64.b64decode(cell[start.end() :]), folder)
    except (binascii.Error, ValueError):
        return None


def embedded_folder(dataset: UserDataset) -> Path:
    return Path(dataset.unpacked, "embedded")


def image_root(dataset: UserDataset) -> Path:
    """Return the folder with the dataset's images. An archive is unpacked on first use."""
    archive = Path(dataset.images)
    if not dataset.images:
        return embedded_folder(dataset)
    if archive.suffix.lower() != ".zip" or not archive.is_file():
        return archive
    with opened(archive) as zipped:
        content = digest([(x.filename, x.CRC, x.file_size) for x in zipped.infolist()])
    folder = Path(dataset.unpacked, content)
    if not (done := folder / "unpacked.json").exists():
        hide_from_git(folder)
        unpack(archive, _IMAGES, folder)
        Document().write(done)
    return folder


SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".dcm", ".dicom", ".ima")
_VOLUMES = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd")
MAX_VISITS = 8


def normalise_path(cell: str) -> str:
    """Return a path without differences of slashes or letter case."""
    return PurePosixPath(
        unicodedata.normalize("NFC", cell).replace("\\", "/").casefold()
    ).as_posix()


def files_under(folder: Path) -> list[Path]:
    """List a folder's files. Links are followed, but not upwards or over `MAX_VISITS` times."""
    files, visits = [], Counter[Path]()
    for parent, folders, names in os.walk(folder, followlinks=True):
        files += [Path(parent, name) for name in sorted(names)]
        here = Path(parent)
        above = {x.resolve() for x in (here, *here.parents)} if folders else set()
        targets = {name: (here / name).resolve() for name in sorted(folders)}
        visits.update(targets.values())
        folders[:] = [
            x for x, to in targets.items() if to not in above and visits[to] <= MAX_VISITS
        ]
    return files


def is_image(path: Path) -> bool:
    """Return whether a file is an image. DICOM files often have no extension, or a number."""
    if path.name.startswith("._") or path.name == "DICOMDIR":
        return False
    bare = not path.suffix or path.suffix[1:].isdigit()
    return path.suffix.lower() in SUFFIXES or (bare and path.is_file() and is_dicom(path))


def _endings(parents: str) -> list[str]:
    """Return a path's endings: `a/b` gives `a/b`, `b` and the empty string."""
    parts = parents.split("/") if parents else []
    return ["/".join(parts[start:]) for start in range(len(parts) + 1)]


class ImageFolder:
    """Finds the file that a cell names.

    The cell may lack the extension or the subfolder, or be a longer path or a URL.
    """

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder.")
        self.folder = folder
        self.claimed: dict[str, str] = {}
        # Files by name and subfolder: `within` has the whole subfolder, and `below` its endings.
        self.within: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.below: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.numbered: dict[str, list[str]] = defaultdict(list)
        for path in files_under(folder):
            if is_image(path):
                file = path.relative_to(folder).as_posix()
                parents = normalise_path(file).rpartition("/")[0]
                if coco := re.fullmatch(r"COCO_\w+_(\d{12})", path.stem):
                    self.numbered[str(int(coco[1]))].append(file)
                for name in {normalise_path(x) for x in (path.name, path.stem)}:
                    self.within[name, parents].append(file)
                    for ending in _endings(parents):
                        self.below[name, ending].append(file)
        self.folders = {parents for _, parents in self.below}

    def find(self, cell: str) -> str:
        """Return the file's path inside the folder. Nothing outside it is ever opened."""
        parents, _, name = normalise_path(cell).rpartition("/")
        beside = self.within.get((name, parents), [])
        matches = (
            [file for file in beside if file == cell]
            or beside
            or [file for x in _endings(parents) for file in self.within.get((name, x), [])]
            or self.below.get((name, parents), [])
            or self.numbered.get(cell, [])
        )
        if not matches and (name.endswith(_VOLUMES) or normalise_path(cell) in self.folders):
            raise UserError(f"'{cell}' {VOLUME}")
        if not matches:
            raise UserError(f"there is no PNG, JPEG, TIFF or DICOM image '{cell}' in {self.folder}")
        if len(matches) > 1:
            raise UserError(f"'{cell}' could be {' or '.join(matches[:3])}")
        if parents and self.claimed.setdefault(matches[0], parents) != parents:
            raise UserError(f"'{cell}' and a path in another folder both lead to {matches[0]}")
        return matches[0]


def has_embedded_images(rows: pd.DataFrame, dataset: UserDataset) -> bool:
    """Return whether reading the table wrote its images to `embedded_folder`."""
    first = rows["image"].iloc[0].partition(LIST_SEPARATOR)[0]
    return (embedded_folder(dataset) / first).is_file()


def require_one_image(rows: pd.DataFrame, errors: RowErrors) -> None:
    for number, cell in rows["image"].items():
        if LIST_SEPARATOR in cell:
            errors.add(number, "it has several images, and a model here sees only one")


def inspect_images(
    rows: pd.DataFrame, folder: Path, errors: RowErrors
) -> tuple[list[str], dict[str, ImageFacts]]:
    """Return each row's path inside `folder`, and the facts about each image that can be read.

    Every image is decoded, so that a damaged one is reported now and not during training.
    """
    require_one_image(rows, errors)
    files, paths = ImageFolder(folder), dict.fromkeys(rows.index, "")
    facts: dict[str, ImageFacts] = {}
    for number, cell in rows["image"].items():
        if not cell or LIST_SEPARATOR in cell:
            continue
        try:
            path = paths[number] = files.find(cell)
            if path not in facts:
                facts[path] = image_facts(folder / path)
        except UserError as error:
            errors.add(number, str(error))
    return list(paths.values()), facts
