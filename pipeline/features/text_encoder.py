"""A frozen, pretrained text encoder that gives a state for each token."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn import functional as F

from pipeline.errors import UserError
from pipeline.features.pretrained import load_pretrained, load_tokenizer

BATCH = 64


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Transformers' errors share no base class
        raise UserError(
            f"the text encoder '{name}' could not be loaded ({type(error).__name__}); it needs its "
            "config.json, its tokenizer and its weights"
        ) from error


def _as_words(texts: Iterable[str]) -> list[str]:
    """Replace underscores, so that names like `left_top` are read as words."""
    return [text.replace("_", " ") for text in texts]


def max_tokens(name: str, texts: Iterable[str]) -> int:
    with _loading(name):
        tokenizer = load_tokenizer(name)
    return max(map(len, tokenizer(_as_words(texts))["input_ids"]))


class TextEncoder:
    """A frozen text model. `name` is on Hugging Face, or is a local folder."""

    def __init__(self, name: str, length: int, device: torch.device) -> None:
        self.length, self.device = length, device
        with _loading(name):
            model = load_pretrained(name)
            self.tokenizer = load_tokenizer(name)
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.model = model.float().eval().to(device)

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer(_as_words([text]))["input_ids"][0])

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, length, channels) states, which are zero at padding."""
        inputs = self.tokenizer(
            _as_words(texts),
            padding=True,
            truncation=True,
            max_length=self.length,
            return_tensors="pt",
        ).to(self.device)
        states = self.model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
        return F.pad(states, (0, 0, 0, self.length - states.shape[1])).cpu().numpy()

    def encode_all(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        for start in range(0, len(texts), BATCH):
            yield self.encode(texts[start : start + BATCH])
