"""The time that a run needs on one core, to within a factor of two.

Times are seconds on the reference machine, which does `RATE` operations a second in a matrix
product. The other rates were fitted to the committed records.
"""

import math
from typing import NamedTuple

from pipeline.config.common import PIXELS, Features
from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.params import Synthetic
from pipeline.config.plan_files import Run, with_members
from pipeline.config.refs import TableRef
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.download.sources import SOURCES
from pipeline.planning.sizes import (
    BLOCKS,
    Size,
    Sizes,
    Work,
    memory_bytes,
    samples_of,
    tuned_blocks,
)

RATE = 80e9
SECONDS_A_VALUE, SECONDS_AN_OPERATION, SECONDS_A_PARAMETER = 4e-10, 1e-5, 2e-9
PASSES = 3  # a backward pass costs two forward ones
# Operations a pixel of each library's usual model: ResNet18, DINOv2-small and ViT-Base.
ENCODERS = {"timm": 96e3, "transformers": 400e3, "open_clip": 1000e3}
SCORING_SECONDS, START_SECONDS = 0.03, 0.7


class Rows(NamedTuple):
    train: float
    validation: float
    test: float
    images: float

    @property
    def total(self) -> float:
        return self.train + self.validation + self.test

    def images_of(self, rows: float) -> float:
        """A dataset that has not been read yet has no rows."""
        return self.images * rows / max(1, self.total)


def source_rows(name: str, own: PinnedDataset | None, synthetic: Synthetic | None) -> Rows:
    if own:
        sizes, images = own.sizes or {"train": 6 * own.images, "test": 2 * own.images}, own.images
    else:
        sizes, images = SOURCES[name].sizes, SOURCES[name].images
    scale = 1.0
    if synthetic and not own:
        scans, frames = synthetic.scans, synthetic.frames
        surgical = {"endovis18": 14 * frames, "endovis17": 2 * frames}
        images = (surgical | {"vqa-rad": scans // 2, "vqa-ce": 5 * scans}).get(name, scans)
        scale = images * (4 if name in surgical else 7) / max(1, sum(sizes.values()))
    train, validation, test = (scale * sizes.get(x, 0) for x in ("train", "validation", "test"))
    return Rows(train, validation, test, images)


def table_rows(table: TableRef, synthetic: Synthetic | None) -> Rows:
    """A table has about its source's rows, but only a fifth of SLAKE's questions have a box."""
    rows = source_rows(dataset_of(table).sources[0], table.own, synthetic)
    share = 0.2 if table.dataset.startswith("slake-vqla") else 1
    return Rows(share * rows.train, share * rows.validation, share * rows.test, rows.images)


def encoding_seconds(features: Features) -> float:
    """For one image."""
    if features.regions or features.encoder == PIXELS:
        return 0
    return sum(ENCODERS[x.library] for x in features.towers) * math.prod(features.size) / RATE


def size_of(run: Run, sizes: Sizes) -> Size:
    dataset = dataset_of(run.data[0].table)
    if dataset.boxes or run.synthetic:
        answers = 20
    else:
        answers = 3000 if run.settings.answers.soft else 300
    return sizes.of(run.settings, answers, run.synthetic)


def _seconds(work: Work, batches: float = 1) -> float:
    """`batches` scales the arithmetic, and not the number of operations."""
    arithmetic = work.flops / RATE + work.values * SECONDS_A_VALUE
    return batches * arithmetic + work.operations * SECONDS_AN_OPERATION


def step_seconds(run: Run, size: Size) -> float:
    batches = run.settings.train.batch_size / samples_of(run.settings)
    return _seconds(size.step, batches) + size.parameters * SECONDS_A_PARAMETER


def scoring_seconds(run: Run, size: Size, rows: float) -> float:
    return SCORING_SECONDS + _seconds(size.forward) * rows / samples_of(run.settings)


def training_seconds(run: Run, size: Size, synthetic: Synthetic | None) -> float:
    settings, tables = run.settings, [table_rows(data.table, synthetic) for data in run.data]
    trained = tables[0].train * (1 + settings.answers.mismatched / 3)
    scored = tables[0].validation + sum(table.test for table in tables)
    steps = trained / settings.train.batch_size
    encoded = PASSES * trained / settings.train.together + tables[0].images_of(scored)
    tuning = (
        encoded * encoding_seconds(settings.features) * tuned_blocks(settings.features) / BLOCKS
    )
    epoch = steps * step_seconds(run, size) + tuning + scoring_seconds(run, size, scored)
    return settings.train.epochs * epoch


def estimate(run: Run, sizes: Sizes, synthetic: Synthetic | None) -> None:
    """Set the `minutes` and the `memory` of the run and of its members."""
    for each in with_members([run]):
        seconds = START_SECONDS
        if each.settings.trained:
            size = size_of(each, sizes)
            seconds += training_seconds(each, size, synthetic)
            each.memory = memory_bytes(each.settings, size)
        else:
            each.memory = max((member.memory for member in each.members), default=0)
        each.minutes = round(seconds / 60, 2)
