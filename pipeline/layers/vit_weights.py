"""Pretrained ViT blocks from a safetensors file in timm's or Transformers' layout."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from pipeline.errors import UserError
from pipeline.store.model_files import model_folder

USUAL_HEAD_WIDTH = 64
# Our layer: its name in timm, and its parts in Transformers.
_LAYERS = {
    "norm1": ("norm1", ["layernorm_before"]),
    "qkv": ("attn.qkv", [f"attention.attention.{part}" for part in ("query", "key", "value")]),
    "proj": ("attn.proj", ["attention.output.dense"]),
    "norm2": ("norm2", ["layernorm_after"]),
    "fc1": ("mlp.fc1", ["intermediate.dense"]),
    "fc2": ("mlp.fc2", ["output.dense"]),
}


def _heads(folder: Path) -> int | None:
    """The tensors do not show how many there are."""
    path = folder / "config.json"
    config = json.loads(path.read_bytes()) if path.exists() else {}
    if "architecture" not in config:
        return config.get("num_attention_heads")
    import timm

    with torch.random.fork_rng([]), torch.device("meta"):
        model = timm.create_model(config["architecture"], **config.get("model_args", {}))
    return model.blocks[0].attn.num_heads


def _require_heads(name: str, folder: Path, heads: int, width: int) -> None:
    stated = _heads(folder)
    if stated is None and heads * USUAL_HEAD_WIDTH != width:
        raise UserError(f"'{name}' needs its config.json, to show that it has {heads} heads")
    if stated not in (None, heads):
        raise UserError(f"'{name}' has {stated} heads, and trunk.heads is {heads}")


def load_blocks(name: str, blocks: nn.Sequential, norm: nn.LayerNorm, heads: int) -> None:
    """Fill `blocks` with the first blocks of the model `name`, and `norm` with its final norm."""
    folder = model_folder(name)
    if not (path := folder / "model.safetensors").exists():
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
            for ours, (timm_name, parts) in _LAYERS.items():
                names = [timm_name] if from_timm else parts
                fill(block.get_submodule(ours), [f"{start}.{index}.{part}" for part in names])
    except (KeyError, RuntimeError) as error:
        raise UserError(
            f"'{name}' is not a ViT of this `width` with at least {len(blocks)} blocks"
        ) from error
    if unused := [key for key in stored if key.startswith(f"{start}.0.")]:
        raise UserError(f"'{name}' is no plain ViT: the trunk has no place for its {unused[0]}")
    _require_heads(name, folder, heads, norm.normalized_shape[0])
