"""RMLVQA's margins and its prediction."""

import math

import pytest
import torch
from tiny import CEDO, ROWS, build

from pipeline.methods.cedo.margins import add_margin, answer_shares


def test_rmlvqa_predicts_from_both_heads():
    _, data, model = build(CEDO)
    batch = data.train.batch(ROWS)
    output = model(batch.image, batch.questions)
    cosine, plain = (x / x.norm(dim=1, keepdim=True) for x in (output.cosine, output.logits))
    torch.testing.assert_close(
        2 * model.probabilities(output), cosine.softmax(1) + (plain / 0.2).softmax(1)
    )


def test_margins_add_to_the_angle_until_it_passes_pi():
    actual = add_margin(torch.tensor([1.0, 3.0]).cos(), torch.tensor(0.5))
    assert actual.tolist() == pytest.approx([math.cos(1.5), math.cos(3) - 0.5 * math.sin(0.5)])


def test_question_types_of_high_entropy_get_no_prior():
    counts = torch.tensor([[1.0] * 22 + [0], [1.0] * 23])  # 4.46 and 4.52 bits
    assert answer_shares(counts, 4.5)[:, 0].tolist() == pytest.approx([1 / 22, 0])
