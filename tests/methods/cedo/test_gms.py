"""GMS against independent solvers and the plain step."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from tiny import CEDO, ROWS, build, gradients, normal, seeds
from torchjd.aggregation import MGDA

from pipeline.bench import plain_cedo
from pipeline.methods.cedo import gms
from pipeline.methods.cedo.gms import pareto_weights, without_conflicts
from pipeline.training.step import Stepper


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


@pytest.mark.parametrize("others", ["joint", "all"])
def test_the_cpu_fast_path_gives_the_gradients_of_plain_autograd(monkeypatch, others):
    settings, data, model = build(CEDO | {"gms": {"enabled": True, "others": others}})
    stepper, batch = Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)

    def step():
        torch.manual_seed(0)
        stepper.backward(batch)
        return gradients(model)

    with patch.object(gms, "gradients_in_one_walk", wraps=gms.gradients_in_one_walk) as fast_path:
        fast = step()
        monkeypatch.setattr(gms, "find_cpu_gru", lambda loss: None)
        torch.testing.assert_close(fast, step(), rtol=1e-3, atol=2e-6)
    assert fast_path.call_count == 1


def test_gms_agrees_with_the_plain_version_while_gradients_conflict():
    settings, data, model = build(CEDO)
    counts, conflicts = data.vocabulary.counts, 0
    stepper = Stepper(model, settings, counts)
    for step in range(7):
        batch = data.train.batch(ROWS + 16 * step)
        plain_cedo.backward(model, settings, counts, batch)
        expected = gradients(model)
        conflicts += stepper.step(batch)["gms_conflict_rate"] > 0
        torch.testing.assert_close(gradients(model), expected, rtol=1e-3, atol=2e-6)
    assert conflicts
