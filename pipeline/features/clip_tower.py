"""The image tower of an open_clip model, such as BiomedCLIP."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from pipeline.features.encoder import ImageEncoder, timm_at_size


class OpenClipEncoder(ImageEncoder):
    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        import open_clip

        size = self.settings.size
        clip = open_clip.create_model(
            self.place, pretrained_text=False, require_pretrained=True, weights_only=True
        )
        inputs, tower = open_clip.get_model_preprocess_cfg(clip), clip.visual
        if hasattr(tower, "trunk"):
            tower = timm_at_size(tower.trunk, size)
        elif hasattr(tower, "attnpool"):  # its ResNet, whose map is wanted unpooled
            tower.attnpool = nn.Identity()
        elif tuple(tower.image_size) != size:
            _resample_positions(tower, size)
        return tower, inputs["mean"], inputs["std"]

    def run(self, images: Tensor) -> Tensor:
        if hasattr(self.model, "forward_features"):
            return super().run(images)
        if hasattr(self.model, "attnpool"):
            return self.model(images)
        found = self.model.forward_intermediates(
            images, 1, normalize_intermediates=True, intermediates_only=True, output_fmt="NLC"
        )
        return found["image_intermediates"][0]


def _resample_positions(tower: Any, size: tuple[int, int]) -> None:
    from timm.layers import resample_abs_pos_embed

    grid = [side // patch for side, patch in zip(size, tower.patch_size, strict=True)]
    positions = resample_abs_pos_embed(tower.positional_embedding[None], grid, tower.grid_size)
    tower.positional_embedding, tower.grid_size = nn.Parameter(positions[0].detach()), tuple(grid)
