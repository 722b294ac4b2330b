"""Hashes of what a run is computed from, beside its settings and its table."""

from pathlib import Path

from pipeline.config.plan import Run
from pipeline.config.registry import NETWORKS
from pipeline.features.store import Index, grid_files
from pipeline.files import digest, sha256
from pipeline.models.vit_weights import weights_file
from pipeline.project import Project

_AFTER_TRAINING = ("bench", "commands", "reporting", "robustness", "tools")


def source_hash() -> str:
    package = Path(__file__).parents[1]
    paths = [
        x for x in package.rglob("*.py") if x.relative_to(package).parts[0] not in _AFTER_TRAINING
    ]
    return digest(sorted(map(sha256, paths)))


def input_hashes(project: Project, run: Run) -> dict[str, str]:
    """A run has only those of `features` and `pretrained weights` that it uses.

    Features that were stored without their encoder's hash leave the latter out.
    """
    keys = [x.key for ref in run.data for x in (ref.grid, ref.text, ref.vectors) if x]
    files = [grid_files(project.features, key) for key in keys]
    weights = [found for _, index in files if (found := Index.read(index).weights)]
    if pretraining := run.data[0].pretraining:
        weights.append(sha256(project.pretrained_weights(pretraining.key)))
    if run.settings.trunk.weights and "trunk" in NETWORKS[run.settings.network].parts:
        weights.append(sha256(weights_file(run.settings.trunk.weights)))
    hashes = {"features": [sha256(array) for array, _ in files], "pretrained weights": weights}
    return {"source": source_hash()} | {name: digest(x) for name, x in hashes.items() if x}
