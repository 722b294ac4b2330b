"""A rough estimate of the disk that a plan needs, made without PyTorch or the data."""

from pipeline.config.plan import DataPlan, Run
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import PIXELS, Features
from pipeline.datasets.sources import SOURCES

RESNET18_CHANNELS = 512
REGION_VALUES = 36 * 2048


def _parameters(run: Run) -> float:
    """The square matrices, which make up most of each network."""
    settings = run.settings
    if settings.prior:
        return 0
    parts = NETWORKS[settings.network].parts
    if "tokens" not in parts:
        return 10 * settings.width**2
    squares = {
        "trunk": 12 * settings.trunk.layers,
        "bert": 7 * settings.trunk.layers,
        "coattention": 16 * settings.coattention.layers,
        "gate": 2 * settings.features.grid**4,
    }
    decoder = 10 * settings.asam.layers * settings.asam.size**2 * settings.asam.enabled
    return (sum(squares.get(part, 0) for part in parts) + decoder) * settings.width**2


def _values(features: Features, synthetic: bool) -> int:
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
        2 * _values(grid.features, data.synthetic is not None) * images[grid.source]
        for grid in data.grids
    )
    kept = sum(4 * _parameters(run) for run in pending if run.keep_weights)
    return features + kept + max((16 * _parameters(run) for run in pending), default=0)
