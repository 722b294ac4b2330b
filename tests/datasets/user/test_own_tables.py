"""Users' tables and images, as they really save them."""

import csv
import io
import json
import re
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from PIL import Image
from projects import git

import pipeline
from pipeline.config.user_datasets import TableFile, UserDataset
from pipeline.datasets import images
from pipeline.datasets.table import BOX, fold
from pipeline.datasets.user import formats, own
from pipeline.errors import UserError
from pipeline.scoring.audit import audit

HEADER = ["image", "question", "answer", "split", "x1", "y1", "x2", "y2"]

ROWS = [
    ["a.png", "Où est la lésion, à gauche?", "None", "train", "10.5", "0", "50", "40"],
    ["b.png", "Wie groß ist die Läsion?", "NA", "train", "0", "20", "100", "80"],
    ["a.png", 'Is the "mass" large; or not?', "0", "train", "25", "8", "75", "16"],
    ["sub/c.png", "Which code?", "007", "test", "1", "2", "3", "4"],
]


def delimited(rows, separator=",", **options):
    csv.writer(text := io.StringIO(), delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def workbook(rows, *other_sheets):
    book = openpyxl.Workbook()
    for number, lines in enumerate([*other_sheets, rows]):
        sheet = book.create_sheet(f"Tab {number}")
        for row in lines:
            sheet.append([float(x) if re.fullmatch(r"0|[1-9][\d.]*", x) else x for x in row])
    book.save(data := io.BytesIO())
    return data.getvalue()


def changed(column, change):
    return [
        HEADER,
        *(
            [change(x) if name == column else x for name, x in zip(HEADER, row, strict=True)]
            for row in ROWS
        ),
    ]


CLEAN, OBJECTS = [HEADER, *ROWS], [dict(zip(HEADER, row, strict=True)) for row in ROWS]

SAVED = {
    "semicolons and decimal commas.csv": delimited(
        changed("x1", lambda x: x.replace(".", ",")), ";"
    ),
    "excel's hint.csv": "sep=;\n" + delimited(CLEAN, ";"),
    "tabs.tsv": delimited(CLEAN, "\t"),
    "mark.csv": delimited(CLEAN).encode("utf-8-sig"),
    "unicode text.txt": delimited(CLEAN, "\t").encode("utf-16"),
    "header case.CSV": delimited(
        [[f" {x.upper()} " for x in HEADER], *ROWS], quoting=csv.QUOTE_ALL
    ),
    "title and gaps.csv": delimited(
        [["Our questions, 2026"], [], HEADER, ROWS[0], [""] * 8, HEADER, *ROWS[1:], []]
    ),
    "other order.csv": delimited([["note", *row[::-1]] for row in CLEAN]),
    "split case.csv": delimited(changed("split", lambda x: x.title() + "ing ")),
    "windows paths.csv": delimited(
        changed("image", lambda x: "D:\\Scans\\" + x.upper().replace("/", "\\"))
    ),
    "bare names.csv": delimited(changed("image", lambda x: x[-5])),
    "list.json": json.dumps([x | {"x2": int(x["x2"])} for x in OBJECTS]),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}, indent=1, ensure_ascii=False),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "book.xlsx": workbook([["Our questions"], [], *CLEAN], [["Read me"]]),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "scans/sub").mkdir(parents=True)
    for name in ("a.png", "b.png", "sub/c.png"):
        Image.new("L", (100, 80), len(name)).save(tmp_path / "scans" / name)

    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        entry = UserDataset(table=str(tmp_path / name), images=str(tmp_path / "scans"), **options)
        return own.read_dataset(entry)[0]

    return read


def test_answers_stay_as_typed_and_boxes_are_scaled(read):
    table = read(delimited(CLEAN))
    assert table["answer"].tolist() == ["none", "na", "0", "007"]
    assert table["question"].tolist() == [row[1] for row in ROWS]
    assert table.loc[0, BOX].tolist() == [0.105, 0, 0.5, 0.5]


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_the_same_samples_however_it_was_saved(read, name):
    clean = read(delimited(CLEAN))
    pd.testing.assert_frame_equal(read(SAVED[name], name)[list(clean)], clean)


@pytest.mark.parametrize(
    ("question", "encoding"),
    [
        ("最大的器官是什么?", "gb18030"),
        ("Какой это орган?", "cp1251"),
        ("Gdzie jest wątroba?", "cp1250"),
    ],
)
def test_a_windows_encoding_must_be_named(read, question, encoding):
    content = delimited(changed("question", lambda _: question)).encode(encoding)
    assert set(read(content, encoding=encoding)["question"]) == {question}
    with pytest.raises(UserError, match="name its encoding"):
        read(content)


