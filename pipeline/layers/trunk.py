"""The DeiT trunk and the box head that OTAS and its baselines end with.

The trunk is a ViT's blocks without its patch embedding.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.errors import UserError
from pipeline.layers.attention import attend
from pipeline.layers.dropout import Dropout
from pipeline.layers.precision import without_autocast
from pipeline.layers.settings import TrunkSettings
from pipeline.store.model_files import model_folder

EPSILON = 1e-6
USUAL_HEAD_WIDTH = 64
# Each of a block's layers, with its name in timm and its parts in Transformers.
_LAYERS = {
    "norm1": ("norm1", ["layernorm_before"]),
    "qkv": ("attn.qkv", [f"attention.attention.{part}" for part in ("query", "key", "value")]),
    "proj": ("attn.proj", ["attention.output.dense"]),
    "norm2": ("norm2", ["layernorm_after"]),
    "fc1": ("mlp.fc1", ["intermediate.dense"]),
    "fc2": ("mlp.fc2", ["output.dense"]),
}


class _VitBlock(nn.Module):
    """A ViT block.

    It is not timm's: stored weights have these names, and training needs no timm.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width, EPSILON)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, EPSILON)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).chunk(3, -1)
        x = x + self.proj(attend(query, key, value, self.heads))
        return x + self.fc2(F.gelu(self.fc1(self.norm2(x))))


class DeitTrunk(nn.Module):
    def __init__(self, settings: TrunkSettings) -> None:
        super().__init__()
        width, trunk = settings.width, settings.trunk
        self.weights, self.heads = trunk.weights, trunk.heads
        entry_norm = nn.LayerNorm(width)
        nn.init.constant_(entry_norm.weight, trunk.entry_scale)
        self.entry = nn.Sequential(entry_norm, Dropout(settings.dropout))
        self.blocks = nn.Sequential(*(_VitBlock(width, trunk.heads) for _ in range(trunk.layers)))
        self.norm = nn.LayerNorm(width, EPSILON)

    def load_pretrained(self) -> None:
        if self.weights:
            _load_blocks(self.weights, self.blocks, self.norm, self.heads)

    def forward(self, tokens: Tensor) -> Tensor:
        # Under autocast too, the blocks then add up their outputs in the weights' precision.
        tokens = tokens.to(self.norm.weight.dtype)
        return self.norm(self.blocks(self.entry(tokens)))


def _load_blocks(name: str, blocks: nn.Sequential, norm: nn.LayerNorm, heads: int) -> None:
    """Fill `blocks` with the first blocks of the model `name`, and `norm` with its final norm."""
    folder = model_folder(name)
    path = folder / "model.safetensors"
    if not path.exists():
        raise UserError(f"the trunk weights '{name}' have no {path.name}")
    stored = {
        key.removeprefix("vit.").removeprefix("deit."): x for key, x in load_file(path).items()
    }
    from_timm = "norm.weight" in stored
    start = "blocks" if from_timm else "encoder.layer"

    def fill(layer: nn.Module, parts: list[str]) -> None:
        kinds = ("weight", "bias")
        layer.load_state_dict(
            {x: torch.cat([stored.pop(f"{part}.{x}") for part in parts]) for x in kinds}
        )

    try:
        fill(norm, ["norm" if from_timm else "layernorm"])
        for index, block in enumerate(blocks):
            for layer_name, (timm_name, parts) in _LAYERS.items():
                names = [timm_name] if from_timm else parts
                fill(block.get_submodule(layer_name), [f"{start}.{index}.{part}" for part in names])
    except (KeyError, RuntimeError) as error:
        raise UserError(
            f"'{name}' is not a ViT of this `width` with at least {len(blocks)} blocks"
        ) from error
    if unused := [key for key in stored if key.startswith(f"{start}.0.")]:
        raise UserError(f"'{name}' is no plain ViT: the trunk has no place for its {unused[0]}")
    _require_heads(name, folder, heads, norm.normalized_shape[0])


def _require_heads(name: str, folder: Path, heads: int, width: int) -> None:
    stated = _stated_heads(folder)
    if stated is None and heads * USUAL_HEAD_WIDTH != width:
        raise UserError(f"'{name}' needs its config.json, to show that it has {heads} heads")
    if stated not in (None, heads):
        raise UserError(f"'{name}' has {stated} heads, and trunk.heads is {heads}")


def _stated_heads(folder: Path) -> int | None:
    """Return the number of heads that config.json gives, since the tensors do not show it."""
    path = folder / "config.json"
    config = json.loads(path.read_bytes()) if path.exists() else {}
    if "architecture" not in config:
        return config.get("num_attention_heads")
    import timm

    with torch.random.fork_rng([]), torch.device("meta"):
        model = timm.create_model(config["architecture"], **config.get("model_args", {}))
    return model.blocks[0].attn.num_heads


class _InFloat32(nn.Sequential):
    """Runs in float32, since bfloat16 rounds a coordinate by up to 5 pixels of 1280."""

    def forward(self, pooled: Tensor) -> Tensor:
        with without_autocast():
            return super().forward(pooled.float())


def box_head(width: int) -> nn.Sequential:
    """Return DETR's box head (OTAS section 3.5), which gives centre and size in 0..1."""
    return _InFloat32(
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, 4),
        nn.Sigmoid(),
    )
