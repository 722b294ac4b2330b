"""The metrics and calibration, against independent libraries and their definitions."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score
from torchvision.ops import box_iou

from pipeline.scoring.metrics import (
    Predicted,
    calibration_error,
    confident_half,
    iou,
    iou_published,
    risk_by_coverage,
    score,
)


@given(st.integers(0, 2**31))
def test_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = np.array(
        ["yes", "no", *random.choice(["yes", "no", "lung", "unseen"], 20)], dtype=object
    )
    said = random.choice(["yes", "no", "lung", "never true"], 22).astype(object)
    is_open = np.arange(22) % 3 == 0
    table = pd.DataFrame({"answer": truth, "answer_type": np.where(is_open, "open", "closed")})
    expected = {
        "accuracy": accuracy_score(truth, said),
        "accuracy_open": accuracy_score(truth[is_open], said[is_open]),
        "accuracy_closed": accuracy_score(truth[~is_open], said[~is_open]),
        "yes_no_balanced": recall_score(truth, said, labels=["yes", "no"], average="macro"),
        "f1_macro": f1_score(truth, said, average="macro"),
    }
    percent = {name: 100 * value for name, value in expected.items()}
    assert score(table, Predicted(said)) == pytest.approx(percent, abs=1e-4)


@given(st.integers(0, 2**31))
def test_iou_agrees_with_torchvision(seed):
    first, second = np.sort(np.random.default_rng(seed).random((2, 9, 2, 2)), 2).reshape(2, 9, 4)
    expected = box_iou(torch.from_numpy(first), torch.from_numpy(second)).diagonal().numpy()
    assert iou(first, second) == pytest.approx(expected)


def test_the_published_formula_rewards_boxes_that_only_touch():
    first, second = np.array([[[0, 0, 0.2, 0.2]], [[0.2, 0, 0.4, 0.2]]])
    assert iou(first, second) == 0
    assert iou_published(first, second) == pytest.approx(0.714, abs=1e-3)


@pytest.mark.slow
def test_the_error_is_the_weighted_gap_of_scikit_learns_curve():
    from sklearn.calibration import calibration_curve

    random = np.random.default_rng(0)
    chances = random.random(500)
    right = random.random(500) < chances**2
    observed, stated = calibration_curve(right, chances, n_bins=15)
    counts, _ = np.histogram(chances, 15, (0, 1))
    expected = 100 * np.average(np.abs(observed - stated), weights=counts)
    assert calibration_error(chances, right) == pytest.approx(expected)


def test_risk_is_the_error_of_the_surest_answers():
    chances, right = np.array([0.2, 1, 0.6, 0.8]), np.array([1, 1, 0, 0])
    assert risk_by_coverage(chances, right) == pytest.approx([0, 50, 200 / 3, 50])
    assert confident_half(chances, right) == 50


@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.booleans()), min_size=1))
def test_the_order_of_rows_that_tie_does_not_matter(rows):
    chances, right = np.array(rows, float).T
    backwards = risk_by_coverage(chances[::-1], right[::-1])
    assert risk_by_coverage(chances, right) == pytest.approx(backwards)
    assert backwards[-1] == pytest.approx(100 - 100 * right.mean())
