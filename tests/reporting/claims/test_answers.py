"""A paper's answer, for whichever of its main claims have run."""

from types import SimpleNamespace

import pandas as pd
import pytest

from pipeline.config.studies import Claim
from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.claims.answers import Basis, answer
from pipeline.reporting.claims.conditions import Difference
from pipeline.reporting.claims.ledger import Ledger
from pipeline.reporting.claims.verdicts import NOT_RUN, Finding, Judged, verdict
from pipeline.scoring.intervals import Effect

GAIN, NO_GAIN, UNSURE, LOSS = (1, 3), (-1, 1), (-4, 4), (-3, -1)
FEATURES = Difference("Image features", "detector regions", "a grid")


def line(dataset, interval, metric="accuracy", runs=3, differences=(FEATURES,), row="OTAS"):
    """The paper has +2 on EndoVis. With no `interval`, one seed has run; with no `runs`, none."""
    claim = Claim(row="a", against="b", metric=metric, main=True)
    source = dataset if dataset.startswith("endovis") else "endovis18"
    effect = Effect(sum(interval or [0]) / 2, interval)
    held_out, oracle = (verdict(claim, effect, False, x) for x in (None, 2))
    if not runs:
        held_out = oracle = Finding(NOT_RUN)
    folds = range(runs) if DATASETS[dataset].folds else [None] * runs
    pairs = [(SimpleNamespace(run=SimpleNamespace(fold=fold)),) * 2 for fold in folds]
    about = "study", "text", claim, dataset, DATASETS[dataset].title, 2.0, source
    return Judged(*about, held_out, oracle, pairs, list(differences), (row, "CAT-ViL"))


def answered(*lines, synthetic=False):
    return answer(Ledger("OTAS", [], list(lines), pd.DataFrame()), "published size", synthetic)


@pytest.mark.parametrize(
    ("intervals", "reproduces", "words"),
    [
        ([GAIN, GAIN], "yes", "(our intervals show a gain)"),
        ([GAIN, UNSURE], "yes", "(our intervals show a gain on EndoVis-18)"),
        (
            [GAIN, NO_GAIN],
            "unknown",
            "a gain on EndoVis-18; our intervals rule that out on EndoVis-17",
        ),
        ([UNSURE, NO_GAIN], "no", "(our intervals rule that out on EndoVis-17)"),
        ([LOSS, NO_GAIN], "no", "gains −2.0 to +0.0 points on EndoVis-18 and EndoVis-17, where"),
        ([UNSURE, UNSURE], "unknown", "(our intervals are too wide to tell)"),
    ],
)
def test_on_the_papers_data(intervals, reproduces, words):
    found = answered(*map(line, ["endovis18", "endovis17"], intervals))
    assert (found.reproduces, found.basis) == (reproduces, Basis.PAPERS_DATA)
    assert words in found.sentences[1] and "where the paper has +2.0" in found.sentences[1]
    assert found.sentences[2].endswith("in image features (a grid in place of detector regions).")


def test_a_yes_needs_every_metric_of_the_main_result():
    found = answered(line("endovis18", GAIN), line("endovis18", None, "iou", runs=0))
    assert found.reproduces == "unknown" and found.sentences[0] == (
        "OTAS's main result, that it beats CAT-ViL in accuracy and CAT-ViL in IoU, "
        "shows only in part."
    )


def test_runs_under_the_papers_own_conditions_outrank_the_others():
    exact = line("endovis18", GAIN, differences=(), row="OTAS as released")
    found = answered(line("endovis18", NO_GAIN), exact)
    assert found.reproduces == "yes" and "OTAS as released gains +2.0 [" in found.sentences[1]
    assert "rule that out" not in found.sentences[1] and "in nothing" in found.sentences[2]


@pytest.mark.parametrize(
    ("surgical_folds", "words"),
    [
        (5, "real surgical frames, OTAS's held-out scores are better than CAT-ViL"),
        (2, "radiology images with boxes, OTAS's held-out scores are worse than CAT-ViL"),
    ],
)
def test_other_data_never_settles_it_and_the_fullest_stands_in(surgical_folds, words):
    surgical = line("m2cai-vqla-cv", GAIN, runs=surgical_folds)
    found = answered(line("endovis18", None, runs=0), surgical, line("slake-vqla-cv", LOSS, runs=5))
    assert (found.reproduces, found.basis) == ("unknown", Basis.OTHER_DATA)
    assert "it has not been run on the paper's data" in found.sentences[0]
    assert words in found.sentences[1]


def test_folds_that_are_lacking_and_a_single_seed_are_named():
    found = answered(line("endovis18", None, runs=1), line("m2cai-vqla-cv", UNSURE, runs=2))
    assert "only one seed has run on the paper's data" in found.sentences[0]
    assert "of which 2 folds have run" in found.sentences[1]
    assert "not measurably better" in found.sentences[1]


def test_synthetic_data_and_a_project_without_main_claims_give_no_answer():
    (sentence,) = answered(line("endovis18", None, runs=1), synthetic=True).sentences
    assert sentence.endswith("is untested here: these runs are on synthetic data.")
    assert answered().sentences == ["No study here tests OTAS's main result."]
