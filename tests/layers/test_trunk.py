"""The trunk against timm's and Transformers' ViT."""

import json

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from pipeline.config.settings import Settings
from pipeline.errors import Unavailable, UserError
from pipeline.layers.trunk import DeitTrunk
from pipeline.store.model_files import model_folder

VIT = "google/vit-base-patch16-224"  # DeiT-Base's shape
DEIT = "timm/deit_tiny_patch16_224.fb_in1k"

pytestmark = pytest.mark.slow  # importing timm takes seconds


def trunk(weights, width, layers, heads):
    module = DeitTrunk(
        Settings(width=width, trunk={"layers": layers, "heads": heads, "weights": str(weights)})
    )
    module.load_pretrained()
    return module.eval()


def write_vit(folder, **sizes):
    """Two random blocks of width 12 with 3 heads, in timm's layout."""
    import timm

    sizes |= {"img_size": 16, "embed_dim": 12, "depth": 2, "num_heads": 3}
    vit = timm.create_model("vit_tiny_patch16_224", **sizes).eval()
    for parameter in vit.parameters():
        nn.init.normal_(parameter, std=0.3)
    save_file(vit.state_dict(), folder / "model.safetensors")
    config = {"architecture": "vit_tiny_patch16_224", "model_args": sizes}
    (folder / "config.json").write_text(json.dumps(config))
    return vit


def test_the_trunk_loads_timms_layout(tmp_path):
    vit = write_vit(tmp_path)
    ours, tokens = trunk(tmp_path, 12, 2, 3), torch.randn(2, 5, 12)
    torch.testing.assert_close(ours(tokens), vit.norm(vit.blocks(ours.entry(tokens))))


@pytest.mark.parametrize(
    ("more", "sizes", "message"),
    [
        ({}, (24, 2, 3), "not a ViT of this `width`"),
        ({}, (12, 3, 3), "with at least 3 blocks"),
        ({}, (12, 2, 4), "has 3 heads, and trunk.heads is 4"),
        ({"init_values": 0.1}, (12, 2, 3), "no place for its blocks.0.ls1.gamma"),
        ({"qk_norm": True}, (12, 2, 3), "no place for its blocks.0.attn.k_norm"),
    ],
)
def test_the_trunk_refuses_weights_that_it_would_misread(tmp_path, more, sizes, message):
    write_vit(tmp_path, **more)
    with pytest.raises(UserError, match=message):
        trunk(tmp_path, *sizes)


def test_the_number_of_heads_comes_from_either_librarys_config(tmp_path):
    write_vit(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"num_attention_heads": 3}))
    with pytest.raises(UserError, match="has 3 heads"):
        trunk(tmp_path, 12, 2, 6)
    (tmp_path / "config.json").unlink()
    with pytest.raises(UserError, match=r"needs its config\.json"):
        trunk(tmp_path, 12, 2, 3)


@torch.no_grad()
def test_the_trunk_gives_timms_outputs_on_the_real_deit():
    import timm

    try:
        folder = model_folder(DEIT)
    except Unavailable as error:
        pytest.skip(str(error))
    deit = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    torch.manual_seed(0)
    ours, tokens = trunk(DEIT, 192, 12, 3), torch.randn(2, 25, 192)
    torch.testing.assert_close(ours(tokens), deit.norm(deit.blocks(ours.entry(tokens))))


@torch.no_grad()
def test_the_trunk_computes_what_the_pretrained_vit_does():
    from transformers import ViTModel

    torch.manual_seed(0)
    vit = ViTModel.from_pretrained(VIT, add_pooling_layer=False, layer_norm_eps=1e-6).eval()
    pixels, ours = torch.randn(1, 3, 48, 48), trunk(VIT, 768, 12, 12)
    tokens = vit.embeddings(pixels, interpolate_pos_encoding=True)
    expected = vit(pixels, interpolate_pos_encoding=True).last_hidden_state
    torch.testing.assert_close(ours.norm(ours.blocks(tokens)), expected, atol=1e-3, rtol=1e-3)
