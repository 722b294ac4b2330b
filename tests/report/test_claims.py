"""A paper's answer, for whichever of its main claims have run."""

import pytest

from pipeline.datasets.catalogue import DATASETS
from pipeline.report.claims import Basis, answer
from pipeline.results.effects import with_verdict
from pipeline.results.frames import HELD_OUT, ORACLE, EffectLine
from pipeline.scoring.intervals import Effect

GAIN, NO_GAIN, UNSURE, LOSS = (1, 3), (-1, 1), (-4, 4), (-3, -1)


def claim(dataset, interval, metric="accuracy", runs=3, as_published=False):
    """The paper has +2 on EndoVis. With no `interval`, one seed has run; with no `runs`, none."""
    data = DATASETS[dataset]
    line = EffectLine(
        *("study", "a", "b", ("OTAS", "CAT-ViL"), dataset, data.title, metric, HELD_OUT),
        seeds=runs,
        folds=runs if data.folds else 0,
        all_folds=data.folds,
        main=True,
        published=2.0,
        comparable=2.0 if dataset.startswith("endovis") else None,
        as_published=as_published,
    )
    lines, effect = (line, line._replace(rule=ORACLE)), Effect(sum(interval or [0]) / 2, interval)
    return tuple(with_verdict(x, effect, synthetic=False) if runs else x for x in lines)


def answered(*claims):
    return answer("OTAS", list(claims), "published size", synthetic=False)


@pytest.mark.parametrize(
    ("intervals", "reproduces"),
    [
        ([GAIN, GAIN], "yes"),
        ([GAIN, UNSURE], "yes"),
        ([GAIN, NO_GAIN], "unknown"),
        ([UNSURE, NO_GAIN], "no"),
        ([LOSS, NO_GAIN], "no"),
        ([UNSURE, UNSURE], "unknown"),
    ],
)
def test_on_the_papers_data(intervals, reproduces):
    result = answered(*map(claim, ["endovis18", "endovis17"], intervals))
    assert (result["reproduces"], result["basis"]) == (reproduces, Basis.PAPERS_DATA)


def test_a_yes_needs_every_metric_of_the_main_result():
    claims = claim("endovis18", GAIN), claim("endovis18", None, "iou", runs=0)
    assert answered(*claims)["reproduces"] == "unknown"


def test_runs_under_the_papers_own_conditions_outrank_the_others():
    claims = claim("endovis18", NO_GAIN), claim("endovis18", GAIN, as_published=True)
    assert answered(*claims)["reproduces"] == "yes"


@pytest.mark.parametrize(("surgical_folds", "effect"), [(5, "+2.0"), (2, "−2.0")])
def test_other_data_never_settles_it_and_the_fullest_stands_in(surgical_folds, effect):
    result = answered(
        claim("endovis18", None, runs=0),
        claim("m2cai-vqla-cv", GAIN, runs=surgical_folds),
        claim("slake-vqla-cv", LOSS, runs=5),
    )
    assert (result["reproduces"], result["basis"]) == ("unknown", Basis.OTHER_DATA)
    assert effect in result["sentences"][1]


@pytest.mark.parametrize(
    ("dataset", "interval", "gain"),
    [
        ("endovis18", GAIN, "+2.0 [+1.0, +3.0]"),
        ("endovis18", LOSS, "−2.0 [−3.0, −1.0]"),
        ("endovis18", None, None),
        ("m2cai-vqla-cv", GAIN, None),
    ],
)
def test_a_further_study_on_the_papers_data_is_quoted_but_decides_nothing(dataset, interval, gain):
    further = tuple(x._replace(study="cedo_resnet50") for x in claim(dataset, interval))
    result = answer("CEDO", [claim("endovis18", NO_GAIN)], "published size", False, [further])
    assert result["reproduces"] == "no"
    quoted = [x for x in result["sentences"] if x.startswith("With ResNet50 features")]
    assert [gain in x for x in quoted] == ([True] if gain else [])


def test_one_seed_or_no_main_claim_gives_no_answer():
    for result in (answered(claim("endovis18", None, runs=1)), answered()):
        assert (result["reproduces"], result["basis"]) == ("unknown", Basis.NOWHERE)
