"""A rough estimate of the disk that a plan needs, made without PyTorch or the data."""

from pipeline.config.plan import DataPlan, Run
from pipeline.datasets.sources import SOURCES

RESNET18_CHANNELS = 512


def _parameters(run: Run) -> float:
    """The square matrices, which make up most of each network."""
    settings = run.settings
    if settings.prior:
        return 0
    if settings.network == "updn":
        return 10 * settings.width**2
    decoder = 10 * settings.asam.layers * settings.asam.size**2 * settings.asam.enabled
    return (
        12 * settings.trunk.layers + 16 * settings.coattention.layers + decoder
    ) * settings.width**2


def disk_bytes(data: DataPlan, pending: list[Run]) -> float:
    """Features, kept weights, and one checkpoint with Adam's two moments."""
    images = {
        name: 2 * data.synthetic.scans if data.synthetic else source.images
        for name, source in SOURCES.items()
    }
    features = sum(
        2 * RESNET18_CHANNELS * grid.features.grid**2 * images[grid.source] for grid in data.grids
    )
    kept = sum(4 * _parameters(run) for run in pending if run.keep_weights)
    return features + kept + max((16 * _parameters(run) for run in pending), default=0)
