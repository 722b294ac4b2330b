"""Metrics, selection rules, schedules and controls."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score
from torchvision.ops import box_iou

from pipeline.datasets import cedo_splits, endovis, slake_vqla
from pipeline.datasets.table import part, sample
from pipeline.evaluation.metrics import Predicted, iou, iou_published, score
from pipeline.evaluation.priors import predict_prior
from pipeline.evaluation.selection import held_out, select_epochs
from pipeline.training.schedule import one_cycle, plateau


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


def test_each_rule_reads_only_its_own_split():
    history = {"validation/accuracy": [1, 5, 5, 2], "test/accuracy": [1, 2, 9, 3]}
    assert select_epochs(history) == {"validation": 1, "last": 3, "test_best": 2}
    assert held_out(select_epochs(history)) == "validation"
    assert held_out(select_epochs({"test/accuracy": [9, 1]})) == "last"


def test_with_boxes_validation_goes_by_the_true_iou_and_the_oracle_by_the_published():
    curves = {"accuracy": [4, 2, 2], "iou": [0, 3, 0], "iou_published": [0, 0, 3]}
    history = {
        f"{split}/{name}": x for split in ("validation", "test") for name, x in curves.items()
    }
    assert select_epochs(history) == {"validation": 1, "last": 2, "test_best": 2}


def test_one_cycle_follows_pytorchs():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=1000)
    for step in range(999):
        assert one_cycle(step / 1000) == pytest.approx(theirs.get_last_lr()[0], abs=0.005)
        optimizer.step()
        theirs.step()


def test_the_plateau_schedule_never_watches_the_test_set():
    flat, rising = [1.0] * 11, list(range(11))
    assert plateau({"validation/accuracy": flat, "test/accuracy": rising}) == pytest.approx(0.64)
    assert plateau({"train/loss": rising[::-1], "test/accuracy": flat}) == 1


def test_priors_fall_back_from_the_question_to_its_type_to_all():
    pairs = [
        ("What is it?", "liver"),
        *[("What else?", "lung")] * 4,
        *[("Is it?", "yes")] * 2,
        ("Is that?", "no"),
    ]
    train = pd.DataFrame([sample("train", "", *pair) for pair in pairs])
    asked = ["what IS it?", "What now?", "Is it?", "Is this new?", "Why?"]
    rows = pd.DataFrame([sample("test", "", question, "") for question in asked])
    assert predict_prior(train, rows, "commonest").answers.tolist() == [
        "liver",
        "lung",
        "yes",
        "yes",
        "lung",
    ]
    assert predict_prior(train, rows, "rarer").answers.tolist() == [
        "liver",
        "lung",
        "no",
        "no",
        "lung",
    ]


def prior_scores(table, rule):
    test = part(table, "test")
    return score(test, predict_prior(part(table, "train"), test, rule))


def test_blind_scores_on_the_real_data(real_data):
    """Against figures measured apart from this code. Ties and folding move them a little."""
    slake, splits = real_data / "slake", real_data / "cedo-splits"
    cp = prior_scores(cedo_splits.read_slake_cp(slake, splits), "rarer")
    assert (cp["accuracy"], cp["accuracy_closed"]) == pytest.approx((58.3, 87.4), abs=0.6)
    rad = prior_scores(cedo_splits.read_vqa_rad_cp(real_data, splits), "rarer")
    assert (rad["accuracy"], rad["accuracy_closed"]) == pytest.approx((84.1, 96.0), abs=0.6)
    assert prior_scores(slake_vqla.read(slake), "commonest")["iou"] == pytest.approx(28, abs=1)


def test_median_boxes_on_the_endovis_sample(endovis_sample):
    scores = prior_scores(endovis.read_2018(endovis_sample), "commonest")
    assert (scores["iou_published"], scores["iou"]) == pytest.approx((65.6, 31.5), abs=0.2)
