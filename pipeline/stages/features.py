"""features: encode each source's images once for each set of encoder settings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.config.plan import DataPlan, GridRef, SourceStatus, Status
from pipeline.console import progress_bar, say
from pipeline.datasets.checks import image_names
from pipeline.datasets.sources import SOURCES
from pipeline.errors import UserError
from pipeline.features.store import grid_files, write_grid
from pipeline.files import digest
from pipeline.project import Project


def _encode(project: Project, grid: GridRef, folder: Path, device: str) -> None:
    from pipeline.features.encoder import ImageEncoder
    from pipeline.training.machine import use_device

    encoder = ImageEncoder(grid.features, use_device(device))
    names = image_names(SOURCES[grid.source], folder)
    say(f"Encoding {len(names):,} images of {grid.source} with {grid.features.encoder}")

    def batches() -> Iterator[np.ndarray]:
        with progress_bar() as bar:
            task = bar.add_task(grid.source, total=len(names))
            for batch in encoder.encode_files([folder / name for name in names]):
                bar.advance(task, len(batch))
                yield batch

    write_grid(project.features, grid.key, names, batches())


def run(project: Project) -> None:
    plan, sources = DataPlan.read(project.data_plan), SourceStatus.read(project.sources)
    made = (Status.find(project.features_status) or Status()).ready
    # Grids that this plan does not need stay listed, so that `only` never costs an encoding.
    status = Status(
        ready={
            key: stamp
            for key, stamp in made.items()
            if all(path.exists() for path in grid_files(project.features, key))
        }
    )
    for grid in plan.grids:
        try:
            if grid.source in sources.ready:
                stamp = digest([sources.ready[grid.source], plan.code["encoder"]])
                if status.ready.pop(grid.key, None) != stamp:
                    _encode(project, grid, Path(sources.folders[grid.source]), plan.device)
                status.ready[grid.key] = stamp
            elif grid.key not in status.ready:  # one made earlier still holds
                raise UserError(sources.problems[grid.source])
        except UserError as error:
            status.problems[grid.key] = str(error)
            say(f"No features for {grid.source}: {error}")
        status.write(project.features_status)
    status.write(project.features_status)