def test_utf_8_is_never_taken_for_another_encoding(read):
    question = "Où est Vaë Dîtô-Gaçnürä?"
    assert set(read(delimited(changed("question", lambda _: question)))["question"]) == {question}


def test_every_problem_is_reported_at_once_by_file_and_row(read, tmp_path):
    (tmp_path / "scans/cut.png").write_bytes((tmp_path / "scans/a.png").read_bytes()[:50])
    bad = [
        ["gone.png", "Q", "a", "train", 1, 1, 2, 2],
        ["a.png", "Q", "a", "train", 5, 1, 2, 2],
        ["cut.png", "Q" * 2001, "a", "tset", 1, 1, 2, 2],
        ["a.png", "Q", "a", "test", 1, 1, 200, 2],
        ["../scans/../outside.png", "Q", "a", "test", 1, "one", 2, 2],
        ["a.png", "Q", "a", "test", 1, 1, "", 2],
    ]
    with pytest.raises(UserError) as caught:
        read(delimited([["Title"], *CLEAN, *bad]))
    expected = [
        "row 7: there is no PNG, JPEG, TIFF or DICOM image 'gone.png'",
        "row 8: the box is empty",
        "row 9: .*cut.png is not a readable image",
        "row 9: the question is over 2,000 characters",
        "row 9: the split 'tset' is not",
        "row 10: the box leaves its image of 100 × 80",
        "row 11: there is no PNG",
        "row 11: y1 'one' is not a number",
        "row 12: no x2",
    ]
    assert [x for x in expected if not re.search(f"table.csv, {x}", str(caught.value))] == []
    assert len(str(caught.value).splitlines()) == len(expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "Img;Question;Answer\na;b;c", "no column 'image'. It has: Img, Question, Answer"),
        ("t.csv", "image,question,answer\n", "no rows under its header"),
        ("t.csv", "image,question,answer\na.png,Left, or right?,left", "row 2: it has more cells"),
        ("t.csv", 'image,question,answer\na.png,Q,"left\nb.png,Q,right\n', "quote"),
        ("t.csv", "image,question,answer,Answer\na.png,Q,a,b", "two columns named 'Answer'"),
        ("t.csv", delimited([row[:-1] for row in CLEAN]), "has x1, y1, x2, but no y2"),
        ("t.csv", delimited(changed("x1", lambda _: "1,234")), "could be 1.234 or 1234"),
        ("t.csv", delimited([HEADER, *([*x[:4], 0.1, 0.1, 0.5, 0.5] for x in ROWS)]), "in pixels"),
        ("t.csv", delimited(changed("split", lambda _: "train")), "has no test rows"),
        (
            "t.csv",
            delimited([*CLEAN, ["p1/a.png", *ROWS[0][1:]], ["p2/a.png", *ROWS[0][1:]]]),
            "both lead",
        ),
        ("t.csv", workbook(CLEAN), "is not text"),
        ("t.json", json.dumps(OBJECTS)[:-9], "is not valid JSON"),
        ("t.json", json.dumps([OBJECTS[0] | {"question": ["a", "b"]}]), "should be a single value"),
        ("t.xlsx", workbook(CLEAN)[:900], "not a readable workbook"),
        ("t.xlsx", workbook(CLEAN, CLEAN), "on Tab 0, Tab 1; name one with `--sheet"),
    ],
    ids=lambda x: x[:30] if isinstance(x, str) else "bytes",
)
def test_an_unclear_table_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(content, name)


def test_input_past_a_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 7999)
    with pytest.raises(UserError, match="has over 7,999 pixels"):
        read(delimited(CLEAN))
    book = workbook([*CLEAN, *ROWS * 500])
    monkeypatch.setattr(formats, "MAX_BYTES", len(book))
    with pytest.raises(UserError, match="unpacks to over"):
        read(book, "t.xlsx")
    with pytest.raises(UserError, match="over the limit"):
        read(delimited(CLEAN) * 1000)


def labels(tmp_path, rows, **options):
    (tmp_path / "t.csv").write_text(delimited(rows), encoding="utf-8")
    return own.read_labels(TableFile(table=str(tmp_path / "t.csv"), **options))


def test_an_images_first_spelling_stands_for_its_others(tmp_path):
    rows = [HEADER[:4], ["CT/A.PNG", "Q", "a", "train"], ["ct\\a.png", "Q", "a", "test"]]
    assert labels(tmp_path, rows)["image"].tolist() == ["CT/A.PNG"] * 2


