"""`score`: what it refuses, and how it joins other models' files to their questions."""

import json
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image
from projects import REPOSITORY, shipped_params, write_params
from typer.testing import CliRunner

import pipeline
from pipeline.cli import app
from pipeline.errors import UserError
from pipeline.scoring.audit import audit

BOXES = "answer,prediction,x1,y1,x2,y2,pred_x1,pred_y1,pred_x2,pred_y2,width,height\n"
SPLITS = "answer,prediction,split\nup,up,train\nup,down,held_out\n"


@pytest.fixture(autouse=True)
def outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(tmp_path, text, suffix="csv", **options):
    (path := tmp_path / f"table.{suffix}").write_text(text)
    return pipeline.score(path, **options)


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        (
            'answer,prediction\nup,up\nup,"down\nup,up\n',
            "csv",
            "row 3: it has a quote that is never",
        ),
        ('answer;prediction\nup;up\nup;"down', "csv", "row 3: it has a quote that is never"),
        (SPLITS, "csv", "row 3: the split 'held_out' is not"),
        (SPLITS.replace("held_out", "val"), "csv", "no test rows"),
        (BOXES + "a,a,10,10,90,20,10,10,20,20,50,50\n", "csv", "row 2: the box leaves its image"),
        (BOXES + "a,a,0,0,0.5,0.5,10,10,20,20,50,50\n", "csv", "boxes must be in pixels"),
        ("image,answer,prediction\n1.png,a,a\n,a,a\n", "csv", "row 3: the image is empty"),
        ('[{"answer": "a", "prediction": "\\udc00"}]', "json", "row 1: it has half a character"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_by_its_row(tmp_path, text, suffix, message):
    with pytest.raises(UserError, match=message):
        scored(tmp_path, text, suffix)


def test_a_split_can_be_named_and_a_closed_quote_may_hold_a_line_break(tmp_path):
    assert scored(tmp_path, SPLITS, splits={"test": "held_out"})["accuracy"] == 0
    assert scored(tmp_path, 'answer,prediction\nleft lung,"left\nlung"')["accuracy"] == 100


def test_no_row_drops_out_of_both_accuracies(tmp_path, capfd):
    rows = ["yes,yes,Yes/No", "no,yes,", "no,no,CLOSED", "2,2,number", "ct,mri,other", "ct,ct,"]
    found = scored(tmp_path, "\n".join(["answer,prediction,answer_type", *rows, "a,a,Open-ended"]))
    assert (found["accuracy_closed"], found["accuracy_open"]) == (66.6667, 75)
    assert "(empty), number, other, yes/no" in capfd.readouterr().err


ASKED = [
    {"qid": 2, "image": "p1/a.png", "question": "Is it broken?", "answer": "no"},
    {"qid": 0, "image": "p2/a.png", "question": "Is it broken?", "answer": "yes"},
    {"qid": 3, "image": "p2/a.png", "question": "Which bone?", "answer": "ulna"},
    {"qid": 1, "image": "p3/a.png", "question": "Which side?", "answer": "left"},
]
SAID = [x | {"pred": y} for x, y in zip(ASKED, ("no", "yes", "ulna", "right"), strict=True)]


def only(rows, **names):
    return [{new: row[old] for new, old in names.items()} for row in rows]


@pytest.fixture
def run(tmp_path):
    def run(*arguments, **files):
        for name, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / name.replace("_", ".")).write_text(text)
        done = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
        return json.loads(done.stdout) | {"notices": done.stderr}

    return run


