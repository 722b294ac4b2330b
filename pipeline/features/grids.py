"""Storing every grid that one pass through an encoder serves."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from pipeline.console import progress_bar
from pipeline.features.arrays import row_writer
from pipeline.features.augment import Alteration, copy_name
from pipeline.features.encoder import Encoder
from pipeline.features.weights_hash import weights_hash


def _pictures(
    encoder: Encoder, source: Path, images: Sequence[str]
) -> Iterator[tuple[int, np.ndarray]]:
    """Batches, each with its first place. All images come before their first copies, and so on."""
    start, features = 0, encoder.settings
    for batch in encoder.read_files([source / name for name in images]):
        yield start, batch
        for copy in range(1, features.augment.copies + 1):
            changes = (Alteration.of(x, copy, features) for x in images[start : start + len(batch)])
            altered = [x.picture(pixels) for x, pixels in zip(changes, batch, strict=True)]
            yield copy * len(images) + start, np.stack(altered)
        start += len(batch)


def write_grids(
    encoder: Encoder, source: Path, images: Sequence[str], folder: Path, sides: Mapping[str, int]
) -> None:
    """`sides` has the side of each grid by its key."""
    copies = range(encoder.settings.augment.copies + 1)
    names = [copy_name(image, copy) for copy in copies for image in images]
    weights = weights_hash(*encoder.models)
    with ExitStack() as files, progress_bar() as bar:
        writers = [files.enter_context(row_writer(folder, key, names, weights)) for key in sides]
        task = bar.add_task(source.name, total=len(names))
        for start, batch in _pictures(encoder, source, images):
            for write, grid in zip(writers, encoder.grids(batch, [*sides.values()]), strict=True):
                for place, features in enumerate(grid, start):
                    write(place, features)
            bar.advance(task, len(batch))
