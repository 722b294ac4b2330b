"""Corrupted test images, encoded once for all runs and kept in the store.

One job covers one corruption of one source. An image's severities always form a separate
batch, so no result depends on the order of the images or on the number of workers.
"""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from pipeline.config.common import PIXELS, Augment, Features
from pipeline.config.params import Execution
from pipeline.config.refs import GridRef
from pipeline.config.registry import revisions_of
from pipeline.config.studies import Corruptions
from pipeline.console import progress_bar, say
from pipeline.errors import UserError
from pipeline.features.arrays import is_whole, write_rows
from pipeline.features.corruptions import BLANK, corrupted
from pipeline.runs.capacity import MOST_CORRUPTING, worker_slots
from pipeline.store.digests import digest
from pipeline.workflow.executors import end_with_parent, process_context

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class GridImages:
    """One grid's test images."""

    grid: GridRef
    images: tuple[str, ...]

    def key(self, corruption: str, trial: Corruptions) -> str:
        """Name the features by all their inputs, so that a stale file is never opened."""
        inputs = [
            self.images,
            self.grid.made_from,
            revisions_of(["robustness"]),
            severities(corruption, trial),
        ]
        return f"{self.grid.key}-{digest(inputs)}-{corruption}"


def severities(corruption: str, trial: Corruptions) -> list[int]:
    return [0] if corruption == BLANK else trial.severities


@cache
def _encoder(features: Features, device: "torch.device") -> Any:
    from pipeline.features.encoder import open_encoder

    return open_encoder(features, device)


def _features(batch: np.ndarray, grids: list[GridRef], device: "torch.device") -> list[np.ndarray]:
    """Return (severities, cells, channels) for each grid. Grids with one encoder share its pass."""
    passes = [x.features.unpooled.model_copy(update={"augment": Augment()}) for x in grids]
    by_grid: dict[int, np.ndarray] = {}
    for features in dict.fromkeys(passes):
        sizes = {
            index: grids[index].features.grid for index, x in enumerate(passes) if x == features
        }
        if features.encoder == PIXELS:
            grey = np.array([Image.fromarray(x).convert("L") for x in batch]) / 255
            by_grid |= dict.fromkeys(sizes, grey)
        else:
            encoded = _encoder(features, device).grids(batch, [*sizes.values()])
            by_grid |= dict(zip(sizes, encoded, strict=True))
    return [by_grid[index] for index in range(len(grids))]


def _job(
    wanted: list[GridImages],
    source: Path,
    corruption: str,
    trial: Corruptions,
    folder: Path,
    execution: Execution,
) -> None:
    from pipeline.features.encoder import resized
    from pipeline.training.machine import use_device

    device = use_device(execution, threads=1)
    encoded: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for image in sorted({image for x in wanted for image in x.images}):
        settings = wanted[0].grid.features
        pixels = resized(source / image, settings)
        batch = [corrupted(pixels, image, corruption, x) for x in severities(corruption, trial)]
        needed_by = [index for index, x in enumerate(wanted) if image in x.images]
        grids = [wanted[index].grid for index in needed_by]
        for index, features in zip(
            needed_by, _features(np.stack(batch), grids, device), strict=True
        ):
            encoded[index][image] = features.astype(np.float16)
    for index, x in enumerate(wanted):
        rows = enumerate(encoded[index][image] for image in x.images)
        write_rows(folder, x.key(corruption, trial), x.images, rows)


def missing_corruptions(
    wanted: Iterable[GridImages], trial: Corruptions, folder: Path
) -> dict[tuple[object, str], list[GridImages]]:
    """Return the features that `folder` lacks, by the images' size and window and by corruption."""
    jobs: dict[tuple[object, str], list[GridImages]] = defaultdict(list)
    for x in wanted:
        for corruption in (*trial.corruptions, BLANK):
            if not is_whole(folder, x.key(corruption, trial)):
                features = x.grid.features
                jobs[(features.size, features.window, features.levels), corruption].append(x)
    return jobs


def encode_corrupted(
    wanted: Iterable[GridImages],
    source: Path,
    trial: Corruptions,
    folder: Path,
    execution: Execution,
    only: str | None = None,
) -> None:
    """Encode the images in `source` under each missing corruption, or `only` under one."""
    missing = missing_corruptions(wanted, trial, folder)
    jobs = {key: group for key, group in missing.items() if only in (None, key[1])}
    if not jobs:
        return
    images = {image for group in jobs.values() for x in group for image in x.images}
    say(f"Corrupting and encoding {len(images):,} test images in {source}")
    single_threaded = execution.model_copy(update={"threads": 1})
    workers = min(len(worker_slots(single_threaded, 0)), MOST_CORRUPTING)
    pool = ProcessPoolExecutor(workers, process_context(), end_with_parent)
    try:
        futures = [
            pool.submit(_job, group, source, corruption, trial, folder, execution)
            for (_, corruption), group in jobs.items()
        ]
        with progress_bar() as bar:
            for future in bar.track(as_completed(futures), len(futures), description="corruptions"):
                future.result()
    except BrokenExecutor:
        raise UserError(
            "a worker was killed, perhaps for lack of memory: lower execution.workers"
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
