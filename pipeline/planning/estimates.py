"""The time, memory and disk that the remaining runs need, to within a factor of two."""

import math
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from pipeline.config.base import flat
from pipeline.config.common import PIXELS, Features
from pipeline.config.params import Synthetic
from pipeline.config.plan_files import DataPlan, Run, with_members
from pipeline.config.refs import TableRef
from pipeline.config.registry import naming_components, network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.config.studies import Corruptions
from pipeline.config.user_datasets import PinnedDataset
from pipeline.console import duration
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.download.sources import SOURCES
from pipeline.planning.naming import revisions_of
from pipeline.runs.capacity import MOST_CORRUPTING, usable_cores, worker_slots
from pipeline.store.digests import digest
from pipeline.store.documents import Document
from pipeline.store.fingerprints import source_hashes
from pipeline.store.project import Project

SHIPPED = Path(__file__).with_name("sizes.json")
MOST_SAMPLES = 64  # a larger batch is counted at this size, and scaled
GRID_CHANNELS, REGION_CHANNELS, REGIONS = 512, 2048, 36
STATE_BYTES = 16  # for each parameter: the weight, the kept one, and Adam's two moments
ACTIVATION_BYTES = 2  # for each value of a forward pass, since about half are kept, in float32
PROCESS_BYTES = 2**30
TUNED_WEIGHT_BYTES, TUNED_PIXEL_BYTES = 64e6, 160  # for each fine-tuned block, as of DINOv2-small
BLOCKS = 12  # of a usual encoder
_SHAPELESS = (
    *("train.", "cp_split.", "features.", "blind", "trunk.weights"),
    *("text.encoder", "text.vectors", "text.pieces", "answers.least_rows", "answers.classes"),
)


class Work(BaseModel):
    """Of one batch: its matrix products' arithmetic, the values written, and the operations."""

    flops: int
    values: int
    operations: int


class Size(BaseModel):
    parameters: int
    step: Work
    forward: Work


class SizeCache(Document):
    sizes: dict[str, Size] = Field(default_factory=dict)


def samples_of(settings: Settings) -> int:
    return min(settings.train.batch_size, MOST_SAMPLES)


def tuned_blocks(features: Features) -> int:
    return BLOCKS if features.finetune == "all" else features.finetune


def image_values(features: Features, synthetic: bool) -> int:
    """Of one image, as they are stored. A fine-tuned encoder's input has about the picture's."""
    if features.regions:
        return REGIONS * (GRID_CHANNELS if synthetic else REGION_CHANNELS)
    if features.encoder == PIXELS or features.finetune:
        return math.prod(features.size) * (3 if features.finetune else 1)
    return GRID_CHANNELS * features.grid**2 * len(features.towers)


def _bears_on_size(key: str, value: object) -> bool:
    """A real number is a rate or a weight, unless it is called a size or is the user's own."""
    if key.startswith(_SHAPELESS):
        return False
    return not isinstance(value, float) or key.endswith("size") or key.startswith("options.")


def _key(settings: Settings, answers: int, channels: int) -> str:
    """Runs that differ only in how they are trained share a count."""
    features = settings.features
    shape = {key: x for key, x in flat(settings.changed()).items() if _bears_on_size(key, x)}
    image = features.size if features.encoder == PIXELS else (features.grid, channels)
    code: list[object] = [revisions_of(naming_components(settings))]
    code += [source_hashes(name, kind) for name, kind in users_classes(settings).items()]
    return digest([shape, image, bool(settings.text.encoder), samples_of(settings), answers, code])


_counted_here: dict[str, Size] = {}  # by this process, for any project


@dataclass
class Sizes:
    """`shipped` comes with the package, and `counted` is what a project needed beyond that."""

    shipped: dict[str, Size] = field(default_factory=dict)
    counted: dict[str, Size] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Sizes":
        return cls(SizeCache.read(SHIPPED).sizes, (SizeCache.find(path) or SizeCache()).sizes)

    def save(self, path: Path) -> None:
        if self.counted:
            SizeCache(sizes=dict(sorted(self.counted.items()))).write(path)

    def of(self, settings: Settings, answers: int, synthetic: bool) -> Size:
        channels = GRID_CHANNELS * len(settings.features.towers)
        if settings.features.regions and not synthetic:
            channels = REGION_CHANNELS
        key = _key(settings, answers, channels)
        size = self.shipped.get(key) or self.counted.get(key)
        if size is None:
            if key not in _counted_here:
                from pipeline.planning.dry_run import count_size

                _counted_here[key] = count_size(settings, answers, channels)
            size = self.counted[key] = _counted_here[key]
        return size


def memory_bytes(settings: Settings, size: Size) -> int:
    """A run's peak on a CPU: its training state and gradients, a checkpoint's copy, and a batch."""
    batch_size = min(settings.train.batch_size, 10**4)
    activations = ACTIVATION_BYTES * size.forward.values * batch_size / samples_of(settings)
    pixels = batch_size / settings.train.together * math.prod(settings.features.size)
    tuned = tuned_blocks(settings.features) * (TUNED_WEIGHT_BYTES + pixels * TUNED_PIXEL_BYTES)
    return round(PROCESS_BYTES + (2 * STATE_BYTES + 4) * size.parameters + activations + tuned)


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
    train, validation, test, images = source_rows(source, table.user_dataset, synthetic)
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


