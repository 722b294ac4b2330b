"""OTAS's attention, and OTAS at published size."""

import numpy as np
import pytest
import torch
from projects import shipped_params

from pipeline.bench.steps import ENDOVIS
from pipeline.config.loading import checked_params
from pipeline.layers.attention import attend
from pipeline.planning.studies import plan_studies
from pipeline.training.dummy_data import make_data
from pipeline.training.model import Model
from pipeline.training.step import Stepper

VIT = "google/vit-base-patch16-224"  # DeiT-Base's shape


@pytest.mark.slow
def test_the_paper_profiles_otas_takes_a_step_from_pretrained_weights():
    params = shipped_params() | {"profile": "paper"}
    params["methods"]["otas"]["trunk"]["weights"] = VIT
    runs = plan_studies(checked_params(params))[0].runs
    settings = next(run.settings for run in runs if run.row == "otas")
    data = make_data(settings, ENDOVIS, torch.device("cpu"))
    torch.manual_seed(0)
    model = Model(settings, data.shapes)
    model.network.load_pretrained()
    assert model.network.trunk.blocks[11].fc1.weight.shape == (3072, 768)

    stepper, batch = (
        Stepper(model.eval(), settings, data.vocabulary.counts),
        data.train.batch(np.arange(2)),
    )
    before = stepper.step(batch)["loss"]
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert stepper.backward(batch)["loss"] < before


def test_attention_is_pytorchs_with_queries_from_one_side_and_keys_from_the_other():
    query, key, value = torch.randn(3, 2, 5, 8)
    theirs = torch.nn.MultiheadAttention(8, 2, bias=False, batch_first=True)
    theirs.in_proj_weight.data, theirs.out_proj.weight.data = (
        torch.eye(8).repeat(3, 1),
        torch.eye(8),
    )
    words = torch.arange(5) < torch.tensor([[3], [5]])
    expected = theirs(query, key, value, key_padding_mask=~words)[0]
    torch.testing.assert_close(attend(query, key, value, 2, words), expected)
