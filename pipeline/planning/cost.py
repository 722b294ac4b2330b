"""The time that a plan needs on this machine's CPU, to within a factor of two.

It needs neither PyTorch nor the data. Private functions give seconds on one thread of a reference
machine, which does `RATE` multiply-adds a second in a matrix product; `machine_speed` scales them.
"""

import math
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.params import Execution, Synthetic
from pipeline.config.plan_files import DataPlan, Run, Status, TableRef
from pipeline.config.registry import network_of
from pipeline.config.review import Corruptions
from pipeline.config.settings import PIXELS, Features, Settings
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.prepared import dataset_of
from pipeline.measurement.robustness.corrupted_images import MOST_WORKERS
from pipeline.methods.radiology.settings import Mevf
from pipeline.planning.sizes import image_values, parameter_count, part_parameters
from pipeline.project import Project
from pipeline.runs.capacity import usable_cores
from pipeline.runs.local import worker_slots

RATE = 40e9
MOST_SPEED = 2  # beyond this a faster matrix product does little for the rest of a step
THREAD_GAIN = 0.8  # n threads are n to this power times as fast as one
PASSES = 3  # a backward pass costs two forward ones
OPTIMISER = 100  # multiply-adds that take as long as updating one parameter
WORDS = 8  # of a typical question
# Multiply-adds a pixel of each library's usual model: ResNet18, DINOv2-small and ViT-Base.
ENCODERS = {"timm": 48e3, "transformers": 200e3, "open_clip": 500e3}
BLOCKS = 12  # of a usual encoder

# Seconds beside the arithmetic, for each of these.
STEP, SCORING, RUN, STUDY, OTHER_STAGES = 0.006, 0.03, 0.7, 7, 45
ENCODER_LOAD, IMAGE_FILE, TEXT_ROW, CORRUPTED_PIXEL = 4, 0.01, 0.005, 2.2e-7


class _Size(NamedTuple):
    train: float
    validation: float
    test: float
    images: float

    @property
    def rows(self) -> float:
        return self.train + self.validation + self.test

    def images_of(self, rows: float) -> float:
        """A dataset that has not been read yet has no rows."""
        return self.images * rows / max(1, self.rows)


@cache
def machine_speed() -> float:
    """One thread's speed, as a multiple of the reference machine's. Load barely changes it."""
    side, products = 512, 0
    matrix = np.ones((side, side), np.float32)
    with threadpool_limits(1):
        matrix @ matrix
        started = time.thread_time()
        while (spent := time.thread_time() - started) < 0.05:  # some clocks tick every 16 ms
            matrix @ matrix
            products += 1
    return min(products * side**3 / spent / RATE, MOST_SPEED)


def _source_size(name: str, own: PinnedDataset | None, synthetic: Synthetic | None) -> _Size:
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
    return _Size(train, validation, test, images)


def _table_size(table: TableRef, synthetic: Synthetic | None) -> _Size:
    """A table has about its source's rows, but only a fifth of SLAKE's questions have a box."""
    size = _source_size(dataset_of(table).sources[0], table.own, synthetic)
    share = 0.2 if table.dataset.startswith("slake-vqla") else 1
    return _Size(share * size.train, share * size.validation, share * size.test, size.images)


def _multiply_adds(run: Run, answers: float) -> float:
    """Of one sample's forward pass, without MEVF's convolutions."""
    settings, parts = run.settings, network_of(run.settings).parts
    width, fusion, glimpses = settings.width, settings.fusion, settings.glimpses
    cells = settings.features.grid**2
    values = 0 if "mevf" in parts else image_values(settings.features, run.synthetic)
    # Each answer's attention over the other answers and the cells is mostly element-wise work.
    asam, size = settings.asam, settings.asam.size * width
    decoder = asam.enabled * asam.layers * answers * (6 * size**2 + 100 * asam.heads * cells)
    if "locator" in parts:
        maps = 30 + 2 * glimpses + settings.boxes * settings.pointer.locator
        return values * (maps + 2 * glimpses * width / cells) + 6 * WORDS * width**2
    if "tokens" in parts:
        tokens = cells if "pairs" in parts else cells + settings.text.length
        uses = {"trunk": tokens, "bert": tokens, "coattention": cells, "gate": 1}
        blocks = sum(count * uses.get(part, 0) for part, count in part_parameters(settings).items())
        core = cells * fusion.rank * fusion.size**2 * (settings.network == "mutan")
        return values * width + blocks + core + decoder
    projections = {
        "san": glimpses * width,
        "ban": (3 + glimpses) * width,
        "mfb": fusion.rank * fusion.size,
    }
    projected = projections.get(settings.network.removeprefix("mevf_"), width)
    recurrent = 3 * WORDS * (settings.text.embedding + width) * width
    return projected * (values + WORDS * width) + recurrent + 2 * width * answers + decoder


def _convolutions(features: Features, mevf: Mevf) -> float:
    """One image's forward pass through MEVF's auto-encoder."""
    return 10 * math.prod(features.size) * mevf.channels * (mevf.channels + 16) / RATE


def _forward(run: Run, size: _Size) -> float:
    """One sample. The narrower a layer, the more of its time goes beside its matrix product."""
    settings, network = run.settings, network_of(run.settings)
    if not settings.trained:
        return 0
    answers = 20 if network.boxes or run.synthetic else min(size.train / 15, 3000)
    width = settings.fusion.size if settings.network == "mfb" else settings.width
    seconds = _multiply_adds(run, answers) * (1.4 + 100 / width) / RATE
    return seconds + _convolutions(settings.features, settings.mevf) * ("mevf" in network.parts)


