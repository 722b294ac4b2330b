"""Loading a Transformers model without running any code of its author's."""

import os
from pathlib import Path
from typing import Any

from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from pipeline.errors import UserError
from pipeline.features.libraries import require_none_random
from pipeline.store.model_files import model_folder

_NEVER_RUN = ("pooler", "mask_token", "num_batches_tracked")
_FEWEST_WORDS = 10  # without its files, a tokenizer still has a mark or two


def load_pretrained(name: str, tower: str = "") -> Any:
    """From safetensors or, failing that, through PyTorch's weights-only loader.

    `tower` is the part that is used, if the model has one of that name.
    """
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
    require_none_random(name, [key for key in missing if not any(x in key for x in unused)])
    return getattr(model, tower, model)


def load_tokenizer(name: str) -> Any:
    folder: Path = model_folder(name)
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="right", trust_remote_code=False)
    if len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) < _FEWEST_WORDS:
        raise UserError(
            f"the text encoder '{name}' has no vocabulary; add its tokenizer.json or vocab.txt"
        )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer
