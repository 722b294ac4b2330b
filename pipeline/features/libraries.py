"""The messages for a model that a library cannot load, or loads only in part."""

import json
from contextlib import suppress

from pipeline.config.common import Features
from pipeline.errors import UserError
from pipeline.store.model_files import model_folder

_SIGNS = (
    ("transformers", "config.json", "model_type"),
    ("timm", "config.json", "architecture"),
    ("open_clip", "open_clip_config.json", "model_cfg"),
)


def _saved_by(name: str) -> list[str]:
    found = []
    for library, file, key in _SIGNS:
        with suppress(OSError, ValueError):
            if key in json.loads((model_folder(name) / file).read_bytes()):
                found.append(library)
    return found


def load_problem(features: Features, error: Exception) -> str:
    start = f"the encoder '{features.encoder}' could not be loaded by {features.library}"
    libraries = _saved_by(str(features.encoder))
    if libraries and features.library not in libraries:
        return f"{start}. It was saved by {libraries[0]}: set `library: {libraries[0]}`"
    if isinstance(error, ModuleNotFoundError) and error.name == "open_clip":
        return f"{start}, which is an extra: `pip install open_clip_torch`"
    return f"{start} ({type(error).__name__}: {' '.join(str(error).split())[:200]})"


def require_none_random(name: str, missing: list[str]) -> None:
    if missing:
        raise UserError(
            f"the checkpoint of '{name}' lacks {len(missing):,} of its tensors, such as "
            f"{missing[0]}, which would stay random. It may have been saved under other key names"
        )
