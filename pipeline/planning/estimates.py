"""The time, memory and disk that runs need. Most times are good to a factor of two.

A run's time is its arithmetic over `RATE`, the speed of a matrix product on one reference core.
`plan` measures this machine's speed, and scales the total by it.
"""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from pipeline.config.base import flat
from pipeline.config.common import PIXELS, Features
from pipeline.config.params import Gpus, Synthetic
from pipeline.config.plan_files import DataPlan, Run, with_members
from pipeline.config.refs import GridRef, TableRef
from pipeline.config.registry import (
    naming_components,
    network_of,
    revisions_of,
    users_classes,
    uses,
)
from pipeline.config.settings import Settings
from pipeline.config.studies import Corruptions
from pipeline.config.user_datasets import PinnedDataset
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.download.sources import SOURCES
from pipeline.runs.capacity import (
    CARD_SHARE,
    MOST_CORRUPTING,
    host_memory,
    usable_cores,
    usable_memory,
    worker_slots,
)
from pipeline.store.digests import digest
from pipeline.store.documents import Document
from pipeline.store.fingerprints import source_hashes
from pipeline.store.project import Project

RATE = 100e9  # operations a second
PASSES = 3  # a backward pass costs two forward ones
STEP_SECONDS, PARAMETER_SECONDS = 0.015, 6e-9  # what a step takes beside its arithmetic
STAGE_SECONDS = 7  # to start one
CORRUPTED_PIXEL_SECONDS = 2.2e-7
ENCODER_FLOPS = {"timm": 96e3, "transformers": 400e3, "open_clip": 1000e3}
"""For each pixel, in each library's usual model: ResNet18, DINOv2-small and ViT-Base."""
ENCODER_BLOCKS = 12
MOST_SPEED = 2  # beyond this, a faster matrix product does little for the rest of a step

H100 = Gpus("H100", 1, 78 * 2**30, float32=45e12, bfloat16=350e12)
LAUNCH_SECONDS, GPU_BYTES_A_SECOND, START_SECONDS = 9e-6, 2.5e12, 6
LAUNCHES = 2.5  # in a step for each operation of the forward pass, as counted for OTAS
SMALL_WORK_GAIN = 30  # of a GPU at encoding and pre-training, which wait for the host
CONTEXT_BYTES = 2**30  # of each process on a card, with its features

GRID_CHANNELS, REGION_CHANNELS, REGIONS = 512, 2048, 36
STATE_BYTES = 16  # for each parameter: the weight, the kept one, and Adam's two moments
ACTIVATION_BYTES = 2  # for each value of a forward pass, since about half are kept, in float32
PROCESS_BYTES = 2**30
TUNED_WEIGHT_BYTES, TUNED_PIXEL_BYTES = 64e6, 160  # for each fine-tuned block of DINOv2-small
_NO_EFFECT_ON_SIZE = (
    *("train.", "cp_split.", "features.", "blind", "trunk.weights", "answers."),
    *("text.encoder", "text.vectors", "text.pieces", "mho.", "gms.", "dlr.", "contrastive."),
)


class Size(BaseModel):
    """A network's parameters and its forward pass: arithmetic and outputs a sample, and kernels."""

    parameters: int
    flops: float
    values: float
    operations: int = 0


class SizeCache(Document):
    networks: dict[str, Size] = Field(default_factory=dict)


def _affects_size(key: str, value: object) -> bool:
    """A real number is a rate or a weight, unless it is called a size or is a user's option."""
    if key.startswith(_NO_EFFECT_ON_SIZE):
        return False
    return not isinstance(value, float) or key.endswith("size") or key.startswith("options.")


