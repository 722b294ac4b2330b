"""A reply's final answer, and the metrics for sentences against values worked out by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.studies import TEXT_METRICS
from pipeline.datasets.table import fold
from pipeline.scoring.free_text import (
    AFTER_REASONING,
    ANNOUNCED,
    BOXED,
    TAG,
    UNFINISHED,
    WHOLE,
    final_answer,
    final_answers,
)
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


@pytest.mark.parametrize(
    ("text", "answer", "location"),
    [
        ("Size: < 3 cm", "Size: < 3 cm", WHOLE),
        ("<answer>rib</answer> or rather <ANSWER> hip </ANSWER>.", "hip", TAG),
        (r"<answer>\boxed{B}</answer> Final answer: C", "B", TAG),
        ("<think>So.</think><answer>hip", "hip", TAG),
        ("<think>So. <answer>hip</answer></think>", "hip", TAG),
        (r"\boxed{A}, no: $\boxed{\text{left hip}}$. Final answer: C", "left hip", BOXED),
        ("Final answer: rib\nOn reflection, **Final Answer:** hip", "hip", ANNOUNCED),
        ("也许是肺。最终答案：心脏", "心脏", ANNOUNCED),
        (r"<think>I will write \boxed{rib}.</think>hip", "hip", AFTER_REASONING),
        ("The prompt opened it.</think>\nhip", "hip", AFTER_REASONING),
        ("<unused94>thought\nrib?<unused95>hip", "hip", AFTER_REASONING),
        ("[THINK]rib?[/THINK]hip", "hip", AFTER_REASONING),
        ("## Thinking\nrib?\n## Final Response\nhip", "hip", AFTER_REASONING),
        ("<think>Final answer: rib. But wait", "", UNFINISHED),
        ("<think>One.</think><think>Two, yes", "", UNFINISHED),
    ],
)
def test_the_answer_and_the_way_in_which_it_was_found(text, answer, location):
    assert final_answer(text)[:2] == (answer, location)


@pytest.mark.parametrize(
    "box",
    [
        "[1, 2.5, 30, 40]",
        "[[1,2.5,30,40]]",
        "<box>(1,2.5),(30,40)</box>",
        "<|box_start|>(1,2.5),(30,40)<|box_end|>",
    ],
)
def test_a_box_is_no_part_of_the_answer_and_one_in_the_reasoning_does_not_count(box):
    for text in (f"<answer>clip {box}</answer>", f"{box}<answer>clip</answer>", f"clip {box}"):
        final = final_answer(f"<think>Not [9, 9, 9, 9].</think>{text}")
        assert (final.answer, final.box) == ("clip", [1, 2.5, 30, 40])


@given(st.lists(st.sampled_from(["yes", " ", r"\boxed{no}", "Final answer: no", "[1,2,3,4]"])))
def test_nothing_in_the_reasoning_changes_the_answer(pieces):
    assert final_answer(f"<think>{''.join(pieces)}</think> hip") == (
        "hip",
        AFTER_REASONING,
        None,
        None,
    )


def test_where_the_prompt_opens_the_reasoning_a_text_without_its_end_was_cut_off():
    cut = "Yes, the line could be"
    assert final_answers(["Hm.</think>no"] * 2 + [cut])[-1][:2] == ("", UNFINISHED)
    assert final_answers(["<think>Hm.</think>no"] * 2 + [cut])[-1][:2] == (cut, WHOLE)


def test_an_announced_answer_has_the_key_that_score_prints():
    assert final_answer("Final answer: rib").location == "after 'Final answer:'"
