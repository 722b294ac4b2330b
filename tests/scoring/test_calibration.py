"""Calibration, against scikit-learn and against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.scoring.metrics import calibration_error, confident_half, risk_by_coverage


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
