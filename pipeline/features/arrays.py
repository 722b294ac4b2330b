"""Stored features: one .npy array, memory-mapped, beside a JSON index of its images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from pipeline.config.refs import Ref
from pipeline.errors import UserError
from pipeline.store.digests import MadeFrom
from pipeline.store.documents import Made
from pipeline.store.files import atomic, make_way
from pipeline.store.project import Project


class Index(Made):
    images: list[str]


def grid_files(folder: Path, key: str) -> tuple[Path, Path]:
    return folder / f"{key}.npy", folder / f"{key}.json"


@contextmanager
def row_writer(
    folder: Path,
    key: str,
    images: Sequence[str],
    made_from: MadeFrom | None = None,
    dtype: str = "<f2",
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Yield a function that writes one image's row, in any order, so that memory stays flat."""
    array, index = grid_files(folder, key)
    make_way(index)  # first, so that it is never read with another array
    make_way(array)
    with atomic(array) as scratch, scratch.open("wb") as file:
        start = 0

        def write(row: int, features: np.ndarray) -> None:
            nonlocal start
            if not start:
                shape = (len(images), *features.shape)
                header = {"descr": dtype, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                start = file.tell()
            file.seek(start + np.dtype(dtype).itemsize * features.size * row)
            file.write(features.astype(dtype).tobytes())

        yield write
    Index(images=list(images), made_from=made_from or {}).write(index)


def write_rows(
    folder: Path,
    key: str,
    images: Sequence[str],
    rows: Iterable[tuple[int, np.ndarray]],
    made_from: MadeFrom | None = None,
    dtype: str = "<f2",
) -> None:
    with row_writer(folder, key, images, made_from, dtype) as write:
        for row, features in rows:
            write(row, features)


def write_grid(
    folder: Path,
    key: str,
    images: Sequence[str],
    batches: Iterable[np.ndarray],
    made_from: MadeFrom | None = None,
) -> None:
    """Store `batches` of features, which follow the order of `images`."""
    write_rows(folder, key, images, enumerate(chain.from_iterable(batches)), made_from)


def read_grid(folder: Path, key: str) -> tuple[np.ndarray, dict[str, int]]:
    """Return the (images, cells, channels) array, and each image's row in it."""
    array, index = grid_files(folder, key)
    rows = {image: row for row, image in enumerate(Index.read(index).images)}
    try:
        return np.load(array, mmap_mode="r"), rows
    except ValueError:
        raise UserError(f"{array} is damaged; delete it and run `dvc repro`.") from None


def read_stored(project: Project, ref: Ref) -> tuple[np.ndarray, dict[str, int]]:
    return read_grid(ref.folder(project), ref.key)


@dataclass(frozen=True)
class TextStates:
    """A stored (texts, length, channels) array that is zero at padding, and each text's row."""

    array: np.ndarray
    rows: dict[str, int]

    def tokens(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, length) stand-in token ids: the text's row plus 1, or 0 at padding."""
        rows = [self.rows[text] for text in texts]
        return np.stack([(row + 1) * self.array[row].any(-1) for row in rows]).astype(np.int64)

    def states(self, tokens: np.ndarray) -> np.ndarray:
        """Return the (tokens.size, channels) states that those stand-ins refer to."""
        states = self.array[tokens[:, 0] - 1, : tokens.shape[1]]
        return np.asarray(states, dtype=np.float32).reshape(tokens.size, -1)

    def pooled(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, channels), the mean of each text's states."""
        states = np.asarray(self.array[[self.rows[text] for text in texts]], dtype=np.float32)
        return states.sum(1) / states.any(-1).sum(1, keepdims=True, dtype=np.float32)


def is_whole(folder: Path, key: str) -> bool:
    """Return whether both files are there and complete."""
    try:
        read_grid(folder, key)
    except (UserError, OSError, EOFError):
        return False
    return True
