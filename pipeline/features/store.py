"""Stored features: one float16 .npy array, memory-mapped, beside a JSON index of its images."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from pipeline.config.base import Document
from pipeline.errors import UserError
from pipeline.files import atomic


class Index(Document):
    images: list[str]


def grid_files(folder: Path, key: str) -> tuple[Path, Path]:
    return folder / f"{key}.npy", folder / f"{key}.json"


def write_grid(
    folder: Path, key: str, images: Sequence[str], batches: Iterable[np.ndarray]
) -> None:
    """Stream `batches` to disk, so that memory does not grow with the number of images."""
    array, index = grid_files(folder, key)
    with atomic(array) as scratch, scratch.open("wb") as file:
        for number, batch in enumerate(batches):
            if number == 0:
                shape = (len(images), *batch.shape[1:])
                header = {"descr": "<f2", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(batch.astype("<f2").tobytes())
    Index(images=list(images)).write(index)


def read_grid(folder: Path, key: str) -> tuple[np.ndarray, dict[str, int]]:
    """The (images, cells, channels) array, and each image's row in it."""
    array, index = grid_files(folder, key)
    rows = {image: row for row, image in enumerate(Index.read(index).images)}
    try:
        return np.load(array, mmap_mode="r"), rows
    except ValueError:
        raise UserError(f"{array} is damaged; delete it and run `dvc repro`.") from None
