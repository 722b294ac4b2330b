"""Loading pretrained models without running their authors' code, and saying why a load failed."""

import json
import os
from contextlib import suppress
from typing import Any

from pipeline.config.common import Features
from pipeline.errors import UserError
from pipeline.store.model_files import model_folder

_NEVER_RUN = ("pooler", "mask_token", "num_batches_tracked")
_MIN_WORDS = 10  # without its files, a tokenizer still has a mark or two


_LIBRARY_MARKS = (
    ("transformers", "config.json", "model_type"),
    ("timm", "config.json", "architecture"),
    ("open_clip", "open_clip_config.json", "model_cfg"),
)


def load_pretrained(name: str, tower: str = "") -> Any:
    """Load a Transformers model from safetensors, or else by PyTorch's weights-only loader.

    `tower` is the part that is used, if the model has one of that name.
    """
    from transformers import AutoModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "true"  # it would ask the hub to convert them
    model, loading = AutoModel.from_pretrained(
        model_folder(name), weights_only=True, trust_remote_code=False, output_loading_info=True
    )
    start = f"{tower}." if hasattr(model, tower) else ""
    unused = list(_NEVER_RUN)
    if model.config.is_encoder_decoder:
        unused.append("decoder.")
    missing = [key for key in sorted(loading["missing_keys"]) if key.startswith(start)]
    require_no_missing_weights(name, [key for key in missing if not any(x in key for x in unused)])
    return getattr(model, tower, model)


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    folder = model_folder(name)
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="right", trust_remote_code=False)
    if len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) < _MIN_WORDS:
        raise UserError(
            f"the text encoder '{name}' has no vocabulary; add its tokenizer.json or vocab.txt"
        )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def _saved_by(name: str) -> list[str]:
    libraries = []
    for library, file, key in _LIBRARY_MARKS:
        with suppress(OSError, ValueError):
            if key in json.loads((model_folder(name) / file).read_bytes()):
                libraries.append(library)
    return libraries


def load_problem(features: Features, error: Exception) -> str:
    start = f"the encoder '{features.encoder}' could not be loaded by {features.library}"
    libraries = _saved_by(str(features.encoder))
    if libraries and features.library not in libraries:
        return f"{start}. It was saved by {libraries[0]}: set `library: {libraries[0]}`"
    if isinstance(error, ModuleNotFoundError) and error.name == "open_clip":
        return f"{start}, which is an extra: `pip install open_clip_torch`"
    return f"{start} ({type(error).__name__}: {' '.join(str(error).split())[:200]})"


def require_no_missing_weights(name: str, missing: list[str]) -> None:
    if missing:
        raise UserError(
            f"the checkpoint of '{name}' lacks {len(missing):,} of its tensors, such as "
            f"{missing[0]}, which would stay random. It may have been saved under other key names"
        )