@dataclass
class Sizes:
    """Each network is counted once for a project, so that most plans need no PyTorch."""

    networks: dict[str, Size] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Sizes":
        return cls((SizeCache.find(path) or SizeCache()).networks)

    def save(self, path: Path) -> None:
        if self.networks:
            SizeCache(networks=dict(sorted(self.networks.items()))).write(path)

    def has(self, run: Run) -> bool:
        return all(
            self._describe(x)[0] in self.networks for x in run.networks if x.settings.trained
        )

    def of(self, run: Run) -> Size:
        key, answers, channels = self._describe(run)
        if key not in self.networks:
            from pipeline.planning.dry_run import count_size

            self.networks[key] = count_size(run.settings, answers, channels)
        return self.networks[key]

    @staticmethod
    def _describe(run: Run) -> tuple[str, int, int]:
        """Its shape's key, with usual numbers of answers and channels, since data may be absent."""
        settings, features = run.settings, run.settings.features
        answers = 3000 if settings.answers.soft else 300
        if run.synthetic or dataset_of(run.data[0].table).boxes:
            answers = 20
        channels = GRID_CHANNELS * len(features.towers)
        if features.regions and not run.synthetic:
            channels = REGION_CHANNELS
        shape = {key: x for key, x in flat(settings.changed()).items() if _affects_size(key, x)}
        image = features.size if features.encoder == PIXELS else (features.grid, channels)
        code = [source_hashes(name, kind) for name, kind in users_classes(settings).items()]
        code.append(revisions_of(naming_components(settings)[:1]))
        return (
            digest([shape, image, bool(settings.text.encoder), answers, code, *Size.model_fields]),
            answers,
            channels,
        )


class DataSize(NamedTuple):
    """The rows in each split, and the images."""

    train: float
    validation: float
    test: float
    images: float

    def images_of(self, rows: float) -> float:
        return self.images * rows / max(1, self.train + self.validation + self.test)


