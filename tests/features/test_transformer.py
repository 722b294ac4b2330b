"""A vision transformer as the image encoder."""

import numpy as np
import pytest
import torch
from projects import write_transformer

from pipeline.config.settings import Features
from pipeline.errors import UserError
from pipeline.features.transformer import TransformerEncoder


def test_a_transformers_cells_are_its_patch_tokens_in_order(tmp_path):
    from transformers import AutoModel

    features = Features(
        encoder=str(write_transformer(tmp_path)), library="transformers", size=(32, 32), grid=4
    )
    pixels = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    inputs = torch.tensor((pixels / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]).float()
    tokens = AutoModel.from_pretrained(tmp_path)(inputs.permute(0, 3, 1, 2)).last_hidden_state
    found = TransformerEncoder(features, torch.device("cpu")).encode(pixels)
    assert found == pytest.approx(tokens[:, 1:].detach().numpy(), abs=3e-3)
    with pytest.raises(UserError, match="could not be loaded by transformers"):
        TransformerEncoder(
            features.model_copy(update={"encoder": str(tmp_path / "a/b")}), torch.device("cpu")
        )