@pytest.mark.parametrize(
    ("said", "how", "accuracy"),
    [
        (only(SAID[::-1], question_id="qid", answer="pred"), "question id", 75),
        (only(SAID[1:], id="qid", prompt="question", text="pred"), "question id", 50),
        (
            only(SAID[::-1], image="image", question="question", output="pred"),
            "image and question",
            75,
        ),
        (
            [
                {
                    "image": f"C:/x/{x['image']}",
                    "prompt": f"<image> {x['question']} Be brief.",
                    "pred": x["pred"],
                }
                for x in SAID[::-1]
            ],
            "image and question",
            75,
        ),
        (
            [x | {"id": n} for n, x in enumerate(only(SAID, question="question", pred="pred"))],
            "order, since",
            75,
        ),
        (only(SAID, response="pred"), "order", 75),
        ([{"id": f"{x['qid']}.0", "pred": x["pred"]} for x in SAID[::-1]], "question id", 75),
        ([{"pred": x["pred"], "input": f"{x['question']} Be brief."} for x in SAID], "order", 75),
        (
            [x | {"image": "blank.png"} for x in only(SAID, qid="qid", pred="pred")],
            "question id",
            75,
        ),
    ],
    ids=range(9),
)
def test_predictions_find_their_questions_and_a_missing_one_is_wrong(run, said, how, accuracy):
    found = run("score", "said.json", "--against", "asked.json", said_json=said, asked_json=ASKED)
    assert found["matched_by"].startswith(how) and how in found["notices"]
    assert (found["accuracy"], found["questions"], found["unanswered"]) == (
        accuracy,
        4,
        4 - len(said),
    )


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ([{"id": x, "pred": "no"} for x in (2, 2, 7)], "id 2: more than once; id 7: not among"),
        (only(SAID[:3], pred="pred"), "3 predictions for 4 questions"),
        (
            only(SAID[::-1], question="question", pred="pred"),
            "'Which side.' would meet 'Is it broken.'",
        ),
        ([{"id": f"x{n}", "pred": "no"} for n in range(4)], "no row numbers"),
        (
            [{"image": "a.png", "question": x["question"], "pred": "no"} for x in SAID[1:]],
            "cannot tell",
        ),
        ([{"id": 2, "output": "no", "response": "no"}], "could be 'output' or 'response'"),
        (only(SAID[::-1], pred="pred", target="answer"), "'target' has the true answers in"),
        ([{"pred": "no", "rank": n // 2} for n in range(4)], "'rank' shows that its rows"),
        ([{"pred": "no", "name": f"q_{n}"} for n in (0, 2, 1, 3)], "'name' shows that its rows"),
    ],
    ids=range(9),
)
def test_a_doubtful_match_is_refused(run, said, message):
    with pytest.raises(UserError, match=message):
        run("score", "said.json", "--against", "asked.json", said_json=said, asked_json=ASKED)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--column", "prediction=answer"], "cannot be both"),
        (["--against", "a.json"], "itself"),
        ([], "--against"),
    ],
)
def test_one_column_is_never_both_answer_and_prediction(run, flags, message):
    with pytest.raises(UserError, match=message):
        run("score", "a.json", *flags, a_json=ASKED)


def test_llavas_files_with_a_second_question_in_a_conversation(run):
    turns = [("human", "<image>\nIs it a CT?"), ("gpt", "No"), ("human", "Why?"), ("gpt", "bone")]
    asked = [
        {"id": "a", "image": "a.png", "conversations": [{"from": x, "value": y} for x, y in turns]}
    ]
    said = '{"question_id": "a", "prompt": "Is it a CT?", "text": "No, an MRI.", "metadata": {}}'
    found = run("score", "said.jsonl", "--against", "asked.json", said_jsonl=said, asked_json=asked)
    assert [found[x] for x in ("accuracy", "accuracy_read", "questions", "unanswered")] == [
        0,
        50,
        2,
        1,
    ]


def test_vqa_meds_files_and_the_ceiling_that_its_training_answers_set(run):
    files = {"train_txt": "s1|what?|cyst\n", "run_txt": "s3|mass\ns2|lump\n"}
    files["test_txt"] = "s2|organ|what?|cyst#lump\n\ns3|organ|what?|stone\n"
    arguments = ["score", "run.txt", "--against", "train.txt", "--against", "test.txt"]
    found = run(*arguments, "--reader", "vqa-med", **files)
    assert (found["accuracy"], found["ceiling"], found["matched_by"]) == (50, 50, "image")
    with pytest.raises(UserError, match="--reader vqa-med"):
        run(*arguments)


def test_the_vqa_challenges_pair_is_scored_by_its_ten_votes(run):
    votes = [{"answer": x} for x in ["two"] * 8 + ["3"] * 2]
    files = {
        "questions_json": {
            "questions": [{"question_id": 5, "image_id": 1, "question": "How many?"}]
        },
        "annotations_json": {"annotations": [{"question_id": 5, "image_id": 1, "answers": votes}]},
        "said_json": [{"question_id": 5, "answer": "Three"}],
    }
    for name in ("annotations.json", "questions.json"):
        assert (
            run("score", "said.json", "--against", name, "--reader", "vqa", **files)["accuracy"]
            == 60
        )
    with pytest.raises(UserError, match="--reader vqa`"):
        run("score", "said.json", "--against", "questions.json")


