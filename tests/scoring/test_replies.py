"""Replies and files as models and their tools write them, from the file to the score."""

import json
from pathlib import Path

import pandas as pd
import pytest

import pipeline
from pipeline.config.user_datasets import TableFile
from pipeline.errors import UserError
from pipeline.scoring.compare import comparison_lines
from pipeline.scoring.free_text import final_answer, read_answers
from pipeline.scoring.prediction_files import pair_within
from pipeline.scoring.scores import score_lines
from pipeline.training.outcome import Result

CAUSES = ["Gout", "Sepsis", "E. coli colitis", "Trauma"]
LISTED = "**A. Gout**\nno tophi\n**B. Sepsis**\nfever\n**D. Trauma**\nno fall"
TEST = [
    {"id": "k7", "image": "7.png", "question": "Is the aorta wide?", "answer": "yes"},
    {"id": "k2", "image": "2.png", "question": "Which lobe is it?", "answer": "upper"},
]


@pytest.fixture(autouse=True)
def outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(rows, name="replies.jsonl"):
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return name


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Figure (a) shows a hot joint.\nAnswer: B", "B"),
        ("Answer: D\nOn reflection, the answer is **(A)**.", "A"),
        (f"Answer: A. Gout\n\n{LISTED}", "A"),
        (f"{LISTED}\nSo the best option is B.", "B"),
        ("The answer is A because sepsis would raise the lactate.", "A"),
        ("The answer is a case of trauma.", "D"),
        ("Answer: A history of trauma", "D"),
        ("Answer: E. coli colitis", "C"),
        ("Option A is unlikely. Option D is correct.", "D"),
        ("I would choose B, and not gout.", "B"),
        ("Gout is rare here, so:\n\n### **B. Sepsis**\n\nTrauma would bruise.", "B"),
        ("B. Sepsis\n\nA. Gout has tophi.\nD. Trauma bruises.", "B"),
        ("D) An injury, and not gout", "D"),
        ("The likeliest cause is **B. Sepsis**, rather than gout.", "B"),
        ("B\n\nThe answer is based on the fever.", "B"),
        ("La respuesta correcta es D.", "D"),
        ("答案是B，不是A。", "B"),
        ("正解はDです。", "D"),
        (r"$\boxed{\text{(B)}}$", "B"),
        ('{"why": "Option A is wrong", "answer": "D"}', "D"),
        ("In panel (a), this looks like sepsis.", "B"),
        ("Hepatitis B is the most likely trigger of this gout.", "A"),
        ("A is the right knee, which shows trauma.", "D"),
        (f"Consider each option:\n{LISTED}", None),
        ("Panel (a) is blurred, compared with (B).", None),
        ("The answer is A or B.", None),
        ("A, B", None),
        ("A. Gout B. Sepsis", None),
        (LISTED, None),
        ("I cannot interpret scans.", None),
    ],
)
def test_a_choice_is_read_alike_from_a_file_and_from_a_record(reply, letter):
    rows = [{"options": CAUSES, "answer": x, "response": reply} for x in "ABCD"]
    paired = pair_within(TableFile(table=saved(rows)))
    stored = Result.of(paired.truth, paired.predicted).predicted()
    assert stored.answers.tolist() == paired.predicted.answers.tolist()
    for predicted in (paired.predicted, stored):
        reading = read_answers(paired.truth, predicted)
        assert reading.credit.tolist() == [x == letter for x in "ABCD"]
        assert reading.unread.tolist() == [letter is None] * 4


