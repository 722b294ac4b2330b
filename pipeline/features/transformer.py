"""An image tower from the Transformers library, such as DINOv2, CLIP or SigLIP."""

import inspect
import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pipeline.features.encoder import ImageEncoder
from pipeline.features.pretrained import load_pretrained


class TransformerEncoder(ImageEncoder):
    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        name = str(self.settings.encoder)
        inputs = json.loads((self.folder / "preprocessor_config.json").read_bytes())
        model = load_pretrained(name, tower="vision_model").float()
        if not inputs.get("do_normalize", True):
            return model, (0, 0, 0), (1, 1, 1)
        return model, inputs["image_mean"], inputs["image_std"]

    def run(self, images: Tensor) -> Tensor:
        config, options = self.model.config, dict[str, Any]()
        if "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters:
            native = getattr(config, "image_size", None)
            options["interpolate_pos_encoding"] = self.settings.size != (native, native)
        if config.model_type == "vit_mae":  # it would hide and shuffle its patches
            config.mask_ratio, (height, width) = 0.0, self._patches
            order = torch.arange(height * width, device=images.device)
            options["noise"] = order.expand(len(images), -1)
        return self.model(pixel_values=images, **options).last_hidden_state