def test_sets_of_labels_are_pointed_out_and_then_match_in_any_order(run):
    table = "answer,prediction\nrib; hip,Hip;rib\nrib; hip,rib\n"
    found = run("score", "t.csv", t_csv=table)
    assert found["accuracy"] == 0 and "--labels ';'" in found["notices"]
    assert run("score", "t.csv", "--labels", ";")["accuracy"] == 50
    assert run("score", "t.csv", "--alternatives", ";")["accuracy"] == 50


def test_choices_types_and_chosen_rows(run):
    table = (
        "Answer,Option A,Option B,Pred,answer_type,lang\n"
        "CT,A: CT,B: MRI,(A),modality,en\nMRI,A: CT,B: MRI,MRI,modality,EN\n"
        "hip,A: rib,B: hip,A,site,en\n,A: rib,B: hip,A,site,en\nx,x,y,x,site,zh\n"
    )
    found = run("score", "t.csv", "--where", "lang=en", t_csv=table)
    keys = (
        "questions",
        "accuracy_read",
        "accuracy_modality",
        "questions_modality",
        "accuracy_site",
    )
    assert [found[key] for key in keys] == [3, 66.6667, 50, 2, 0]
    assert "left out: t.csv, row 5" in found["notices"]
    with pytest.raises(UserError, match="no row where lang is de"):
        run("score", "t.csv", "--where", "lang=de")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["slake", "slake-cp", "vqa-rad", "vqa-rad-cp", "slake-vqla"])
def test_a_built_in_datasets_questions_come_back_to_their_answers(
    run, real_data, monkeypatch, name
):
    monkeypatch.setenv("MEDVQA_DATA", str(real_data))
    table = pipeline.load_dataset(name)
    test = table.query("split == 'test'")
    asked = run("questions", name, "--format", "llava")["rows"]
    said = [
        {"question_id": x["question_id"], "text": y}
        for x, y in zip(asked, test["answer"], strict=True)
    ]
    found = run("score", "said.json", "--against", name, said_json=said[:0:-1])
    assert found["accuracy"] == pytest.approx(100 - 100 / len(test), abs=1e-3)
    assert Path(asked[0]["image"]).is_file()
    audited = audit(table).model_dump()
    assert found["ceiling"] == pytest.approx(
        100 - 100 * audited["unseen_answers"] / len(test), abs=1e-3
    )
    assert any(
        audited["hash"] in x.read_text() for x in REPOSITORY.glob(f"reports/cpu/audits/{name}-*")
    )


PLAIN = only(ASKED, image="image", question="question", answer="answer")
TAGGED = [row | {"tag": tag} for row, tag in zip(PLAIN, "wxyz", strict=True)]
SHUFFLED = [SAID[n] | {"place": n, "tag": "wxyz"[n]} for n in (0, 2, 1, 3)]
TWO_MODELS = [x | {"model": "big"} for x in SAID] + [x | {"model": "b", "pred": ""} for x in SAID]


@pytest.mark.parametrize(
    ("said", "asked", "placeholders"),
    [
        (only(SHUFFLED, doc_no="place", pred="pred"), PLAIN, {}),
        (only(SHUFFLED, ref="qid", pred="pred"), ASKED, {}),
        (only(SHUFFLED, name="tag", pred="pred"), TAGGED, {}),
        (only(SHUFFLED, id="tag", pred="pred"), TAGGED, {}),
        (only(SHUFFLED, scan="image", query="question", pred="pred")[::-1], PLAIN, {}),
        (only(SAID, qid="qid", answer="answer", my_vlm="pred"), ASKED, {"HEADER": "my_vlm"}),
        (only(SAID, qid="qid", my_vlm="pred"), ASKED, {"HEADER": "my_vlm"}),
        (only(SAID, output="pred", response="question"), ASKED, {}),
        (TWO_MODELS, ASKED, {"HEADER": "model", "VALUE": "big"}),
        ([{"output": {"why": "so", "text": x["pred"]}} for x in SAID], ASKED, {}),
        ([{"output": [{"the words": [x["pred"]]}]} for x in SAID], ASKED, {}),
        (SAID, only(ASKED, qid="qid", truth="answer"), {"HEADER": "truth"}),
        (SAID, [x | {"split": "held out"} for x in ASKED], {}),
    ],
    ids=range(13),
)
def test_a_refusals_hints_lead_to_the_right_score(run, said, asked, placeholders):
    command = ["score", "said.json", "--against", "asked.json"]
    with pytest.raises(UserError):
        run(*command, said_json=said, asked_json=asked)
    for _ in range(3):
        try:
            assert run(*command)["accuracy"] == 75
            return
        except UserError as error:
            hints = " ".join(dict.fromkeys(re.findall("`(--.+?)`", str(error))))
        for placeholder, value in placeholders.items():
            hints = hints.replace(placeholder, value)
        command += shlex.split(hints)
    pytest.fail(f"still refused: {command}")