def source_size(name: str, pinned: PinnedDataset | None, synthetic: Synthetic | None) -> DataSize:
    if pinned:
        images = pinned.images
        rows = pinned.sizes or {"train": 6 * images, "test": 2 * images}
    else:
        rows, images = SOURCES[name].sizes, SOURCES[name].images
    scale = 1.0
    if synthetic and not pinned:
        scans, frames = synthetic.scans, synthetic.frames
        surgical = {"endovis18": 14 * frames, "endovis17": 2 * frames}
        images = (surgical | {"vqa-rad": scans // 2, "vqa-ce": 5 * scans}).get(name, scans)
        scale = images * (4 if name in surgical else 7) / max(1, sum(rows.values()))
    train, validation, test = (scale * rows.get(x, 0) for x in ("train", "validation", "test"))
    return DataSize(train, validation, test, images)


def table_size(table: TableRef, synthetic: Synthetic | None) -> DataSize:
    """A table has about its source's rows, but only a fifth of SLAKE's questions have a box."""
    source = dataset_of(table).sources[0]
    train, validation, test, images = source_size(source, table.user_dataset, synthetic)
    if table.changed_priors:
        train, test = (train + test) * 2 / 3, (train + test) / 3
    share = 0.2 if table.dataset.startswith("slake-vqla") else 1
    return DataSize(share * train, share * validation, share * test, images)


def _tuned_blocks(features: Features) -> int:
    return ENCODER_BLOCKS if features.finetune == "all" else features.finetune


def _encoding_seconds(features: Features) -> float:
    """For one image."""
    if features.regions or features.encoder == PIXELS:
        return 0
    return sum(ENCODER_FLOPS[x.library] for x in features.towers) * math.prod(features.size) / RATE


def _step_seconds(settings: Settings, size: Size) -> float:
    arithmetic = PASSES * settings.train.batch_size * size.flops / RATE
    return STEP_SECONDS + size.parameters * PARAMETER_SECONDS + arithmetic


def training_seconds(run: Run, size: Size, synthetic: Synthetic | None) -> float:
    settings, tables = run.settings, [table_size(data.table, synthetic) for data in run.data]
    trained = tables[0].train * (1 + settings.answers.mismatched / 3)
    scored = tables[0].validation + sum(table.test for table in tables)
    epoch = trained / settings.train.batch_size * _step_seconds(settings, size)
    epoch += scored * size.flops / RATE
    encoded = PASSES * trained / settings.train.together + tables[0].images_of(scored)
    tuned_share = _tuned_blocks(settings.features) / ENCODER_BLOCKS
    epoch += encoded * tuned_share * _encoding_seconds(settings.features)
    return settings.train.epochs * epoch


def gpu_seconds(
    run: Run, size: Size, synthetic: Synthetic | None, gpus: Gpus
) -> tuple[float, float]:
    """A run's time alone on a card, and how much of it the card is busy. The rest is launches."""
    settings, tables = run.settings, [table_size(data.table, synthetic) for data in run.data]
    batch_size, passes = settings.train.batch_size, PASSES + 2 * uses(settings, "update/gms")
    rate = gpus.bfloat16 if network_of(settings).boxes else gpus.float32
    tuned = _tuned_blocks(settings.features) / ENCODER_BLOCKS * _encoding_seconds(settings.features)
    arithmetic = passes * batch_size * (size.flops / rate + tuned * RATE / gpus.bfloat16)
    moved = 2 * STATE_BYTES * size.parameters + passes * 4 * batch_size * size.values
    busy = arithmetic + moved / GPU_BYTES_A_SECOND
    launching = LAUNCH_SECONDS * LAUNCHES * size.operations * passes / PASSES
    steps = settings.train.epochs * tables[0].train / batch_size
    scored = settings.train.epochs * (tables[0].validation + sum(table.test for table in tables))
    scoring = scored * size.flops / gpus.float32
    return START_SECONDS + steps * max(busy, launching) + scoring, steps * busy + scoring


def _set_space(run: Run, size: Size) -> None:
    """On a GPU the host keeps the held-out weights and, while it is saved, one checkpoint."""
    settings, state = run.settings, STATE_BYTES * size.parameters
    batch_size = min(settings.train.batch_size, 10**4)
    pixels = batch_size / settings.train.together * math.prod(settings.features.size)
    batch = ACTIVATION_BYTES * size.values * batch_size
    batch += _tuned_blocks(settings.features) * (TUNED_WEIGHT_BYTES + pixels * TUNED_PIXEL_BYTES)
    spare_copy = state * (size.parameters < 1e8)  # see `fit`
    run.memory = round(PROCESS_BYTES + state + 4 * size.parameters + spare_copy + batch)
    run.gpu_memory = (
        round(CONTEXT_BYTES + state + 2 * size.parameters + batch),
        2 * PROCESS_BYTES + state,
    )
    run.disk = 2 * state


def estimate(run: Run, sizes: Sizes, synthetic: Synthetic | None) -> None:
    """Set the `minutes` and the `memory` of the run, and of the runs that it averages."""
    for each in with_members([run]):
        seconds = 1.0
        if largest := max(each.members, key=lambda member: member.memory, default=None):
            each.memory, each.gpu_memory = largest.memory, largest.gpu_memory
        if each.settings.trained:
            size = sizes.of(each)
            seconds += training_seconds(each, size, synthetic)
            _set_space(each, size)
        each.minutes = round(seconds / 60, 2)


@cache
def machine_speed() -> float:
    """One thread's speed, as a multiple of `RATE`. Other work on the machine barely changes it."""
    import numpy as np
    from threadpoolctl import threadpool_limits

    side, products = 512, 0
    matrix = np.ones((side, side), np.float32)
    with threadpool_limits(1):
        matrix @ matrix
        started = time.thread_time()
        while (spent := time.thread_time() - started) < 0.05:  # some clocks tick every 16 ms
            matrix @ matrix
            products += 1
    return min(2 * products * side**3 / spent / RATE, MOST_SPEED)


def _images(data: DataPlan, source: str) -> float:
    return source_size(source, data.user_datasets.get(source), data.synthetic).images


def grid_bytes(data: DataPlan, grid: GridRef) -> float:
    """The input of a fine-tuned encoder has about as many values as the picture."""
    features = grid.features
    values = GRID_CHANNELS * features.grid**2 * len(features.towers)
    if features.regions:
        values = REGIONS * (GRID_CHANNELS if data.synthetic else REGION_CHANNELS)
    elif features.encoder == PIXELS or features.finetune:
        values = math.prod(features.size) * (3 if features.finetune else 1)
    return 2 * values * (1 + features.augment.copies) * _images(data, grid.source)


@dataclass(frozen=True)
class RemainingWork:
    """What `dvc repro` has left to do.

    Attributes:
        pending: Each study's runs to train, with no run twice.
        to_corrupt: The runs that still need a robustness trial, each with that trial.
        pushed: The runs whose weights DVC keeps too.
        gpus: Those that will train, with `cores` of their host. None for this machine's CPU.
    """

    project: Project
    data: DataPlan
    sizes: Sizes
    pending: list[list[Run]]
    to_corrupt: list[tuple[Run, Corruptions]]
    pushed: Collection[str] = ()
    gpus: Gpus | None = None
    cores: int = field(default_factory=lambda: usable_cores())

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.pending for run in runs]

    @property
    def _rate(self) -> float:
        """Of scoring and encoding, which are in float32."""
        return self.gpus.float32 if self.gpus else RATE

    def _feature_seconds(self) -> float:
        grids = [grid for grid in self.data.grids if not grid.is_made(self.project)]
        return (
            sum(
                _images(self.data, x.source)
                * (1 + x.features.augment.copies)
                * _encoding_seconds(x.features)
                for x in grids
            )
            / self.cores
        )

    def _pretraining_seconds(self) -> float:
        seconds = {}
        for run in self.runs:
            ref = run.data[0].pretraining
            if (
                ref
                and not ref.is_made(self.project)
                and (step := network_of(run.settings).pretraining)
            ):
                steps = step.steps(step.settings.of(run.settings))
                seconds[ref.key] = steps * _step_seconds(run.settings, self.sizes.of(run))
        return sum(seconds.values())

    def study_minutes(self, runs: list[Run]) -> float:
        """The wall time of one study's training."""
        execution = self.data.execution
        if not runs:
            return 0.0
        if self.gpus:
            return (STAGE_SECONDS + self._gpu_seconds(runs, self.gpus)) / 60
        threads = min(execution.threads, self.cores)
        workers = min(len(worker_slots(execution, 0)), self.cores / threads)
        seconds = [60 * run.minutes / threads for run in runs]
        return (STAGE_SECONDS + max(sum(seconds) / workers, *seconds)) / machine_speed() / 60

    def _gpu_seconds(self, runs: list[Run], gpus: Gpus) -> float:
        """Runs on one card launch their kernels side by side, and take turns at computing."""
        execution, alone, shared, busy = self.data.execution, [0.0], 0.0, 0.0
        for run in (run for run in runs if run.settings.trained):
            seconds, on_card = gpu_seconds(run, self.sizes.of(run), self.data.synthetic, gpus)
            fitting = CARD_SHARE * gpus.memory // max(run.gpu_memory[0], 1)
            each = execution.runs_per_gpu or max(1, min(fitting, self.cores // gpus.cards))
            alone.append(seconds)
            shared += seconds / min(each * gpus.cards, execution.workers or math.inf)
            busy += on_card / gpus.cards
        return max(*alone, shared, busy)

    def _robustness_seconds(self) -> float:
        """Workers corrupt and encode the images, and then one process scores each run on them."""
        scoring, corrupting = 0.0, {}
        for run, trial in self.to_corrupt:
            conditions = (
                len(trial.corruptions) * len(trial.severities) + 3
            )  # clean, shuffled, blank
            table, grid = table_size(run.data[0].table, self.data.synthetic), run.data[0].grid
            if grid is None or not table.test:
                continue
            test_images = table.images_of(table.test)
            share = min(1, (trial.images or test_images) / test_images)
            scoring += conditions * (
                STEP_SECONDS + share * table.test * self.sizes.of(run).flops / self._rate
            )
            if not any(self.project.corrupted.glob(f"{grid.key}-*")):
                each = CORRUPTED_PIXEL_SECONDS * math.prod(grid.features.size)
                each += _encoding_seconds(grid.features) * RATE / self._rate
                corrupting[grid.key] = share * test_images * conditions * each
        workers = min(self.data.execution.workers or math.inf, MOST_CORRUPTING, self.cores)
        return scoring + sum(corrupting.values()) / workers

    def minutes(self) -> float:
        """The wall time, without downloads."""
        if not (self.runs or self.to_corrupt):
            return 0.0
        seconds = self._feature_seconds() + self._pretraining_seconds()
        seconds /= SMALL_WORK_GAIN if self.gpus else 1
        seconds += 6 * STAGE_SECONDS + self._robustness_seconds()
        return seconds / machine_speed() / 60 + sum(map(self.study_minutes, self.pending))

    def disk_bytes(self) -> float:
        """What is still to be stored: features, kept weights, DVC's copies, and checkpoints."""
        grids = [grid for grid in self.data.grids if not grid.is_made(self.project)]
        total = sum(grid_bytes(self.data, grid) * (2 - grid.private) for grid in grids)
        trained = [run for run in self.runs if run.settings.trained]
        copies = {run.id: run.keep_weights + 2 * (run.id in self.pushed) for run in trained}
        total += sum(4 * self.sizes.of(run).parameters * copies[run.id] for run in trained)
        execution, largest = self.data.execution, max(trained, key=lambda x: x.disk, default=None)
        at_once = execution.slurm.jobs
        if largest and execution.executor == "local":
            slots = worker_slots(execution, self.gpus.cards if self.gpus else 0)
            at_once = max(1, min(len(slots), usable_memory() // host_memory(largest, self.gpus)))
        return total + sum(sorted((run.disk for run in trained), reverse=True)[:at_once])
