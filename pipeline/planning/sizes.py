"""Rough estimates of the disk and the memory of a plan, made without PyTorch or the data."""

import math
from functools import cache

from pipeline.config.plan_files import DataPlan, Run
from pipeline.config.reading import read_keys
from pipeline.config.registry import network_of
from pipeline.config.settings import PIXELS, Features, Settings
from pipeline.datasets.download.sources import SOURCES
from pipeline.runs.local import worker_slots

RESNET18_CHANNELS = 512
REGION_VALUES = 36 * 2048
MOST_PARAMETERS = 100e9
CHECKPOINT_BYTES = 16  # for each parameter: the weight, the kept one, and Adam's two moments
PROCESS_BYTES = 2**30
TUNED_WEIGHT_BYTES, TUNED_PIXEL_BYTES = 64e6, 160  # for each fine-tuned block, as of DINOv2-small


def part_parameters(settings: Settings) -> dict[str, float]:
    """By part, the square matrices, which make up most of each network."""
    if not settings.trained:
        return {}
    parts = network_of(settings).parts
    if "tokens" not in parts:
        return {"whole": 10 * settings.width**2}
    squares = {
        "trunk": 12 * settings.trunk.layers,
        "bert": 7 * settings.trunk.layers,
        "coattention": 16 * settings.coattention.layers,
        "gate": 2 * settings.features.grid**4,
    }
    decoder = 10 * settings.asam.layers * settings.asam.size**2 * settings.asam.enabled
    found = {part: squares[part] for part in parts if part in squares} | {"decoder": decoder}
    return {part: count * settings.width**2 for part, count in found.items()}


@cache
def parameter_count(settings: Settings) -> float:
    return sum(part_parameters(settings).values()) + _further_parameters(settings)


def _further_parameters(settings: Settings) -> float:
    """Those that grow with another size than the width."""
    if network_of(settings).reads is None:  # a user's class that says nothing of its settings
        return 0
    read, fusion, width = read_keys(settings), settings.fusion, settings.width
    by_key = {
        "text.embedding": 4 * settings.text.embedding * width,
        "glimpses": settings.glimpses * width**2,
        "fusion.rank": 4
        * fusion.rank
        * fusion.size
        * (fusion.size if settings.network == "mutan" else width),
        "fusion.chunks": fusion.size**3 / fusion.chunks**2,
        "mevf.channels": 50 * settings.mevf.channels**2,
        "pointer.locator": settings.pointer.locator**2,
    }
    return sum(count for key, count in by_key.items() if key in read)


def memory_bytes(settings: Settings) -> int:
    """A run's peak on a CPU: its training state and gradients, a checkpoint's copy, and a batch."""
    if not settings.trained:
        return 0
    layers = settings.trunk.layers if {"trunk", "bert"} & {*network_of(settings).parts} else 0
    cell = 4 * settings.width * (10 + 12 * layers)
    batch = min(settings.train.batch_size, 10**4) * settings.features.grid**2 * cell
    if blocks := settings.features.finetune:
        images = min(settings.train.batch_size, 10**4) / settings.train.together
        tuned = TUNED_WEIGHT_BYTES + images * math.prod(settings.features.size) * TUNED_PIXEL_BYTES
        batch += round(tuned * (12 if blocks == "all" else blocks))
    return round(PROCESS_BYTES + (2 * CHECKPOINT_BYTES + 4) * parameter_count(settings) + batch)


def image_values(features: Features, synthetic: bool) -> int:
    """Of one image."""
    if features.regions and not synthetic:
        return REGION_VALUES
    if features.encoder == PIXELS:
        return features.size[0] * features.size[1]
    return RESNET18_CHANNELS * features.grid**2 * len(features.towers)


def _stored_values(features: Features, synthetic: bool) -> int:
    """A fine-tuned encoder's input has about as many values as the picture."""
    each = 3 * math.prod(features.size) if features.finetune else image_values(features, synthetic)
    return each * (1 + features.augment.copies)


def disk_bytes(data: DataPlan, pending: list[Run]) -> float:
    """Features, kept weights, and a checkpoint for each run at a time, with its successor."""
    images = {
        name: 2 * data.synthetic.scans if data.synthetic else source.images
        for name, source in SOURCES.items()
    } | {name: own.images for name, own in data.own.items()}
    features = sum(
        2 * _stored_values(grid.features, data.synthetic is not None) * images[grid.source]
        for grid in data.grids
    )
    kept = sum(4 * parameter_count(run.settings) for run in pending if run.keep_weights)
    execution = data.execution
    at_once = (
        execution.slurm.jobs if execution.executor == "slurm" else len(worker_slots(execution, 0))
    )
    largest = sorted((parameter_count(run.settings) for run in pending), reverse=True)[:at_once]
    return features + kept + 2 * CHECKPOINT_BYTES * sum(largest)