MOST_SPEED = 2  # beyond this a faster matrix product does little for the rest of a step
THREAD_GAIN = 0.8  # n threads are n to this power times as fast as one
# Seconds beside the arithmetic, for each of these.
STUDY, OTHER_STAGES, ENCODER_LOAD = 7, 20, 4
IMAGE_FILE, TEXT_ROW, CORRUPTED_PIXEL = 0.01, 0.005, 2.2e-7


@dataclass(frozen=True)
class Estimate:
    """`runs` counts the chosen ones; `minutes` is for this machine's CPU."""

    profile: str
    runs: int
    to_train: list[str]
    minutes: float
    megabytes: int

    def __str__(self) -> str:
        recorded = self.runs - len(self.to_train)
        counts = f"{self.runs} runs, {recorded} recorded, {len(self.to_train)} to train"
        text = f"Profile {self.profile}: {counts}."
        if self.minutes:
            text += f" That takes about {duration(self.minutes)} on this machine's CPU."
        return f"{text} Features and weights need roughly {self.megabytes:,} MB."


@cache
def machine_speed() -> float:
    """One thread's speed, as a multiple of the reference machine's. Load barely changes it."""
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


@dataclass(frozen=True)
class Remaining:
    """The work that is left, in seconds of the reference machine.

    Attributes:
        pending: Each study's runs to train, with no run twice.
        uncorrupted: The runs that still need the robustness trial.
    """

    project: Project
    data: DataPlan
    sizes: Sizes
    pending: list[list[Run]]
    uncorrupted: list[Run]
    trial: Corruptions

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.pending for run in runs]

    def _images(self, source: str) -> float:
        return source_rows(source, self.data.user_datasets.get(source), self.data.synthetic).images

    def _features(self) -> float:
        seconds, gain = 0.0, usable_cores() ** THREAD_GAIN
        for grid in self.data.grids:
            if not grid.is_made(self.project):
                encoding = encoding_seconds(grid.features) * (1 + grid.features.augment.copies)
                seconds += ENCODER_LOAD + self._images(grid.source) * (IMAGE_FILE + encoding / gain)
        for text in self.data.texts:
            if not text.is_made(self.project):
                rows = table_rows(text.table, self.data.synthetic).total
                seconds += ENCODER_LOAD + rows * TEXT_ROW / gain
        return seconds

    def _pretraining(self) -> float:
        seconds = {}
        for run in self.runs:
            ref = run.data[0].pretraining
            if ref is None or ref.is_made(self.project):
                continue
            if step := network_of(run.settings).pretraining:
                each = step_seconds(run, size_of(run, self.sizes))
                seconds[ref.key] = step.steps(step.settings.of(run.settings)) * each
        return sum(seconds.values())

    def _study(self, runs: list[Run]) -> float:
        execution = self.data.execution
        threads = min(execution.threads, usable_cores())
        workers = min(len(worker_slots(execution, 0)), usable_cores() / threads)
        seconds = [60 * run.minutes / threads**THREAD_GAIN for run in runs]
        return STUDY + max(sum(seconds) / workers, *seconds)

    def _robustness(self) -> float:
        """Workers corrupt and encode the images, and then one process scores each run on them."""
        trial, scoring, corrupting = self.trial, 0.0, {}
        conditions = len(trial.corruptions) * len(trial.severities) + 3  # clean, shuffled and blank
        for run in self.uncorrupted:
            rows, grid = table_rows(run.data[0].table, self.data.synthetic), run.data[0].grid
            if grid is None or not rows.test:
                continue
            every_image = rows.images_of(rows.test)
            images = min(trial.images or every_image, every_image)
            size, questions = size_of(run, self.sizes), rows.test * images / every_image
            scoring += conditions * scoring_seconds(run, size, questions)
            if not any(self.project.corrupted.glob(f"{grid.key}-*")):
                pixels = math.prod(grid.features.size)
                each = CORRUPTED_PIXEL * pixels + encoding_seconds(grid.features)
                corrupting[grid.key] = images * conditions * each
        asked_for = self.data.execution.workers or MOST_CORRUPTING
        workers = min(asked_for, MOST_CORRUPTING, usable_cores())
        return 3 * STUDY + scoring + sum(corrupting.values()) / workers

    def minutes(self) -> float:
        """The wall time of `dvc repro` on this machine's CPU, without downloads."""
        if not (self.runs or self.uncorrupted):
            return 0.0
        seconds = OTHER_STAGES + self._features() + self._pretraining()
        seconds += sum(self._study(runs) for runs in self.pending if runs)
        if self.uncorrupted:
            seconds += self._robustness()
        return seconds / machine_speed() / 60

    def disk_bytes(self) -> float:
        """Features, kept weights, and a checkpoint for each run at a time, with its successor."""
        total, execution = 0.0, self.data.execution
        for grid in self.data.grids:
            values = image_values(grid.features, self.data.synthetic is not None)
            total += 2 * values * (1 + grid.features.augment.copies) * self._images(grid.source)
        trained = [run for run in self.runs if run.settings.trained]
        parameters = {run.id: size_of(run, self.sizes).parameters for run in trained}
        total += sum(4 * parameters[run.id] for run in trained if run.keep_weights)
        at_once = len(worker_slots(execution, 0))
        if execution.executor == "slurm":
            at_once = execution.slurm.jobs
        return total + 2 * STATE_BYTES * sum(sorted(parameters.values(), reverse=True)[:at_once])
