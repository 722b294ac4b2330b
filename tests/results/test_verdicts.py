"""From an interval to a verdict."""

import pytest

from pipeline.config.studies import Claim
from pipeline.report.claims import effect_text
from pipeline.results.effects import with_verdict
from pipeline.results.frames import ORACLE, EffectLine
from pipeline.scoring.intervals import Effect

LINE = EffectLine("study", "a", "b", ("A", "B"), "slake", "SLAKE", "accuracy", ORACLE)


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
    line = LINE._replace(bounds=Claim(row="a", against="b", **bounds).bounds)
    effect = Effect(0, interval)
    assert with_verdict(line, effect, synthetic=False).verdict == expected
    assert with_verdict(line, effect, synthetic=True).verdict == "no verdict"


@pytest.mark.parametrize(
    ("interval", "paper", "expected"),
    [
        ((-1, 1), 2, "smaller than published"),
        ((-1, 2), 2, "inconclusive"),
        ((-1, 1), None, "inconclusive"),
        ((0.5, 1), 2, "supported"),
        ((-2, -1), 2, "contradicted"),
    ],
)
def test_an_interval_that_holds_0_and_lies_below_the_published_effect(interval, paper, expected):
    assert (
        with_verdict(LINE._replace(comparable=paper), Effect(0, interval), False).verdict
        == expected
    )


@pytest.mark.parametrize(
    ("interval", "paper", "text"),
    [
        ((0.2, 4.8), None, "+2.5 [+0.2, +4.8]"),
        ((-0.03, 5.03), None, "+2.50 [−0.03, +5.03]"),
        ((0.004, 4.996), None, "+2.500 [+0.004, +4.996]"),
        ((-1, 1.97), 1.98, "+2.50 [−1.00, +1.97]"),
    ],
)
def test_rounding_never_contradicts_a_verdict(interval, paper, text):
    assert effect_text(LINE._replace(effect=2.5, interval=interval, comparable=paper)) == text
