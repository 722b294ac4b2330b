"""Intervals, against simulated effects and against textbook cases."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import fractional_matrix_power
from scipy.special import expit

from pipeline.scoring.intervals import (
    Effect,
    Score,
    cluster_unit,
    clustered_score,
    clusters_of,
    few_patients_note,
    fold_effect,
    holm,
    mean_effect,
    mean_score,
    paired_effect,
    sampled_difference,
    share_effect,
    time_effect,
)
from pipeline.scoring.metrics import Predicted, score

IMAGES, SEEDS, TRIALS, FOLD_TRIALS, GAIN = 96, 3, 1000, 400, 0.3


def simulate(random, seed_spread, image_spread, seeds=SEEDS):
    """Right and wrong answers of two models, on images with 1 to 20 questions each."""
    images = np.repeat(np.arange(IMAGES), random.integers(1, 21, IMAGES))
    hardness = random.normal(size=IMAGES)[images] + random.normal(size=len(images))
    liking = image_spread * random.normal(size=(2, 1, IMAGES))[..., images]
    luck = seed_spread * random.normal(size=(2, seeds, 1))
    chance = expit(np.array([GAIN, 0])[:, None, None] + hardness + liking + luck)
    right = 100.0 * (random.random(chance.shape) < chance)
    pairs = [tuple(mean_score(x[seed], images) for x in right) for seed in range(seeds)]
    return pairs, (right[0] - right[1]).mean(0)


@pytest.mark.slow
@pytest.mark.parametrize(("seed_spread", "image_spread"), [(0, 0), (0, 1), (0.1, 0.5), (0.5, 0.2)])
def test_intervals_cover_a_known_effect_about_95_times_in_100(seed_spread, image_spread):
    spread = np.sqrt(2 + seed_spread**2 + image_spread**2)
    true = 100 * stats.norm.expect(lambda z: expit(GAIN + spread * z) - expit(spread * z))
    random, covered, naive = np.random.default_rng(0), 0, 0
    for _ in range(TRIALS):
        pairs, by_question = simulate(random, seed_spread, image_spread)
        low, high = paired_effect(pairs).interval
        covered += low <= true <= high
        naive += abs(by_question.mean() - true) <= 1.96 * stats.sem(by_question)
    assert 0.925 <= covered / TRIALS <= 0.98
    if image_spread:  # an interval that takes questions as independent fails here
        assert naive / TRIALS < 0.85


@pytest.mark.slow
@pytest.mark.parametrize(("fold_spread", "image_spread"), [(0, 0), (0, 1), (0.1, 0.5), (0.5, 0.2)])
def test_intervals_over_folds_cover_it_as_often(fold_spread, image_spread):
    """Each fold has its own images and its own luck in training."""
    spread = np.sqrt(2 + fold_spread**2 + image_spread**2)
    true = 100 * stats.norm.expect(lambda z: expit(GAIN + spread * z) - expit(spread * z))
    random, covered = np.random.default_rng(0), 0
    for _ in range(FOLD_TRIALS):
        folds = [simulate(random, fold_spread, image_spread, seeds=1)[0] for _ in range(5)]
        low, high = fold_effect(folds).interval
        covered += low <= true <= high
    assert 0.93 <= covered / FOLD_TRIALS <= 0.995


def test_a_p_value_is_the_t_tests():
    first, second = [70, 73, 71, 75], [69, 70, 71, 70]
    pairs = [
        (Score(a, np.zeros(5)), Score(b, np.zeros(5))) for a, b in zip(first, second, strict=True)
    ]
    for value in (0, 1, 9):
        expected = stats.ttest_1samp(np.subtract(first, second), value).pvalue
        assert paired_effect(pairs).p_value(value) == pytest.approx(expected)
    expected = stats.ttest_1samp(np.log(np.divide(first, second)), np.log(0.9)).pvalue
    assert time_effect(first, second).p_value(-10) == pytest.approx(expected)


@given(st.lists(st.integers(0, 1000).map(lambda x: x / 10_000), max_size=5))
def test_holm_is_the_closed_test_of_bonferronis(values):
    """A test survives if every set of tests that holds it has one below 0.05 over its size."""
    sets = [x for size in range(1, 6) for x in combinations(range(len(values)), size)]
    expected = [
        all(min(values[n] for n in x) * len(x) <= 1 - 0.95 for x in sets if own in x)
        for own in range(len(values))
    ]
    assert holm(values) == expected


def test_with_identical_seeds_it_is_the_paired_t_interval_over_images():
    first, second = np.random.default_rng(0).random((2, 30))
    images = np.tile(np.arange(30), 4)  # asking again adds nothing
    pair = tuple(mean_score(np.tile(x, 4), images) for x in (first, second))
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert paired_effect([pair] * 3).interval == pytest.approx(tuple(expected))


def test_with_identical_images_it_is_the_paired_t_interval_over_seeds():
    first, second = [70, 73, 71], [69, 70, 71]
    pairs = [
        (Score(a, np.zeros(5)), Score(b, np.zeros(5))) for a, b in zip(first, second, strict=True)
    ]
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert paired_effect(pairs).interval == pytest.approx(tuple(expected))
    assert paired_effect(pairs[:1]) == Effect(1, None)


def test_a_time_is_compared_by_its_ratio():
    effect = time_effect([5, 11, 19], [10, 20, 40])
    expected = stats.ttest_rel(np.log([5, 11, 19]), np.log([10, 20, 40])).confidence_interval()
    assert effect.interval == pytest.approx(100 * np.expm1(expected))


@pytest.mark.parametrize(
    "metric",
    [
        *("accuracy", "accuracy_open", "accuracy_closed", "yes_no_balanced", "f1_macro"),
        *("iou", "iou_published"),
    ],
)
def test_the_split_by_image_keeps_each_metrics_value(metric):
    random = np.random.default_rng(1)
    answers = random.choice(["yes", "yes", "no", "liver"], (2, 50)).astype(object)
    boxes = np.sort(random.random((2, 50, 2, 2)), 2).reshape(2, 50, 4)
    truth = pd.DataFrame(boxes[0], columns=["x1", "y1", "x2", "y2"]).assign(
        image=random.integers(9, size=50),
        answer=answers[0],
        answer_type=np.where(answers[0] == "liver", "open", "closed"),
    )
    predicted = Predicted(answers[1], boxes[1])
    found = clustered_score(truth, predicted, metric)
    assert found.mean == pytest.approx(score(truth, predicted)[metric], abs=1e-4)
    assert found.by_image.sum() == pytest.approx(0, abs=1e-9) and found.by_image.any()


def test_leaving_out_images_splits_a_mean_as_the_exact_formula_does():
    random = np.random.default_rng(0)
    truth = pd.DataFrame({"image": np.arange(60) // 3, "answer": random.choice(["a", "b"], 60)})
    predicted = Predicted(random.choice(["a", "b"], 60).astype(object))
    exact = clustered_score(truth, predicted, "accuracy")
    found = clustered_score(truth, predicted, lambda x, y: 100 * (x["answer"] == y.answers).mean())
    assert [found.mean, *found.by_image] == pytest.approx([exact.mean, *exact.by_image])


ANSWERS = st.lists(st.sampled_from([0.0, 100.0]), min_size=4, max_size=4).map(np.array)


@given(st.lists(st.tuples(ANSWERS, ANSWERS), min_size=2, max_size=3))
def test_an_interval_holds_its_mean_and_stays_in_the_possible_range(seeds):
    pairs = [tuple(mean_score(x, np.array([0, 0, 1, 2])) for x in pair) for pair in seeds]
    limits = [
        (paired_effect(pairs), -100),
        (fold_effect([[pair] for pair in pairs]), -100),
        (sampled_difference(*pairs[0], 4), -100),
        (share_effect([first for first, _ in pairs]), 0),
    ]
    for effect, least in limits:
        low, high = effect.interval
        assert least <= low <= effect.mean + 1e-9 and effect.mean - 1e-9 <= high <= 100


@pytest.mark.parametrize("right", [0, 7, 100, 400])
def test_a_share_of_independent_questions_has_wilsons_interval(right):
    values = 100.0 * (np.arange(400) < right)
    expected = stats.binomtest(right, 400).proportion_ci(method="wilson")
    found = share_effect([mean_score(values, np.arange(400))]).interval
    assert found == pytest.approx(100 * np.array(expected), abs=0.03)


def test_a_few_questions_that_go_one_way_prove_nothing():
    right, wrong = (mean_score(np.full(3, value), np.arange(3)) for value in (100.0, 0.0))
    assert sampled_difference(right, wrong, 3).p_value(0) > 0.05
    low, high = sampled_difference(right, right, 3).interval
    assert low < 0 < high


def test_patients_are_the_units_unless_they_are_too_few():
    truth = pd.DataFrame({"image": list("abcdefghij"), "patient": [*"11223345", "", ""]})
    assert clusters_of(truth).tolist() == [0, 0, 1, 1, 2, 2, 3, 4, 5, 6]
    assert (cluster_unit(truth), few_patients_note(truth)) == ("patient", "")
    few = truth.drop(index=7)
    assert cluster_unit(few) == "image" and "(4)" in few_patients_note(few)


@pytest.mark.slow
def test_over_folds_the_frames_of_a_video_are_not_taken_as_independent():
    """Two equal models, each of which happens to suit some videos. A fold tests on two."""
    random, frames = np.random.default_rng(0), np.arange(200)
    over_folds = over_frames = 0
    for _ in range(FOLD_TRIALS):
        chance = expit(random.normal(size=(4, 2, 2))).repeat(100, axis=2)
        right = 100.0 * (random.random(chance.shape) < chance)
        folds = [[(mean_score(a, frames), mean_score(b, frames))] for a, b in right]
        over_folds += fold_effect(folds).p_value(0) < 0.05
        over_frames += stats.ttest_rel(right[:, 0].ravel(), right[:, 1].ravel()).pvalue < 0.05
    assert over_folds / FOLD_TRIALS < 0.075 and over_frames / FOLD_TRIALS > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("patients", [5, 12, 40])
@pytest.mark.parametrize("patient_spread", [0, 1])
def test_intervals_cover_with_patients_of_unequal_size(patients, patient_spread):
    random, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(TRIALS):
        sizes = np.ceil(random.lognormal(2.3, 1, patients)).astype(int)
        clusters = np.repeat(np.arange(patients), sizes)
        chance = expit(patient_spread * random.normal(size=(2, patients)))[:, clusters]
        a, b = (mean_score(x, clusters) for x in 100.0 * (random.random(chance.shape) < chance))
        effects = sampled_difference(a, b, len(clusters)), share_effect([a])
        covered += [
            x.interval[0] <= true <= x.interval[1] for x, true in zip(effects, (0, 50), strict=True)
        ]
    assert all(0.93 <= share <= 0.995 for share in covered / TRIALS)


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6))
def test_the_variance_and_its_degrees_of_freedom_are_those_of_cr2s_matrices(sizes):
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    values, count = np.random.default_rng(0).random(len(clusters)), len(clusters)
    member = np.eye(len(sizes))[clusters]
    residual = np.eye(count) - 1 / count
    rows = []
    for inside in member.T.astype(bool):
        root = fractional_matrix_power(residual[np.ix_(inside, inside)], -0.5).real
        rows.append(root.sum(0) @ residual[inside] / count)
    form = np.array(rows) @ member @ member.T @ np.array(rows).T
    expected = np.square(np.array(rows) @ values).sum(), np.trace(form) ** 2 / np.square(form).sum()
    (spread,) = mean_effect([mean_score(values, clusters)]).spreads
    assert spread == pytest.approx(expected)
