"""The mathematics against independent solvers and libraries."""

import math

import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from torchjd.aggregation import MGDA
from torchvision.ops import box_convert, generalized_box_iou_loss

from pipeline.config.settings import Contrastive
from pipeline.objectives.boxes import centred, corners, giou_loss
from pipeline.objectives.contrastive import contrastive_loss, dlr_weights
from pipeline.objectives.margins import add_margin, answer_shares
from pipeline.objectives.synergy import pareto_weights, without_conflicts
from pipeline.objectives.transport import relaxed_transport

seeds = st.integers(0, 2**31)


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


@given(seeds, st.integers(1, 8))
def test_pareto_weights_agree_with_a_general_solver(seed, dimensions):
    vectors = normal(seed, 3, dimensions)
    gram = (vectors @ vectors.T).numpy()
    solved = minimize(
        lambda alpha: alpha @ gram @ alpha,
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda alpha: alpha.sum() - 1},
        tol=1e-14,
    )
    alpha = pareto_weights(torch.from_numpy(gram)).numpy()
    assert alpha.min() >= 0 and alpha.sum() == pytest.approx(1)
    assert alpha @ gram @ alpha == pytest.approx(solved.fun, abs=1e-8)
    if dimensions >= 3:  # else the solution need not be unique
        assert alpha == pytest.approx(solved.x, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_pareto_weights_agree_with_torchjd(seed):
    vectors = normal(seed, 3, 10)
    expected = MGDA(epsilon=1e-9, max_iters=2000)(vectors)
    torch.testing.assert_close(
        pareto_weights(vectors @ vectors.T) @ vectors, expected, atol=5e-3, rtol=0
    )


@pytest.mark.parametrize("vectors", [torch.zeros(3, 2), torch.ones(3, 2), torch.eye(3)[:, :2]])
def test_gms_survives_zero_and_equal_gradients(vectors):
    gram = (vectors @ vectors.T).double()
    alpha = pareto_weights(gram)
    assert alpha.sum().item() == pytest.approx(1)
    torch.testing.assert_close(without_conflicts(gram, alpha), alpha)


def test_two_conflicting_gradients_lose_their_projections():
    vectors = torch.tensor([[1.0, 0, 0], [-1, 1, 0], [0, 0, 1]])
    mix = without_conflicts(vectors @ vectors.T, torch.ones(3))
    assert (mix @ vectors).tolist() == pytest.approx(
        [0.5, 1.5, 1]
    )  # (½, ½, 0) + (0, 1, 0) + (0, 0, 1)


@given(seeds)
def test_the_box_loss_and_its_gradient_agree_with_torchvision(seed):
    predicted, true = normal(seed, 2, 8, 4).sigmoid().requires_grad_()
    ours = giou_loss(corners(predicted), corners(true))
    theirs = generalized_box_iou_loss(
        *(box_convert(x, "cxcywh", "xyxy") for x in (predicted, true))
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), predicted) for x in (ours, theirs)))
    torch.testing.assert_close(centred(corners(true)), true)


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
    found = [
        relaxed_transport(cost, words, x).item()
        for x in ("image_to_question", "question_to_image", "both")
    ]
    assert found == pytest.approx([0.2, 0.3, 0.25])
    assert relaxed_transport(1 - torch.eye(2)[None], words) == 0


def test_margins_add_to_the_angle_until_it_passes_pi():
    found = add_margin(torch.tensor([1.0, 3.0]).cos(), torch.tensor(0.5))
    assert found.tolist() == pytest.approx([math.cos(1.5), math.cos(3) - 0.5 * math.sin(0.5)])


def test_question_types_of_high_entropy_get_no_prior():
    counts = torch.tensor([[1.0] * 22 + [0], [1.0] * 23])  # 4.46 and 4.52 bits
    assert answer_shares(counts, 4.5)[:, 0].tolist() == pytest.approx([1 / 22, 0])


def test_dlr_weights_follow_equations_14_and_15():
    expected = [math.log(1 + math.exp(1 / (4 * m))) for m in (3, 1)]
    assert dlr_weights(torch.tensor([[3.0, 1.0]]))[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("form", ["released", "paper"])
def test_a_batch_with_one_answer_has_no_contrastive_loss(form):
    joint = normal(0, 4, 3).requires_grad_()
    loss = contrastive_loss(joint, torch.zeros(4), torch.ones(4), Contrastive(form=form))
    loss.backward()
    assert loss == 0 and (joint.grad == 0).all()
