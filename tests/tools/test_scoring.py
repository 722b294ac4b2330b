"""`score`: what it refuses, and how it joins other models' files to their questions."""

import json
from pathlib import Path

import pytest
from projects import REPOSITORY
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.config.own_datasets import TableFile
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.tools.named_datasets import named_dataset
from pipeline.tools.scoring import score_table

BOXES = "answer,prediction,x1,y1,x2,y2,pred_x1,pred_y1,pred_x2,pred_y2,width,height\n"
SPLITS = "answer,prediction,split\nup,up,train\nup,down,held_out\n"


def scored(tmp_path, text, suffix="csv", **options):
    (path := tmp_path / f"table.{suffix}").write_text(text)
    return score_table(TableFile(table=str(path), **options))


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
        ("question,answer,prediction\nWhy?,a,a\n,a,a\n", "csv", "row 3: the question is empty"),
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
def run(tmp_path, monkeypatch):
    def run(*arguments, **files):
        for name, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / name.replace("_", ".")).write_text(text)
        done = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
        return json.loads(done.stdout) | {"notices": done.stderr}

    monkeypatch.chdir(tmp_path)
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
        (
            [x | {"image": "blank.png"} for x in only(SAID, qid="qid", pred="pred")],
            "question id",
            75,
        ),
    ],
    ids=range(7),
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
    ],
    ids=range(6),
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
    assert "1 row has no answer, and is left out: t.csv, row 5" in found["notices"]
    with pytest.raises(UserError, match="no row where lang is de"):
        run("score", "t.csv", "--where", "lang=de")


@pytest.mark.parametrize("name", ["slake", "slake-cp", "vqa-rad", "vqa-rad-cp", "slake-vqla"])
def test_a_built_in_datasets_questions_come_back_to_their_answers(
    run, real_data, monkeypatch, name
):
    monkeypatch.setenv("MEDVQA_DATA", str(real_data))
    table = named_dataset(TableFile(table=name)).table
    asked, test = run("questions", name, "--format", "llava")["rows"], part(table, "test")
    said = [
        {"question_id": x["question_id"], "text": y}
        for x, y in zip(asked, test["answer"], strict=True)
    ]
    found = run("score", "said.json", "--against", name, said_json=said[:0:-1])
    assert found["accuracy"] == pytest.approx(100 - 100 / len(test), abs=1e-3)
    assert Path(asked[0]["image"]).is_file()
    audited = run("audit", name)
    assert found["ceiling"] == pytest.approx(
        100 - 100 * audited["unseen_answers"] / len(test), abs=1e-3
    )
    assert any(
        audited["hash"] in x.read_text() for x in REPOSITORY.glob(f"reports/cpu/audits/{name}-*")
    )
