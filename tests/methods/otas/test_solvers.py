"""Sinkhorn and IPOT against POT."""

import numpy as np
import ot
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from pipeline.methods.otas.otam import transport_distance, transport_plan
from pipeline.methods.otas.solvers import ipot, sinkhorn
from pipeline.methods.otas.spec import Transport

SEEDS, LENGTHS = st.integers(0, 10_000), (1, 3, 6)


def padded_costs(seed, dtype=torch.float64):
    """Three samples. Padding is the cheapest target, so any mass that leaks there shows."""
    cost = torch.tensor(np.random.default_rng(seed).uniform(0, 2, (3, 5, 6)), dtype=dtype)
    words = torch.arange(6) < torch.tensor(LENGTHS)[:, None]
    return cost * words[:, None], words


def unpadded(cost):
    return [x[:, :length].double().numpy() for x, length in zip(cost, LENGTHS, strict=True)]


@pytest.mark.filterwarnings("ignore:Sinkhorn did not converge")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("epsilon", [1, 0.1, 0.002])
@settings(max_examples=5)
@given(SEEDS)
def test_sinkhorn_agrees_with_pot(epsilon, dtype, seed):
    cost, words = padded_costs(seed, dtype)
    plans = sinkhorn(cost, words, epsilon, 50)
    assert not (plans * ~words[:, None]).any()
    for plan, real in zip(unpadded(plans), unpadded(cost), strict=True):
        expected = ot.sinkhorn([], [], real, epsilon, "sinkhorn_log", numItermax=50, stopThr=0)
        np.testing.assert_allclose(plan, expected, atol=1e-4)


@pytest.mark.parametrize("beta", [0.5, 0.05])
@settings(max_examples=4)
@given(SEEDS)
@pytest.mark.slow
def test_ipot_reaches_pots_exact_cost(beta, seed):
    cost, words = padded_costs(seed, torch.float32)
    plans = ipot(cost, words, beta, 1500)
    assert not (plans * ~words[:, None]).any()
    exact = [ot.emd2([], [], real) for real in unpadded(cost)]
    np.testing.assert_allclose((plans * cost).sum((1, 2)), exact, atol=2e-3)


def test_ipots_first_round_is_pots_sinkhorn_round_also_where_the_kernel_underflows():
    cost, words = padded_costs(0, torch.float32)
    for plan, real in zip(unpadded(ipot(cost, words, 0.002, 1)), unpadded(cost), strict=True):
        expected = ot.sinkhorn([], [], real, 0.002, "sinkhorn_log", numItermax=1, warn=False)
        np.testing.assert_allclose(plan, expected, atol=1e-4)


@pytest.mark.parametrize(
    "values",
    [{"solver": "sinkhorn"}, {"solver": "ipot"}, {}]
    + [{"direction": name} for name in ("image_to_question", "question_to_image")],
)
def test_the_plan_is_the_gradient_of_the_distance_and_moves_all_the_mass(values):
    (cost, words), chosen = padded_costs(1), Transport(**values)
    transport_distance(cost.requires_grad_(), words, chosen).sum().backward()
    assert_close(cost.grad, transport_plan(cost, words, chosen))
    assert_close(cost.grad.sum((1, 2)), torch.ones(3).double())
