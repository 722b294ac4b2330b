"""The metrics for answers in sentences, against values worked out by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.studies import TEXT_METRICS
from pipeline.datasets.table import fold
from pipeline.scoring.metrics import Predicted
from pipeline.scoring.scores import added_score

CHOICES = "Ulna\tRadius\tLeft radius\tVitamin A"


def scores(answer, said, **columns):
    truth = pd.DataFrame([{"answer": answer, "answer_type": "open", **columns}])
    predicted = Predicted(np.array([fold(said)], object))
    return {name: added_score(code, truth, predicted) for name, code in TEXT_METRICS.items()}


@pytest.mark.parametrize(
    ("answer", "said", "recall", "precision", "bleu"),
    [
        ("right kidney", "The kidney, kidney cyst.", 2 / 3, 2 / 3, 1 / 3),
        ("t2-weighted mri scan", "An MRI", 1 / 4, 1, math.exp(-3)),
        ("3.5 cm", "It is 3.5 cm.", 1, 1 / 2, 1 / 2),
        ("0", "None!", 1, 1, 1),
        ("左肺", "右肺。", 1 / 2, 1 / 2, 1 / 2),
    ],
)
def test_word_metrics(answer, said, recall, precision, bleu):
    found = scores(answer, said)
    expected = 100 * np.array([recall, 2 * recall * precision / (recall + precision), bleu])
    assert [found[x] for x in ("word_recall", "word_f1", "bleu_1_open")] == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize(
    ("answer", "said", "right"),
    [
        ("no", "No.", True),
        ("no", "Answer:no", True),
        ("yes", "**Yes**, with no shift.", True),
        ("no", "Yes, with no shift.", False),
        ("no", "It is normal; nothing shows.", False),
        ("3", "Three.", True),
        ("left hip", "hip, left", False),
        ("a", "the", False),
        ("yes.", "Yes, it is.", True),
        ("b", "B. Radius", True),
        ("包含", "是的，图中可见脾脏。", True),
        ("不包含", "否", True),
        ("不是", "是", False),
        ("没有", "图中未见积液。", True),
        ("有", "图中没有积液。", False),
        ("没有", "关于是否有积液，图中没有显示。", True),
        ("是的", "Yes.", True),
        ("心脏", "“心脏”。", True),
        ("ct", "ＣＴ！", True),
        ("不正常", "不是", False),
    ],
)
def test_an_answer_is_read_as_a_person_would(answer, said, right):
    assert scores(answer, said)["accuracy_read"] == 100 * right


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        *(
            (x, "radius")
            for x in ("B", "(b)", "B. Radius", "The answer is B because", "It is the radius.")
        ),
        ("A left radius is shown", "left radius"),
        ("Option A.", "ulna"),
        ("Vitamin A", "vitamin a"),
        ("The ulna or the radius", None),
        ("F", None),
    ],
)
def test_a_choice_is_named_by_its_letter_or_its_text(said, meant):
    for letter, text in zip("abcd", map(fold, CHOICES.split("\t")), strict=True):
        for answer in (letter, text):
            assert scores(answer, said, choices=CHOICES)["accuracy_read"] == 100 * (text == meant)


@given(
    st.lists(st.text("ab ", min_size=1).map(fold).filter(bool), min_size=1, max_size=3),
    st.text("ab ."),
)
def test_several_accepted_answers_give_the_best_of_their_scores(answers, said):
    alone = pd.DataFrame([scores(answer, said) for answer in answers])
    assert scores(answers[0], said, accepted="\t".join(answers)) == alone.max().to_dict()