def test_a_letter_and_its_choices_text_are_one_class(tmp_path):
    table = labels(
        tmp_path,
        [
            ["image", "question", "answer", "split", "choice_a", "choice_b"],
            ["a", "Which organ?", "A", "train", "Liver", "Lung"],
            ["b", "Which organ?", "liver", "train", "Liver", "Lung"],
            ["c", "Which organ?", "(B) liver", "train", "Lung", "Liver"],
            ["d", "Which blood group?", "A", "test", "O", "A"],
        ],
    )
    assert table["answer"].tolist() == ["liver", "liver", "liver", "a"]
    assert table["accepted"][0].split("\t") == ["liver", "a"]


@pytest.mark.parametrize(
    ("in_train", "expected"), [("", ["what", "yes/no"]), ("organ", ["organ", "plane"])]
)
def test_question_types_come_from_one_place_in_all_splits(tmp_path, in_train, expected):
    rows = [
        ["image", "question", "answer", "split", "question_type"],
        ["a", "What is it?", "lung", "train", in_train],
        ["b", "Is it axial?", "yes", "test", "plane"],
    ]
    assert labels(tmp_path, rows)["question_type"].tolist() == expected


def test_images_in_an_archive_are_unpacked_where_git_does_not_look(read, tmp_path):
    expected = read(delimited(CLEAN))
    archive = shutil.make_archive(tmp_path / "scans", "zip", tmp_path / "scans")
    unpacked = tmp_path / "unpacked"
    entry = UserDataset(table=str(tmp_path / "table.csv"), images=archive, unpacked=str(unpacked))
    pd.testing.assert_frame_equal(own.read(entry), expected)
    git(unpacked, "init", "-q")
    git(unpacked, "add", "-A")
    assert not subprocess.check_output(["git", "ls-files"], cwd=unpacked)


@pytest.mark.slow
def test_the_real_workbook_gives_the_answers_of_its_json(real_data):
    folder = real_data / "vqa-rad"
    entry = UserDataset(
        table=str(folder / "VQA_RAD Dataset Public.xlsx"),
        images=str(folder / "VQA_RAD Image Folder"),
        columns={"image": "IMAGEID", "answer_type": "A_TYPE", "split": "QID_para"},
        splits={"train": ["freeform", "para"], "test": ["test_freeform", "test_para"]},
    )
    table = own.read(entry)
    rows = json.loads((folder / "VQA_RAD Dataset Public.json").read_bytes())
    assert table["image"].tolist() == [row["image_name"] for row in rows]
    assert table["answer_type"].tolist() == [fold(row["answer_type"]) for row in rows]
    unlike = {x for x, row in zip(table["answer"], rows, strict=True) if x != fold(row["answer"])}
    assert all("’" in x or "'" in x for x in unlike)
    found = audit(table)
    assert (found.rows, found.shared_images) == ({"train": 1797, "test": 451}, 202)


def test_an_audit_counts_each_leak(tmp_path):
    (tmp_path / "t.csv").write_text(
        "image,question,answer,split\n"
        "a,Is it?,yes,train\nb,Is it?,yes,train\nb,What?,lung,train\nd,What?,lung,val\n"
        "a,is  IT?,no,test\na,What?,Lung,test\nc,Where?,top,test\nd,Is it?,no,test\n"
    )
    found = audit(own.read_labels(TableFile(table=str(tmp_path / "t.csv"))))
    assert found.rows == {"train": 3, "validation": 1, "test": 4}
    counts = (found.shared_images, found.shared_questions, found.shared_pairs, found.unseen_answers)
    assert counts == (1, 3, 1, 3) and found.validation_images == {"train": 0, "test": 1}
    assert {rule: x["accuracy"] for rule, x in found.blind.items()} == {
        "commonest": 25,
        "rarer": 75,
    }


def test_score_gives_every_metric_for_pixel_boxes(tmp_path):
    (tmp_path / "p.csv").write_text(
        "answer;prediction;answer_type;x1;y1;x2;y2;pred_x1;pred_y1;pred_x2;pred_y2;width;height\n"
        "Yes; YES ;CLOSED;0;0;40;20;40;0;80;20;200;100\n"
        "no;yes;closed;0;0;10;10;0;0;10;10;50;50\n"
        "Left  lung;left lung;open;0;0;10;10;0;0;10;10;50;50\n"
        "None;None;open;0;0;10;10;0;0;10;2,5;50;50\n"
    )
    published = (1.2 / 1.68 + 1 + 1 + 1.05 / 1.2) / 4
    found = pipeline.score(tmp_path / "p.csv")
    expected = {
        "accuracy": 75,
        "accuracy_open": 100,
        "accuracy_closed": 50,
        "yes_no_balanced": 50,
        "f1_macro": 100 * (2 / 3 + 0 + 1 + 1) / 4,
        "iou": 100 * 2.25 / 4,
        "iou_published": 100 * published,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)
