"""A frozen vision transformer from the Transformers library, such as DINOv2."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers.utils import cached_file

from pipeline.errors import UserError
from pipeline.features.encoder import ImageEncoder
from pipeline.features.pretrained import load_pretrained


class TransformerEncoder(ImageEncoder):
    """The cells are its last patch tokens."""

    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        name = self.settings.encoder
        model = load_pretrained(name)
        inputs = json.loads(Path(cached_file(name, "preprocessor_config.json")).read_bytes())
        return model.float(), inputs["image_mean"], inputs["image_std"]

    def forward(self, images: Tensor) -> Tensor:
        patch = getattr(self.model.config, "patch_size", None)
        if self.model.main_input_name != "pixel_values" or not isinstance(patch, int):
            raise UserError(f"'{self.settings.encoder}' is not a plain vision transformer")
        height, width = (side // patch for side in self.settings.size)
        try:
            tokens = self.model(pixel_values=images).last_hidden_state
        except ValueError as error:  # some take only the size that they were trained at
            raise UserError(
                f"features.size does not suit '{self.settings.encoder}': {error}"
            ) from None
        return tokens[:, -height * width :].mT.unflatten(
            2, (height, width)
        )  # class tokens come first
