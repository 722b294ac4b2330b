"""Images that come inside a ZIP archive or a table, as files in a folder."""

import base64
import binascii
import hashlib
import re
from pathlib import Path

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.download.archives import opened, unpack
from pipeline.store.digests import digest
from pipeline.store.documents import Document
from pipeline.store.files import atomic, write_text

_IMAGES = r"(?i:.+\.(?:png|jpe?g|tiff?|dcm|dicom|ima|\d+)|(?:.*/)?[^./]+)"
_ENCODED = re.compile(r"data:image/\w+;base64,|(?=iVBORw0KGgo|/9j/)")  # a PNG or a JPEG


def hide_from_git(folder: Path) -> None:
    """The folder ignores itself, wherever it lies."""
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n", listed=False)


def embedded_name(content: bytes, folder: Path | None) -> str:
    """An image is named by its content. It is written to `folder`, if there is one."""
    suffix = ".jpg" if content.startswith(b"\xff\xd8") else ".png"
    name = hashlib.sha256(content).hexdigest()[:20] + suffix
    if folder and not (folder / name).exists():
        hide_from_git(folder)
        with atomic(folder / name, listed=False) as scratch:
            scratch.write_bytes(content)
    return name


def is_embedded(name: str) -> bool:
    """Whether `embedded_name` gave it."""
    return bool(re.fullmatch(r"[0-9a-f]{20}\.(png|jpg)", name))


def encoded_image_name(cell: str, folder: Path | None) -> str | None:
    """The same for a cell that holds an image in base64; None for any other cell."""
    if (start := _ENCODED.match(cell)) is None:
        return None
    try:
        return embedded_name(base64.b64decode(cell[start.end() :]), folder)
    except (binascii.Error, ValueError):
        return None


def embedded_folder(dataset: UserDataset) -> Path:
    return Path(dataset.unpacked, "embedded")


def image_root(dataset: UserDataset) -> Path:
    """The folder that has the dataset's images. An archive is unpacked once."""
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
