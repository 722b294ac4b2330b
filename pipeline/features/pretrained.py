"""Loading a Transformers model without running any code of its author's."""

import os
from typing import Any

from transformers import AutoModel
from transformers.utils import logging


def load_pretrained(name: str) -> Any:
    """From safetensors or, failing that, through PyTorch's weights-only loader."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "true"  # it would ask the hub to convert them
    return AutoModel.from_pretrained(name, weights_only=True, trust_remote_code=False)
