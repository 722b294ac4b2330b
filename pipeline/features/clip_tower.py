"""The image tower of an open_clip model, such as BiomedCLIP."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from pipeline.features.encoder import ImageEncoder, timm_at_size
from pipeline.features.libraries import require_none_random

_NO_TEXT = {"context_length": 1, "vocab_size": 1, "width": 1, "heads": 1, "layers": 1}


def _checkpoint(folder: Path) -> Path:
    for pattern in ("open_clip*.safetensors", "open_clip*.bin", "*.safetensors", "*.bin", "*.pth"):
        if files := sorted(folder.glob(pattern)):
            return files[0]
    raise FileNotFoundError(f"{folder} has no weights")


class OpenClipEncoder(ImageEncoder):
    def _tower(self, sizes: dict[str, Any]) -> Any:
        """The real text tower is not built, since BiomedCLIP's needs a second repository."""
        import open_clip

        vision = sizes["vision_cfg"] | {"timm_model_pretrained": False}
        clip = open_clip.CLIP(sizes["embed_dim"], vision, _NO_TEXT, sizes.get("quick_gelu", False))
        weights = open_clip.factory.load_state_dict(_checkpoint(self.folder), weights_only=True)
        visual = {name: tensor for name, tensor in weights.items() if name.startswith("visual.")}
        loading = clip.load_state_dict(visual, strict=False)
        missing = [name for name in loading.missing_keys if name.startswith("visual.")]
        require_none_random(str(self.settings.encoder), missing)
        if loading.unexpected_keys:
            raise ValueError(f"its settings have no place for {loading.unexpected_keys[0]}")
        return clip.visual

    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD

        config = json.loads((self.folder / "open_clip_config.json").read_bytes())
        tower, size = self._tower(config["model_cfg"]), self.settings.size
        if hasattr(tower, "trunk"):
            tower = timm_at_size(tower.trunk, size)
        elif hasattr(tower, "attnpool"):  # its ResNet, whose map is wanted unpooled
            tower.attnpool = nn.Identity()
        elif tuple(tower.image_size) != size:
            _resample_positions(tower, size)
        inputs = config.get("preprocess_cfg") or {}
        return tower, inputs.get("mean", OPENAI_DATASET_MEAN), inputs.get("std", OPENAI_DATASET_STD)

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