@pytest.mark.parametrize(
    "reply",
    [
        "Spleen</s><pad>",
        "Spleen<｜end▁of▁sentence｜>",
        "Spleen<end_of_utterance>",
        "It is the <|begin_of_box|>Spleen<|end_of_box|>.",
        "USER: What is it? Answer: in a word. ASSISTANT: Spleen",
        "[INST] What is it? [/INST] Spleen",
        "user\n\nWhat is it?assistant\n\nSpleen",
        "<start_of_turn>user\nWhat?<end_of_turn>\n<start_of_turn>model\nSpleen<end_of_turn>",
        "<|channel|>analysis<|message|>Liver?<|end|><|channel|>final<|message|>Spleen<|return|>",
        "```\nSpleen\n```",
        'Here:\n```json\n{"label": "organ", "Answer": "Spleen", "why": "It is cut o',
        "{'answer': 'Spleen', 'sure': True}",
        "Not the liver.\n**Answer:** Spleen",
        "The answer is Spleen",
    ],
)
def test_wrappers_are_no_part_of_the_answer(reply):
    assert final_answer(reply).answer == "Spleen"


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("<3 cm", ">3 cm", False),
        ("≤3 cm", "<= 3cm", True),
        ("ER+", "ER-", False),
        ("ER-", "ER", False),
        ("-20", "20", False),
        ("−20", "-20.0", True),
        ("hepatitis A", "hepatitis", False),
        ("cyst in a kidney", "A cyst in the kidney.", True),
        ("2×3 cm", "2 x 3cm", True),
        ("0.5", ".50", True),
        ("10", "1", False),
        ("1,200", "1200", True),
        ("5-10", "5 - 10", True),
        ("x-ray", "X ray", True),
        (True, "Yes, it is.", True),
        ("no", "False.", True),
        ("yes", "True lumen", False),
    ],
)
def test_signs_keep_their_meaning_and_spellings_do_not_matter(answer, reply, right):
    scores = pipeline.score(saved([{"answer": answer, "prediction": reply}]))
    assert scores["accuracy_read"] == 100 * right


def test_unread_replies_are_counted_and_three_are_shown():
    replies = ["Yes", "No", "", "Perhaps", "Unclear", "Blurred", "Ask later"]
    a = saved([{"question": x and "Is it?", "answer": "Yes.", "prediction": x} for x in replies])
    scores = pipeline.score(a)
    assert (scores["unread"], scores["unanswered"], scores["questions_yes"]) == (4, 1, 7)
    assert score_lines(scores)[-4:-1] == ["  Perhaps", "  Unclear", "  Blurred"]
    comparison = pipeline.compare(a, saved([{"prediction": "yes"}] * 7, "b.jsonl"))
    assert comparison["unread"] == {"a": 4, "b": 0}
    assert "A 4, B 0" in "".join(comparison_lines(comparison))


def test_a_true_answer_may_be_a_choices_number():
    def scored(numbers, **options):
        rows = [{"choices": CAUSES, "answer": x, "response": "B"} for x in numbers]
        return pipeline.score(saved(rows), **options)["accuracy_read"]

    assert (scored([0, 1, 1, 2]), scored([1, 1, 2, 4])) == (50, 25)
    with pytest.raises(UserError, match="--first-choice"):
        scored([1, 2, 2, 2])
    assert scored([1, 2, 2, 2], first_choice=1) == 75
    none = [{"choices": ["Gout", "None"], "answer": 0, "response": "B"}]
    assert pipeline.score(saved(none))["accuracy_read"] == 0
    counts = [{"choices": ["3", "1", "2"], "answer": 1, "response": "B"}]
    assert pipeline.score(saved(counts))["accuracy_read"] == 100


@pytest.mark.parametrize("cell", [CAUSES, dict(zip("ABCD", CAUSES, strict=True))])
def test_choices_are_found_under_any_header(cell):
    rows = [{"letters": [*"ABCD"], "candidates": cell, "answer": "D", "response": "It is trauma."}]
    pd.DataFrame(rows).to_csv("replies.csv", index=False)
    for file in (saved(rows), "replies.csv"):
        assert pipeline.score(file)["accuracy_read"] == 100


def test_a_model_is_never_scored_against_itself():
    chat = [{"role": "user", "content": "Which lobe?"}, {"role": "assistant", "content": "Lower"}]
    for row in (
        {"messages": chat, "target": "upper"},
        {"messages": chat, "answer": "upper", "prediction": "Lower"},
        {"messages": chat, "labels": "upper", "response": "Lower"},
        {"prompt": "Which lobe?", "label": "upper\n", "predict": "Lower"},
    ):
        assert pipeline.score(saved([row]))["accuracy"] == 0
    for header in ("ground_truth", "target", "label"):
        file = saved([{"answer": "Lower", "output": "Lower lobe", header: "upper"}])
        with pytest.raises(UserError, match=f"answer={header}"):
            pipeline.score(file)
        assert pipeline.score(file, columns={"prediction": "answer"})["accuracy"] == 0
    with pytest.raises(UserError, match=r"another column \(key_letter\)"):
        pipeline.score(saved([{"answer": "", "key_letter": "A", "prediction": "A"}]))


