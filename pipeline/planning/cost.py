"""The time that a run needs on one core, to within a factor of two.

Times are seconds on the reference machine, an AMD EPYC of family 25, which does `RATE` operations a
second in a large matrix product. The other rates were fitted to the committed records' CPU time.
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
    image_values,
    memory_bytes,
    samples_of,
    tuned_blocks,
)

RATE = 100e9
REPEATS = 0.8  # of the counted arithmetic is done, since questions share their first words
# Seconds for each of these.
WRITTEN_VALUE, OPERATION, UPDATED_PARAMETER, IMAGE_VALUE = 5.5e-11, 2.6e-5, 6e-9, 8e-9
START, SCORING, SCORED_ROW = 0.7, 0.03, 5e-5
PASSES = 3  # a backward pass costs two forward ones
TUNING_OVERHEAD = 2  # a fine-tuned block's time, over that of its matrix products
# Operations a pixel of each library's usual model: ResNet18, DINOv2-small and ViT-Base.
ENCODERS = {"timm": 96e3, "transformers": 400e3, "open_clip": 1000e3}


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
    source = dataset_of(table).sources[0]
    train, validation, test, images = source_rows(source, table.own, synthetic)
    if table.changed_priors:
        train, test = (train + test) * 2 / 3, (train + test) / 3
    share = 0.2 if table.dataset.startswith("slake-vqla") else 1
    return Rows(share * train, share * validation, share * test, images)


def encoding_seconds(features: Features) -> float:
    """For one image."""
    if features.regions or features.encoder == PIXELS:
        return 0
    return sum(ENCODERS[x.library] for x in features.towers) * math.prod(features.size) / RATE


def size_of(run: Run, sizes: Sizes) -> Size:
    """With a usual number of answers for its kind of dataset, which need not be here."""
    answers = 3000 if run.settings.answers.soft else 300
    if run.synthetic or dataset_of(run.data[0].table).boxes:
        answers = 20
    return sizes.of(run.settings, answers, run.synthetic)


def _seconds(work: Work, batches: float = 1) -> float:
    """`batches` scales the arithmetic, and not the number of operations."""
    arithmetic = REPEATS * work.flops / RATE + work.values * WRITTEN_VALUE
    return batches * arithmetic + work.operations * OPERATION


def step_seconds(run: Run, size: Size) -> float:
    batches = run.settings.train.batch_size / samples_of(run.settings)
    return _seconds(size.step, batches) + size.parameters * UPDATED_PARAMETER


def scoring_seconds(run: Run, size: Size, rows: float) -> float:
    return SCORING + rows * (SCORED_ROW + _seconds(size.forward) / samples_of(run.settings))


def training_seconds(run: Run, size: Size, synthetic: Synthetic | None) -> float:
    settings, tables = run.settings, [table_rows(data.table, synthetic) for data in run.data]
    trained = tables[0].train * (1 + settings.answers.mismatched / 3)
    scored = tables[0].validation + sum(table.test for table in tables)
    steps = trained / settings.train.batch_size
    encoded = PASSES * trained / settings.train.together + tables[0].images_of(scored)
    tuned_share = tuned_blocks(settings.features) / BLOCKS
    tuning = TUNING_OVERHEAD * encoded * tuned_share * encoding_seconds(settings.features)
    reading = (trained + scored) * image_values(settings.features, run.synthetic) * IMAGE_VALUE
    epoch = steps * step_seconds(run, size) + scoring_seconds(run, size, scored) + tuning + reading
    return settings.train.epochs * epoch


def estimate(run: Run, sizes: Sizes, synthetic: Synthetic | None) -> None:
    """Set the `minutes` and the `memory` of the run and of its members."""
    for each in with_members([run]):
        seconds = START
        if each.settings.trained:
            size = size_of(each, sizes)
            seconds += training_seconds(each, size, synthetic)
            each.memory = memory_bytes(each.settings, size)
        else:
            each.memory = max((member.memory for member in each.members), default=0)
        each.minutes = round(seconds / 60, 2)