def test_ids_that_only_count_the_rows_do_not_outweigh_a_prompt(run):
    said = [{"index": n, "input": x["question"], "pred": "no"} for n, x in enumerate(SHUFFLED)]
    with pytest.raises(UserError, match="'input' shows"):
        run("score", "said.json", "--against", "asked.json", said_json=said, asked_json=PLAIN)


def test_a_chinese_prompt_may_run_on_from_its_question(run):
    asked = [{"question": "有骨折吗", "answer": "有"}, {"question": "哪一侧", "answer": "左侧"}]
    said = [{"prompt": f"请回答{x['question']}请简短", "pred": x["answer"]} for x in asked[::-1]]
    found = run("score", "s.json", "--against", "a.json", s_json=said, a_json=asked)
    assert (found["accuracy"], found["matched_by"]) == (100, "question")


def test_predictions_may_cover_more_than_the_rows_that_are_scored(run):
    asked = [x | {"lang": lang} for x, lang in zip(PLAIN, ["en", "zh"] * 2, strict=True)]
    files = {"s_json": only(SAID, pred="pred"), "a_json": asked}
    found = run("score", "s.json", "--against", "a.json", "--where", "lang=zh", **files)
    assert (found["accuracy"], found["questions"]) == (50, 2)


def test_every_metric_reads_the_final_answer_and_the_ways_are_counted(run):
    texts = ["<think>Yes?</think><answer>no</answer>", "No doubt. Final answer: yes"]
    texts += [r"The radius? \boxed{ulna}", "<think>It is left, or"]
    said = [{"answer": x["answer"], "pred": y} for x, y in zip(ASKED, texts, strict=True)]
    found = run("score", "said.json", said_json=said)
    assert [found[x] for x in ("accuracy", "accuracy_read", "word_f1")] == [75] * 3
    assert found["unanswered"] == 1 and list(found["answers_found"].values()) == [1] * 4
    assert "1 in <answer>" in found["notices"] and "In 1, the reasoning never" in found["notices"]


def test_trainings_limits_do_not_bind_scoring(run):
    asked = [
        {"id": 1, "images": ["a.png", "b.png"], "question": "Why? " * 900, "answer": []},
        {"id": 2, "images": ["c.png"], "question": "What?", "answer": ["rib", "hip"]},
        {"id": 3, "images": ["d.png"], "question": "What?", "answer": []},
    ]
    said = [{"id": 1, "pred": []}, {"id": 2, "pred": ["Hip", "rib"]}, {"id": 3, "pred": ""}]
    found = run(
        "score", "s.json", "--against", "a.json", "--labels", ",", s_json=said, a_json=asked
    )
    assert (found["accuracy"], found["unanswered"]) == (66.6667, 1)


@pytest.mark.parametrize(
    ("box", "side", "scale", "iou"),
    [
        ("[0, 0, 100, 50]", 200, None, 50),
        ("[0, 0, 0.5, 0.25]", 200, None, 50),
        ("[0, 0, 500, 250]", 200, "1000", 50),
        ("[0, 0, 100, 50]", 1000, "pixels", 50),
    ],
)
def test_a_box_in_the_text_is_scored_and_a_doubtful_scale_is_asked_for(run, box, side, scale, iou):
    row = {"answer": "clip", "x1": 0, "y1": 0, "x2": 100, "y2": 100, "width": side, "height": side}
    said = [row | {"pred": f"clip {box}"}, row | {"pred": "clip"}]
    if scale:
        with pytest.raises(UserError, match="--box-scale"):
            run("score", "s.json", s_json=said)
    found = run("score", "s.json", *(["--box-scale", scale] if scale else []), s_json=said)
    assert (found["accuracy"], found["iou"]) == (100, iou / 2)