def _repeats(settings: Settings) -> float:
    """A step's cost, in steps with one forward and one backward pass."""
    parts = network_of(settings).parts
    if "bias_model" in parts:
        return 4
    if settings.gms.enabled:  # only UpDn's three branches share most of their work
        return 6 if "tokens" in parts else 2 if settings.asam.enabled else 1.1
    return 2 if settings.debias.method == "gge_iter" else 1


def _step(run: Run, size: _Size) -> float:
    settings = run.settings
    passes = PASSES * min(settings.train.batch_size, size.train) * _forward(run, size)
    return _repeats(settings) * (STEP + passes) + OPTIMISER * parameter_count(settings) / RATE


def _training(run: Run, synthetic: Synthetic | None) -> float:
    if not run.settings.trained:
        return 0
    sizes, train = [_table_size(ref.table, synthetic) for ref in run.data], run.settings.train
    size = sizes[0]
    steps = max(1, size.train * (1 + run.settings.answers.mismatched / 3) / train.batch_size)
    scored = size.validation + sum(x.test for x in sizes)
    encoded = PASSES * steps * train.batch_size / train.together + size.images_of(scored)
    tuning = encoded * _tuned(run.settings.features)
    return train.epochs * (
        steps * _step(run, size) + tuning + SCORING + scored * _forward(run, size)
    )


def reference_minutes(run: Run, synthetic: Synthetic | None) -> float:
    """Like `run_seconds`, but the same on every machine, so that a report can state it."""
    return round((RUN + _training(run, synthetic)) / 60, 2)


def run_seconds(run: Run, synthetic: Synthetic | None) -> float:
    """One run on one thread of this machine, with its start-up and its scoring after each epoch."""
    return (RUN + _training(run, synthetic)) / machine_speed()


def _study(runs: list[Run], synthetic: Synthetic | None, execution: Execution) -> float:
    threads = min(execution.threads, usable_cores())
    workers = min(len(worker_slots(execution, 0)), usable_cores() / threads)
    seconds = [RUN + _training(run, synthetic) / threads**THREAD_GAIN for run in runs]
    return STUDY + max(sum(seconds) / workers, *seconds)


def _encoding(features: Features) -> float:
    """One image."""
    if features.regions or features.encoder == PIXELS:
        return 0
    return sum(ENCODERS[x.library] for x in features.towers) * math.prod(features.size) / RATE


def _tuned(features: Features) -> float:
    """One image's forward pass through the fine-tuned blocks."""
    blocks = BLOCKS if features.finetune == "all" else min(features.finetune, BLOCKS)
    return _encoding(features) * blocks / BLOCKS


def _missing_inputs(project: Project, data: DataPlan) -> Iterator[float]:
    """Each grid, table of text states and pre-training that is still to be made."""
    made, gain = Status.so_far(project.features_status).ready, usable_cores() ** THREAD_GAIN
    for grid in (x for x in data.grids if x.key not in made):
        images = _source_size(grid.source, data.own.get(grid.source), data.synthetic).images
        encoding, copies = _encoding(grid.features), 1 + grid.features.augment.copies
        yield ENCODER_LOAD * bool(encoding) + images * (IMAGE_FILE + copies * encoding / gain)
    for text in (x for x in data.texts if x.key not in made):
        yield ENCODER_LOAD + _table_size(text.table, data.synthetic).rows * TEXT_ROW / gain
    made = Status.so_far(project.pretrained_status).ready
    for ref in (x for x in data.pretrainings if x.key not in made):
        batch = 32 * PASSES * _convolutions(ref.grid.features, ref.mevf)
        yield ref.mevf.denoising_steps * batch + ref.mevf.maml_steps * (10 * STEP + batch / 2)


def _robustness(
    project: Project, synthetic: Synthetic | None, runs: list[Run], workers: int, trial: Corruptions
) -> float:
    """Workers corrupt and encode the images, and then one process scores each run on them."""
    scoring, corrupting = 0.0, dict[object, float]()
    stored = {
        (path.stem.rsplit("-", 2)[0], path.stem.rpartition("-")[2])
        for path in project.corrupted.glob("*.npy")
    }
    conditions = len(trial.corruptions) * len(trial.severities) + 3  # clean, shuffled and blank
    for run in runs:
        size, grid = _table_size(run.data[0].table, synthetic), run.data[0].grid
        if grid is None or not size.test:
            continue
        whole = size.images_of(size.test)
        images = min(trial.images or whole, whole)
        forward = _forward(run, size) / workers**THREAD_GAIN
        scoring += RUN + conditions * (SCORING / 2 + size.test * images / whole * forward)
        features = grid.features
        each = CORRUPTED_PIXEL * math.prod(features.size) + _encoding(features)
        for corruption in (x for x in trial.corruptions if (grid.key, x) not in stored):
            job = grid.source, features.encoder, features.size, corruption
            corrupting[job] = images * (IMAGE_FILE + len(trial.severities) * each)
    start = STUDY + 2 * STUDY * bool(corrupting)  # workers compile some of the corruptions
    return start + scoring + sum(corrupting.values()) / workers


def minutes(
    project: Project,
    data: DataPlan,
    pending: list[list[Run]],
    unscored: list[Run],
    execution: Execution,
    trial: Corruptions,
) -> float:
    """The wall time of `dvc repro` on this machine's CPU, without downloads.

    Args:
        pending: Each study's runs to train, with no run twice.
        unscored: The runs that still need the robustness trial.
    """
    if not any(pending) and not unscored:
        return 0.0
    seconds = OTHER_STAGES + sum(_missing_inputs(project, data))
    seconds += sum(_study(runs, data.synthetic, execution) for runs in pending if runs)
    if unscored:
        workers = min(execution.workers or MOST_WORKERS, MOST_WORKERS, usable_cores())
        seconds += _robustness(project, data.synthetic, unscored, workers, trial)
    return seconds / machine_speed() / 60