def openai_line(row, text):
    body = {"choices": [{"message": {"content": text}}]} if text else {"error": {"message": "Busy"}}
    return {"id": "req", "custom_id": row["id"], "response": {"status_code": 200, "body": body}}


def anthropic_line(row, text):
    parts = [{"type": "thinking", "thinking": "No?"}, {"type": "text", "text": text}]
    result = {"type": "succeeded", "message": {"content": parts}} if text else {"type": "expired"}
    return {"custom_id": row["id"], "result": result}


def gemini_line(row, text):
    parts = [{"thought": True, "text": "No?"}, {"text": text}]
    response = {"candidates": [{"content": {"parts": parts}}]} if text else {"promptFeedback": {}}
    return {"key": row["id"], "response": response}


def vertex_line(row, text):
    request = {"contents": [{"role": "user", "parts": [{"text": row["question"]}]}]}
    return {"request": request, "response": gemini_line(row, text)["response"]}


@pytest.mark.parametrize("line", [openai_line, anthropic_line, gemini_line, vertex_line])
def test_batch_output_in_another_order_and_with_a_failed_request(line):
    scores = pipeline.score(saved([line(TEST[1], None), line(TEST[0], "Yes")]), TEST)
    assert (scores["accuracy"], scores["unanswered"]) == (50, 1)


def test_a_log_of_inspect():
    output = {"choices": [{"message": {"content": "Upper"}}], "completion": "Upper"}
    samples = [{"id": x["id"], "target": x["answer"], "output": output} for x in TEST]
    log = {"eval": {}, "samples": samples, "reductions": [{"samples": [{"answer": "Upper"}]}]}
    scores = pipeline.score(saved([log], "log.json"))
    assert (scores["accuracy"], scores["questions"]) == (50, 2)


@pytest.mark.parametrize("keys", [("id",), ("question",), ("id", "image", "question")])
def test_rows_whose_question_is_not_in_the_test_set_are_left_out_and_counted(keys):
    other = {"id": "z1", "image": "7.png", "question": "主动脉宽吗?", "answer": "是"}
    rows = [{x: row[x] for x in keys} | {"prediction": row["answer"]} for row in (other, *TEST)]
    scores = pipeline.score(saved(rows), TEST)
    assert (scores["accuracy"], scores["left_out"]) == (100, 1)


SCAN = {"answer": "cyst", "width": 512, "height": 256}


@pytest.mark.parametrize(
    "reply",
    [
        '[{"box_2d": [250, 500, 750, 1000], "label": "cyst"}]',
        '```json\n{"bbox_2d": [256, 64, 512, 192], "label": "cyst"}\n```',
        "<loc0256><loc0512><loc0768><loc1024> cyst<eos>",
    ],
)
def test_each_form_of_box_has_its_order_and_scale(reply):
    row = SCAN | {"x1": 256, "y1": 64, "x2": 512, "y2": 192, "prediction": reply}
    scores = pipeline.score(saved([row]))
    assert (scores["iou"], scores["accuracy"]) == (100, 100)


@pytest.mark.parametrize("box", [[10, 20, 40, 60], "(10, 20, 40, 60)"])
def test_a_true_box_in_one_cell_needs_its_format(box):
    file = saved([SCAN | {"bbox": box, "prediction": "cyst [10, 20, 40, 60]"}])
    with pytest.raises(UserError, match=r"'bbox'.*--box-format"):
        pipeline.score(file)
    assert [pipeline.score(file, box_format=x)["iou"] for x in ("xyxy", "xywh")] == [100, 50]


def test_a_split_is_named_by_any_folder_that_the_files_do_not_share():
    for split in ("train", "test"):
        Path(split, "chest").mkdir(parents=True)
        saved(TEST, f"{split}/chest/rows.jsonl")
    files = ["train/chest/rows.jsonl", "test/chest/rows.jsonl"]
    assert pipeline.score(["yes", "lower"], files)["questions"] == 2
