"""Files of detector regions: tab-separated, one image a line, with base64 float32 arrays.

| Format | Columns |
|---|---|
| Bottom-up | image_id, image_w, image_h, num_boxes, boxes, features |
| LXMERT | img_id, img_h, img_w, four on objects and attributes, num_boxes, boxes, features |
"""

import base64
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

from pipeline.datasets.download.archives import opened
from pipeline.errors import UserError

if TYPE_CHECKING:
    import numpy as np

COLUMNS = (6, 10)
MAX_LINE_BYTES = 16 * 2**20


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if _is_table(name)]


def _is_table(name: str) -> bool:
    """Recognise a TSV file's name. Some bottom-up files come in parts, named like `train.tsv.0`."""
    return bool(re.search(r"\.tsv(\.\d+)?$", name, re.IGNORECASE)) and "__MACOSX" not in name


def region_files(path: Path) -> list[Path]:
    """Return `path` itself or, for a folder, its TSV files and the ZIP archives that hold some."""
    if not path.is_dir():
        return [path] if path.exists() else []
    archives = []
    for file in sorted(path.rglob("*.zip")):
        with opened(file) as archive:
            if _members(archive):
                archives.append(file)
    return sorted(file for file in path.rglob("*") if _is_table(str(file))) + archives


def image_number(name: str) -> int | None:
    """Return the last number in a name, such as 100 for `imgs/xmlab100/source.jpg`."""
    numbers = re.findall(r"\d+", name.removesuffix(PurePosixPath(name).suffix))
    return int(numbers[-1]) if numbers else None


def _tables(files: Sequence[Path]) -> Iterator[tuple[str, IO[bytes]]]:
    for path in files:
        if path.suffix != ".zip":
            with path.open("rb") as file:
                yield str(path), file
            continue
        with opened(path) as archive:
            for member in _members(archive):
                with archive.open(member) as packed:
                    yield f"{path}: {member}", packed


def _lines(files: Sequence[Path]) -> Iterator[tuple[str, list[bytes]]]:
    """Yield each line's location and its fields. Blank lines and headers are skipped."""
    try:
        for name, file in _tables(files):
            number = 0
            while line := file.readline(MAX_LINE_BYTES):
                number += 1
                where = f"{name}, line {number}"
                fields = line.rstrip().split(b"\t")
                if len(line) >= MAX_LINE_BYTES:
                    raise UserError(f"{where} is over {MAX_LINE_BYTES // 2**20} MiB long")
                if fields[-1].lower() in (b"", b"features"):
                    continue
                if len(fields) not in COLUMNS:
                    raise UserError(f"{where} has {len(fields)} tab-separated columns, not 6 or 10")
                yield where, fields
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"an archive of region features is damaged ({error})") from None


def _features(where: str, fields: list[bytes]) -> "np.ndarray":
    import numpy as np  # an unchanged `plan` only lists the files

    try:  # Python 3 ports of the extractors write b'...'
        data = base64.b64decode(fields[-1].removeprefix(b"b'").removesuffix(b"'"), validate=True)
        features = np.frombuffer(data, "<f4").reshape(int(fields[-3]), -1)
    except ValueError:
        raise UserError(f"{where} is cut short or damaged") from None
    if not (np.abs(features) <= np.finfo(np.float16).max).all():
        raise UserError(f"{where} has a value that is not finite, or too large for float16")
    return features


def read_regions(
    files: Sequence[Path], images: Sequence[str]
) -> Iterator[tuple[int, "np.ndarray"]]:
    """Yield each image's index in `images` and its (regions, channels) features, in file order."""
    wanted = {image_number(name): index for index, name in enumerate(images)}
    if None in wanted or len(wanted) < len(images):
        raise UserError(
            "region files name images by number, and these images have no distinct numbers"
        )
    shape = None
    for where, fields in _lines(files):
        index = wanted.pop(image_number(fields[0].decode(errors="replace")), None)
        if index is not None:
            features = _features(where, fields)
            shape = shape or features.shape
            if features.shape != shape:
                raise UserError(f"{where} has {features.shape} features, and earlier lines {shape}")
            yield index, features
        if not wanted:
            return
    raise UserError(
        f"the region files lack {len(wanted):,} of {len(images):,} images, "
        f"such as {images[min(wanted.values())]}"
    )
