"""From an interval to a verdict."""

import pytest

from pipeline.config.review import Claim
from pipeline.evaluation.intervals import Effect
from pipeline.reporting.claims.verdicts import verdict


@pytest.mark.parametrize(
    ("bounds", "interval", "expected"),
    [
        ({}, (0.1, 3), "supported"),
        ({}, (-0.1, 3), "inconclusive"),
        ({}, (0, 0), "inconclusive"),
        ({}, (-3, -0.1), "contradicted"),
        ({}, None, "no verdict"),
        ({"at_least": -1}, (-0.9, 0), "supported"),
        ({"at_most": -40}, (-25, -15), "contradicted"),
        ({"at_most": -40}, (-55, -45), "supported"),
        ({"at_least": -1, "at_most": 1}, (-0.5, 1.5), "inconclusive"),
    ],
)
def test_verdicts(bounds, interval, expected):
    claim, effect = Claim(row="a", against="b", **bounds), Effect(0, interval)
    assert verdict(claim, effect, synthetic=False).verdict == expected
    assert verdict(claim, effect, synthetic=True).verdict == "no verdict"
