"""MHO's learning rates."""

import pytest
from tiny import RMLVQA, ROWS, build

from pipeline.training.step import Stepper


@pytest.mark.parametrize("mho", [False, True])
def test_mho_moves_each_modality_at_its_own_rate(mho):
    """Adam's first step moves a weight by its learning rate."""
    rates = {"enabled": mho, "question": 0.01, "image": 0.02, "classifier": 0.03}
    settings, data, model = build(RMLVQA | {"mho": rates})
    before = {name: x.clone() for name, x in model.state_dict().items()}
    Stepper(model, settings, data.vocabulary.counts).step(data.train.batch(ROWS))
    expected = {
        "network.gru.weight_hh_l0": 0.01,
        "network.question_fc.0.weight": 0.01,
        "network.key_fc.0.weight": 0.02,
        "network.image_fc.0.weight": 0.02,
        "network.head.2.weight": 0.03,
        "network.embedding.weight": 0.002,
        "margin_head.weight": 0.002,
    }
    moved = {
        name: (model.state_dict()[name] - before[name]).abs().max().item() for name in expected
    }
    assert moved == pytest.approx(expected if mho else dict.fromkeys(expected, 0.002), rel=0.02)
