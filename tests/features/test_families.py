"""Every family of image encoder, against its library's own outputs."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from projects import (
    PIXEL_MEAN,
    PIXEL_SPREAD,
    write_encoder,
    write_open_clip,
    write_text_encoder,
    write_transformer,
)
from safetensors.torch import load_file, save_file

from pipeline.config.common import Features
from pipeline.errors import UserError
from pipeline.features.encoder import open_encoder
from pipeline.features.text_encoder import TextEncoder
from pipeline.features.tuned import TunedEncoder

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
LAYERS = {"hidden_size": 12, "num_hidden_layers": 3, "num_attention_heads": 2}
VISION = LAYERS | {"intermediate_size": 8, "image_size": 32, "patch_size": 8}
TOWERS = {"vision_config": VISION, "text_config": LAYERS | {"intermediate_size": 8}}
STAGES = {"hidden_sizes": [4, 8, 8, 12], "depths": [1, 1, 1, 1]}


def _transformers(kind, sizes):
    return lambda folder: write_transformer(folder, getattr(transformers, f"{kind}Config")(**sizes))


def _timm(architecture, **sizes):
    return lambda folder: write_encoder(folder, architecture=architecture, **sizes)


FAMILIES = {
    "timm resnet": _timm("test_resnet"),
    "timm convnext": _timm("test_convnext"),
    "timm vit": _timm("test_vit"),
    "timm swin": _timm(
        "swin_tiny_patch4_window7_224", embed_dim=8, depths=[2, 2], num_heads=[1, 2]
    ),
    "transformers dinov2": _transformers("Dinov2", VISION),
    "transformers vit": _transformers("ViT", VISION),
    "transformers mae": _transformers("ViTMAE", VISION),
    "transformers clip": _transformers("CLIP", TOWERS),
    "transformers siglip": _transformers("Siglip", TOWERS),
    "transformers resnet": _transformers("ResNet", STAGES | {"embedding_size": 4}),
    "open_clip vit": write_open_clip,
    "open_clip resnet": lambda x: write_open_clip(x, layers=[1] * 4, width=4, patch_size=None),
    "open_clip timm": lambda x: write_open_clip(x, timm_model_name="test_vit", image_size=160),
}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    root = tmp_path_factory.mktemp("families")

    def of(family, **more):
        if not (folder := root / family).exists():
            FAMILIES[family](folder)
        given = {"encoder": str(folder), "library": family.split()[0], "size": (32, 32), "grid": 4}
        return Features(**given | more)

    return of


def pictures(height=32, width=32):
    return np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)


def standardised(pixels, mean=PIXEL_MEAN, spread=PIXEL_SPREAD):
    return torch.tensor((pixels / 255 - mean) / spread).float().permute(0, 3, 1, 2)


def close(actual, tokens):
    return actual == pytest.approx(tokens.detach().numpy(), abs=3e-3, rel=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("finetune", [1, 2, "all"])
def test_before_training_a_tuned_encoder_gives_the_frozen_features(settings, family, finetune):
    """At a size that is not square, and not the one that the model was made for."""
    frozen, pixels = settings(family, size=(64, 96), grid=2), pictures(64, 96)
    tuned = frozen.model_copy(update={"finetune": finetune})
    stored = torch.from_numpy(open_encoder(tuned, CPU).encode(pixels)).float()
    whole = open_encoder(frozen, CPU).encode(pixels)
    assert whole.shape[:2] == (2, 4) and (whole[0] != whole[1]).any()
    assert TunedEncoder(tuned)(stored).detach().numpy() == pytest.approx(whole, abs=0.01, rel=0.01)


@pytest.mark.parametrize("family", ["dinov2", "vit", "clip", "siglip"])
def test_a_transformers_cells_are_the_patch_tokens_of_the_chosen_layer(settings, family):
    last, inner = (settings(f"transformers {family}", layer=x) for x in (None, 2))
    model = transformers.AutoModel.from_pretrained(last.encoder)
    actual = getattr(model, "vision_model", model)(
        standardised(pictures()), output_hidden_states=True
    )
    assert close(open_encoder(last, CPU).encode(pictures()), actual.last_hidden_state[:, -16:])
    assert close(open_encoder(inner, CPU).encode(pictures()), actual.hidden_states[2][:, -16:])


def test_a_timm_transformers_cells_are_its_own_map(settings):
    import timm

    features, pixels = settings("timm vit", size=(160, 160), grid=10, layer=3), pictures(160, 160)
    model = timm.create_model(f"local-dir:{features.encoder}", pretrained=True).eval()
    images = standardised(pixels, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    (maps,) = model.forward_intermediates(images, [2], intermediates_only=True)
    assert close(open_encoder(features, CPU).encode(pixels), maps.flatten(2).mT)


def test_an_open_clip_towers_cells_are_its_tokens(settings):
    import open_clip

    features = settings("open_clip vit")
    tower = open_clip.create_model(f"local-dir:{features.encoder}").visual.eval()
    tower.output_tokens = True
    assert close(open_encoder(features, CPU).encode(pictures()), tower(standardised(pictures()))[1])


def test_the_real_siglip_gives_what_its_own_processor_and_tower_do():
    name, pixels = "google/siglip-base-patch16-224", pictures(224, 224)[:1]
    features = Features(encoder=name, library="transformers", grid=14)
    inputs = transformers.AutoImageProcessor.from_pretrained(name)(pixels[0], return_tensors="pt")
    with torch.no_grad():
        tokens = transformers.SiglipVisionModel.from_pretrained(name)(**inputs).last_hidden_state
    assert close(open_encoder(features, CPU).encode(pixels), tokens)


def test_a_list_joins_each_cells_channels(settings):
    towers = settings("timm resnet"), settings("transformers clip", layer=1)
    listed = [x.model_dump(include={"encoder", "library", "layer"}) for x in towers]
    joined = open_encoder(settings("timm resnet", encoder=listed), CPU).encode(pictures())
    alone = [open_encoder(x, CPU).encode(pictures()) for x in towers]
    assert (joined == np.concatenate(alone, 2)).all()


@pytest.mark.parametrize(
    ("family", "stated"),
    [("transformers clip", "timm"), ("open_clip vit", "transformers"), ("timm vit", "open_clip")],
)
def test_the_library_that_can_load_a_model_is_named(settings, family, stated):
    with pytest.raises(UserError, match=f"set `library: {family.split()[0]}`"):
        open_encoder(settings(family, library=stated), CPU)


def test_a_model_that_is_nowhere_is_said_to_be(settings, tmp_path):
    with pytest.raises(UserError, match="is no folder here, and could not be fetched"):
        open_encoder(settings("transformers vit", encoder=str(tmp_path / "a/b")), CPU)


@pytest.mark.parametrize("key", ["layer", "finetune"])
def test_more_blocks_than_there_are_is_refused(settings, key):
    with pytest.raises(UserError, match=f"features.{key} is 4, .* has only 3 blocks"):
        open_encoder(settings("transformers vit", **{key: 4}), CPU)


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def copied(features, tmp_path):
    folder = shutil.copytree(features.encoder, tmp_path / "copy")
    return features.model_copy(update={"encoder": str(folder)}), folder


def rename_tensors(folder):
    (path,) = folder.glob("*.safetensors")
    tensors = {f"lab.{name}": tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"format": "pt"})


@pytest.mark.parametrize(
    "family", ["timm resnet", "transformers dinov2", "transformers clip", "open_clip vit"]
)
def test_a_checkpoint_with_other_key_names_is_refused(settings, tmp_path, family):
    features, folder = copied(settings(family), tmp_path)
    rename_tensors(folder)
    with pytest.raises(UserError, match=r"would stay random|Missing key"):
        open_encoder(features, CPU)


def test_a_timm_model_may_lack_its_classifier_and_nothing_else(settings, tmp_path):
    features, folder = copied(whole := settings("timm resnet"), tmp_path)
    edit_json(folder / "config.json", lambda config: config["model_args"].update(num_classes=3))
    expected = open_encoder(whole, CPU).encode(pictures())
    assert np.array_equal(open_encoder(features, CPU).encode(pictures()), expected)
    rename_tensors(folder)
    with pytest.raises(UserError, match="would stay random"):
        open_encoder(features, CPU)


def test_a_tower_like_biomedclips_needs_no_second_repository(settings, tmp_path):
    features, folder = copied(whole := settings("open_clip timm"), tmp_path)
    text = {"hf_model_name": str(tmp_path / "absent"), "hf_proj_type": "mlp"}
    edit_json(folder / "open_clip_config.json", lambda x: x["model_cfg"].update(text_cfg=text))
    expected = open_encoder(whole, CPU).encode(pictures())
    assert np.array_equal(open_encoder(features, CPU).encode(pictures()), expected)


def test_a_text_encoder_needs_its_vocabulary_and_all_its_weights(tmp_path):
    folder = write_text_encoder(tmp_path)
    what, where = TextEncoder(str(folder), 4, CPU).encode(["what", "where"])
    assert not np.allclose(what, where)
    for path in (*folder.glob("tokenizer*"), *folder.glob("vocab*")):
        path.unlink()
    with pytest.raises(UserError, match="has no vocabulary"):
        TextEncoder(str(folder), 4, CPU)
    rename_tensors(write_text_encoder(folder))
    with pytest.raises(UserError, match="would stay random"):
        TextEncoder(str(folder), 4, CPU)
