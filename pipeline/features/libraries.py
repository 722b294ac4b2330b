"""Which library saved a model, for the message when another cannot load it."""

import json
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download

from pipeline.config.settings import Features

_SIGNS = (
    ("transformers", "config.json", "model_type"),
    ("timm", "config.json", "architecture"),
    ("open_clip", "open_clip_config.json", "model_cfg"),
)


def _saved_by(name: str) -> list[str]:
    found = []
    for library, file, key in _SIGNS:
        with suppress(Exception):  # the hub and its HTTP client share no base class
            path = Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file))
            found += [library] * (key in json.loads(path.read_bytes()))
    return found


def load_problem(features: Features, error: Exception) -> str:
    start = f"the encoder '{features.encoder}' could not be loaded by {features.library}"
    libraries = _saved_by(str(features.encoder))
    if libraries and features.library not in libraries:
        return f"{start}. It was saved by {libraries[0]}: set `library: {libraries[0]}`"
    if isinstance(error, ModuleNotFoundError) and error.name == "open_clip":
        return f"{start}, which is an extra: `pip install open_clip_torch`"
    if libraries:
        return f"{start} ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
    return (
        f"{start} ({type(error).__name__}). Connect to huggingface.co, or set features.encoder to "
        "a folder with a copy of it"
    )
