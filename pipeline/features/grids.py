"""Storing every grid that one pass through an encoder serves."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from pipeline.config.refs import GridRef
from pipeline.console import progress_bar
from pipeline.features.arrays import row_writer
from pipeline.features.augment import Alteration, copy_name
from pipeline.features.encoder import Encoder
from pipeline.project import Project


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
    encoder: Encoder, source: Path, images: Sequence[str], project: Project, grids: list[GridRef]
) -> None:
    """`grids` differ only in their side."""
    copies = range(encoder.settings.augment.copies + 1)
    names = [copy_name(image, copy) for copy in copies for image in images]
    sides = [grid.features.grid for grid in grids]
    with ExitStack() as files, progress_bar() as bar:
        writers = [
            files.enter_context(row_writer(grid.folder(project), grid.key, names, grid.made_from))
            for grid in grids
        ]
        task = bar.add_task(source.name, total=len(names))
        for start, batch in _pictures(encoder, source, images):
            for write, cells in zip(writers, encoder.grids(batch, sides), strict=True):
                for place, features in enumerate(cells, start):
                    write(place, features)
            bar.advance(task, len(batch))
