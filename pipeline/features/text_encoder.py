"""A frozen, pretrained text encoder that gives a state for each token."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.nn import functional as F
from transformers import AutoTokenizer

from pipeline.errors import UserError
from pipeline.features.pretrained import load_pretrained

BATCH = 64


class TextEncoder:
    """`name` is a model on Hugging Face, or a local folder."""

    def __init__(self, name: str, length: int, device: torch.device) -> None:
        self.length, self.device = length, device
        try:
            model = load_pretrained(name)
            self.tokenizer = AutoTokenizer.from_pretrained(
                name, padding_side="right", trust_remote_code=False
            )
        except Exception as error:  # the hub, its HTTP client and Transformers share no base class
            raise UserError(
                f"the text encoder '{name}' could not be loaded ({type(error).__name__}). Connect "
                "to huggingface.co, or set text.encoder to a folder with its tokenizer and weights"
            ) from error
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.model = model.float().eval().to(device)

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, length, channels), zero at padding. Names like `left_top` are read as words."""
        inputs = self.tokenizer(
            [text.replace("_", " ") for text in texts],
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
