"""OTAM's cost and its relaxed transport."""

import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import normal, seeds
from torch.nn import functional as F
from torch.testing import assert_close

from pipeline.methods.otas.otam import relaxed_transport, similarity


@given(
    seeds, st.integers(1, 6), st.sampled_from(["both", "image_to_question", "question_to_image"])
)
def test_relaxed_transport_ignores_padding_and_never_exceeds_the_exact_cost(
    seed, length, direction
):
    cost = normal(seed, 1, 5, 6).abs()
    real = cost[..., :length].contiguous()
    padded = relaxed_transport(cost, torch.arange(6)[None] < length, direction)
    torch.testing.assert_close(
        padded, relaxed_transport(real, torch.ones(1, length).bool(), direction)
    )
    assert padded.item() <= ot.emd2([], [], real[0].numpy()) + 1e-12


def test_relaxed_transport_by_hand():
    cost, words = torch.tensor([[[0.1, 0.5], [0.3, 0.9]]]), torch.ones(1, 2).bool()
    actual = [
        relaxed_transport(cost, words, x).item()
        for x in ("image_to_question", "question_to_image", "both")
    ]
    assert actual == pytest.approx([0.2, 0.3, 0.25])
    assert relaxed_transport(1 - torch.eye(2)[None], words) == 0


def test_similarity_is_the_mean_cosine_between_different_real_tokens():
    torch.manual_seed(0)
    tokens, mask = torch.randn(1, 5, 4), torch.tensor([[True] * 3 + [False] * 2])
    pairs = [
        F.cosine_similarity(tokens[0, i], tokens[0, j], 0) for i, j in ((0, 1), (0, 2), (1, 2))
    ]
    assert_close(similarity(tokens, mask), sum(pairs) / 3)
    assert_close(similarity(tokens[:, :1] * torch.rand(1, 5, 1), mask), torch.tensor(1.0))
