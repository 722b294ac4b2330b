"""What `plan` says of a study's runs before their inputs are fetched."""

from pipeline.config.common import GLOVE
from pipeline.config.plan_files import Run
from pipeline.datasets.catalogue import Catalogue

_MEDICAL_ENCODERS = ("biomedclip", "rad-dino", "pubmed-clip", "medsiglip")


def pretraining_warnings(runs: list[Run]) -> list[str]:
    encoders = {name for run in runs for name in run.settings.features.models}
    return [
        f"features.encoder: {name} was pretrained on public medical images, which may include "
        "this test set's."
        for name in sorted(encoders)
        if any(known in name.lower() for known in _MEDICAL_ENCODERS)
    ]


def vector_warnings(runs: list[Run], datasets: Catalogue) -> list[str]:
    """The `features` stage would say so only after a long download."""
    with_glove = {run.dataset for run in runs if run.settings.text.vectors == GLOVE}
    return [
        f"settings: {name} needs a full GloVe file, since `{GLOVE}` has only SLAKE's and "
        "VQA-RAD's words; set text.vectors to the path of glove.6B.300d.txt"
        for name in sorted(with_glove)
        if not datasets[name].pictures
    ]
