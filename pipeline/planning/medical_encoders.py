"""The warning for an encoder that was pretrained on public medical images."""

from collections.abc import Iterable

from pipeline.config.plan_files import Run

_NAMES = ("biomedclip", "rad-dino", "pubmed-clip", "medsiglip")


def pretraining_warnings(runs: Iterable[Run]) -> list[str]:
    encoders = {name for run in runs for name in run.settings.features.models}
    return [
        f"features.encoder: {name} was pretrained on public medical images, which may include "
        "this test set's."
        for name in sorted(encoders)
        if any(known in name.lower() for known in _NAMES)
    ]
