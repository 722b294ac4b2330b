"""The trunk against timm's and Transformers' ViT."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.layers.trunk import Trunk

VIT = "google/vit-base-patch16-224"  # DeiT-Base's shape


def trunk(weights, width, layers, heads):
    made = Trunk(
        Settings(width=width, trunk={"layers": layers, "heads": heads, "weights": str(weights)})
    )
    made.load_pretrained()
    return made.eval()


def test_the_trunk_loads_timms_layout(tmp_path):
    from timm.models.vision_transformer import VisionTransformer

    vit = VisionTransformer(img_size=16, embed_dim=12, depth=2, num_heads=3).eval()
    for parameter in vit.parameters():
        nn.init.normal_(parameter, std=0.3)
    save_file(vit.state_dict(), tmp_path / "model.safetensors")
    ours, tokens = trunk(tmp_path, 12, 2, 3), torch.randn(2, 5, 12)
    torch.testing.assert_close(ours(tokens), vit.norm(vit.blocks(ours.entry(tokens))))
    with pytest.raises(UserError, match="not a ViT of this `width`"):
        trunk(tmp_path, 24, 2, 3)


@torch.no_grad()
def test_the_trunk_computes_what_the_pretrained_vit_does():
    from transformers import ViTModel

    torch.manual_seed(0)
    vit = ViTModel.from_pretrained(VIT, add_pooling_layer=False, layer_norm_eps=1e-6).eval()
    pixels, ours = torch.randn(1, 3, 48, 48), trunk(VIT, 768, 12, 12)
    tokens = vit.embeddings(pixels, interpolate_pos_encoding=True)
    expected = vit(pixels, interpolate_pos_encoding=True).last_hidden_state
    torch.testing.assert_close(ours.norm(ours.blocks(tokens)), expected, atol=1e-3, rtol=1e-3)
