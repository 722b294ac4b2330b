"""The metrics against independent libraries."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score
from torchvision.ops import box_iou

from pipeline.scoring.metrics import Predicted, iou, iou_published, score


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
