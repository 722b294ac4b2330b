"""A rough estimate of the disk that a plan needs, made without PyTorch or the data."""

from pipeline.config.plan_files import DataPlan, Run
from pipeline.config.registry import network_of
from pipeline.config.settings import PIXELS, Features, Settings
from pipeline.datasets.download.sources import SOURCES

RESNET18_CHANNELS = 512
REGION_VALUES = 36 * 2048


def part_parameters(settings: Settings) -> dict[str, float]:
    """By part, the square matrices, which make up most of each network."""
    if settings.prior:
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


def parameter_count(settings: Settings) -> float:
    return sum(part_parameters(settings).values())


def image_values(features: Features, synthetic: bool) -> int:
    """Of one image."""
    if features.regions and not synthetic:
        return REGION_VALUES
    if features.encoder == PIXELS:
        return features.size[0] * features.size[1]
    return RESNET18_CHANNELS * features.grid**2


def disk_bytes(data: DataPlan, pending: list[Run]) -> float:
    """Features, kept weights, and one checkpoint with Adam's two moments."""
    images = {
        name: 2 * data.synthetic.scans if data.synthetic else source.images
        for name, source in SOURCES.items()
    } | {name: own.images for name, own in data.own.items()}
    features = sum(
        2 * image_values(grid.features, data.synthetic is not None) * images[grid.source]
        for grid in data.grids
    )
    kept = sum(4 * parameter_count(run.settings) for run in pending if run.keep_weights)
    return features + kept + max((16 * parameter_count(run.settings) for run in pending), default=0)