@pytest.mark.parametrize("header", ["Organ", "subset", "image_class", "question_type"])
def test_any_column_of_either_file_breaks_the_score_down(run, header):
    values = [{header: x} for x in ("Arm", "arm", "leg", "leg")]
    said, asked = ([x | y for x, y in zip(rows, values, strict=True)] for rows in (SAID, ASKED))
    alone = run("score", "s.json", "--by", header.lower(), s_json=said)["by"]
    assert {x: (y["accuracy"], y["questions"]) for x, y in alone.items()} == {
        "Arm": (100, 2),
        "leg": (50, 2),
    }
    low, high = alone["Arm"]["intervals"]["accuracy"]
    assert low < 50 and high == 100
    files = {"s_json": SAID, "a_json": asked}
    assert run("score", "s.json", "--against", "a.json", "--by", header, **files)["by"] == alone
    files = {"s_json": said, "a_json": ASKED}
    assert run("score", "s.json", "--against", "a.json", "--by", header, **files)["by"] == alone
    with pytest.raises(UserError, match="no column 'ward'"):
        run("score", "s.json", "--by", "ward")


def test_a_rare_kind_of_question_has_a_wide_interval_however_large_the_rest():
    rows = [{"answer": "hip", "pred": "hip", "answer_type": "open"}] * 200
    rows += [{"answer": x, "pred": x, "answer_type": "closed"} for x in ("yes", "no", "no")]
    intervals = pipeline.score(rows)["intervals"]
    assert intervals["accuracy_open"][0] > 95
    assert intervals["accuracy_closed"][0] < 50 and intervals["yes_no_balanced"][0] < 50


@pytest.mark.slow
def test_probabilities_give_calibration_a_figure_and_reach_a_users_metric(run, tmp_path):
    (tmp_path / "sure.py").write_text("def mean(_, said):\n    return said.probabilities.mean()\n")
    write_params(tmp_path, shipped_params() | {"metrics": {"sureness": "sure:mean"}})
    chances = (0.9, "90%", 0.7, "0,7")
    said = [x | {"confidence": y} for x, y in zip(SAID, chances, strict=True)]
    found = run("score", "s.json", "--figure", "risk.png", s_json=said)
    keys = ("calibration_error", "accuracy_confident_half", "sureness")
    assert [found[key] for key in keys] == [15, 100, 80]
    assert all(0 <= low < high <= 100 for low, high in found["intervals"].values())
    assert Image.open(tmp_path / "risk.png").format == "PNG"


def test_a_score_that_is_no_probability_is_named_and_left_out(run):
    said = [x | {"confidence": -1.5} for x in SAID]
    found = run("score", "s.json", s_json=said)
    assert "calibration_error" not in found and "'-1.5' is no number in 0..1" in found["notices"]
    with pytest.raises(UserError, match="needs a `probability`"):
        run("score", "s.json", "--figure", "risk.png")


def test_the_printed_scores_have_their_intervals_counts_and_limits(tmp_path):
    (path := tmp_path / "s.json").write_text(json.dumps([x | {"patient": "p"} for x in SAID]))
    printed = CliRunner().invoke(app, ["score", str(path), "--by", "image"]).stdout
    assert re.search(r"accuracy +75\.00 +\[\d.+\] +of 4 questions", printed)
    assert re.search(r"p2/a.png +100\.00 .* of 2 questions", printed)
    assert "hold only for the patients or videos tested (1)" in printed


@pytest.mark.slow
def test_a_built_in_datasets_answers_can_be_sets_of_labels(real_data, monkeypatch):
    monkeypatch.setenv("MEDVQA_DATA", str(real_data))
    answers = pipeline.load_dataset("slake").query("split == 'test'")["answer"]
    said = [",".join(reversed(answer.split(","))) for answer in answers]
    assert pipeline.score(said, against="slake")["accuracy"] < 100
    assert pipeline.score(said, against="slake", labels=",")["accuracy"] == 100
