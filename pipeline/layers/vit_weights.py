"""Pretrained ViT blocks from a safetensors file in timm's or Transformers' layout."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

from pipeline.errors import UserError

_FILE = "model.safetensors"
# Our layer: its name in timm, and its parts in Transformers.
_LAYERS = {
    "norm1": ("norm1", ["layernorm_before"]),
    "qkv": ("attn.qkv", [f"attention.attention.{part}" for part in ("query", "key", "value")]),
    "proj": ("attn.proj", ["attention.output.dense"]),
    "norm2": ("norm2", ["layernorm_after"]),
    "fc1": ("mlp.fc1", ["intermediate.dense"]),
    "fc2": ("mlp.fc2", ["output.dense"]),
}


def weights_file(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name) / _FILE
    try:
        return Path(hf_hub_download(name, _FILE))
    except Exception as error:  # the hub and its HTTP client share no base class
        raise UserError(
            f"the trunk weights '{name}' could not be fetched ({type(error).__name__}). Connect to "
            f"huggingface.co, or set trunk.weights to a folder with their {_FILE}"
        ) from error


def load_blocks(name: str, blocks: nn.Sequential, norm: nn.Module) -> None:
    """Fill `blocks` with the first blocks of the model `name`, and `norm` with its final norm."""
    stored = {
        key.removeprefix("vit.").removeprefix("deit."): value
        for key, value in load_file(weights_file(name)).items()
    }
    from_timm = "norm.weight" in stored

    def fill(layer: nn.Module, parts: list[str]) -> None:
        layer.load_state_dict(
            {
                kind: torch.cat([stored[f"{part}.{kind}"] for part in parts])
                for kind in ("weight", "bias")
            }
        )

    try:
        fill(norm, ["norm" if from_timm else "layernorm"])
        for index, block in enumerate(blocks):
            for ours, (timm_name, parts) in _LAYERS.items():
                names = [f"encoder.layer.{index}.{part}" for part in parts]
                fill(
                    block.get_submodule(ours),
                    [f"blocks.{index}.{timm_name}"] if from_timm else names,
                )
    except (KeyError, RuntimeError) as error:
        raise UserError(
            f"'{name}' is not a ViT of this `width` with at least {len(blocks)} blocks"
        ) from error
