"""The controls that need no training."""

import pandas as pd
import pytest

from pipeline.datasets.readers import cedo_splits, endovis
from pipeline.datasets.readers.slake import read_vqla
from pipeline.datasets.table import part, sample
from pipeline.scoring.audit import predict_prior
from pipeline.scoring.metrics import score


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
    assert prior_scores(read_vqla(slake), "commonest")["iou"] == pytest.approx(28, abs=1)


def test_median_boxes_on_the_endovis_sample(endovis_sample):
    scores = prior_scores(endovis.read_2018(endovis_sample), "commonest")
    assert (scores["iou_published"], scores["iou"]) == pytest.approx((65.6, 31.5), abs=0.2)
