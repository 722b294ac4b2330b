"""Fetching pretrained weights into the hub's cache, since nodes often have no network."""

from pathlib import Path

from huggingface_hub import snapshot_download

from pipeline.config.plan_files import Run
from pipeline.config.registry import network_of
from pipeline.config.settings import PIXELS
from pipeline.console import say


def hub_models(runs: list[Run]) -> list[str]:
    names = set()
    for settings in (run.settings for run in runs if run.settings.trained):
        features = settings.features
        names |= {settings.text.encoder}
        names |= {str(x.encoder) for x in features.towers if not features.regions}
        if "trunk" in network_of(settings).parts:
            names.add(settings.trunk.weights)
    return sorted(name for name in names if name and name != PIXELS and not Path(name).is_dir())


def prefetch(runs: list[Run]) -> None:
    """A model that cannot be had blocks only the runs that need it, which then say so."""
    for name in hub_models(runs):
        try:
            wanted = ["*.json", "*.txt", "*.model", "*model*.safetensors"]
            if not any(Path(snapshot_download(name, allow_patterns=wanted)).glob("*.safetensors")):
                snapshot_download(name, allow_patterns="*pytorch_model*.bin")
        except Exception as error:  # the hub and its HTTP client share no base class
            say(f"'{name}' could not be fetched for the cluster's nodes ({type(error).__name__}).")
