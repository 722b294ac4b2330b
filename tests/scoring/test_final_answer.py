"""Taking a model's final answer apart from its reasoning."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    assert final_answer(f"<think>{''.join(pieces)}</think> hip") == ("hip", AFTER_REASONING, None)


def test_where_the_prompt_opens_the_reasoning_a_text_without_its_end_was_cut_off():
    cut = "Yes, the line could be"
    assert final_answers(["Hm.</think>no"] * 2 + [cut])[-1][:2] == ("", UNFINISHED)
    assert final_answers(["<think>Hm.</think>no"] * 2 + [cut])[-1][:2] == (cut, WHOLE)
