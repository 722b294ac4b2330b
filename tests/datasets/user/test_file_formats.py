"""Files as people save them, and JSON in any shape, as the same rows."""

import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.user.rows import LIST_SEPARATOR
from pipeline.datasets.user.tables import ColumnSpec, read_table
from pipeline.errors import UserError
from pipeline.store.spreadsheets import as_csv

NAMES = ("id", "image", "question", "answer")
ROWS = [("7", "a.png", "Где?", "hip"), ("8", "a.png", "Why?", "007")]
PLAIN = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
TEXT = "id,image,question,answer\n7,a.png,Где?,hip\n8,a.png,Why?,007\n"


def read(path, **options):
    rows, _ = read_table(TableFile(table=str(path), **options), ColumnSpec(NAMES[1:], ["id"]))
    return [tuple(row.get(name) for name in NAMES) for row in rows.to_dict("records")]


def without(row, *names):
    return {name: cell for name, cell in row.items() if name not in names}


def chat(row):
    parts = [{"type": "image"}, {"type": "text", "text": row["question"]}]
    turns = [("system", "Be brief."), ("user", parts), ("assistant", row["answer"])]
    messages = [{"role": role, "content": content} for role, content in turns]
    return {"id": row["id"], "images": [row["image"]], "messages": messages}


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ({"about": {"version": 2}, "data": {"items": PLAIN}}, {}),
        ({row["id"]: without(row, "id") for row in PLAIN}, {}),
        ([{"image": "a.png", "qa_pairs": [without(row, "image") for row in PLAIN]}], {}),
        ({"a.png": [without(row, "image") for row in PLAIN]}, {"image": "outer_key"}),
        ([{name: [cell] for name, cell in row.items()} for row in PLAIN], {}),
        (list(map(chat, PLAIN)), {}),
        (
            [without(row, "answer") | {"gold": {"all": [[row["answer"], "x"]]}} for row in PLAIN],
            {"answer": "gold.all[0][0]"},
        ),
        ([{"doc": row} for row in PLAIN], {name: f"doc.{name}" for name in NAMES}),
    ],
    ids=range(8),
)
def test_rows_are_found_in_nested_json(tmp_path, content, columns):
    (path := tmp_path / "t.json").write_text(json.dumps(content))
    assert read(path, columns=columns) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_needs_no_option(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_text(TEXT, encoding)
    assert read(path) == ROWS


@pytest.mark.parametrize("encoding", ["cp1251", "gb18030"])
def test_any_other_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_text(TEXT, encoding)
    with pytest.raises(UserError, match=f"--encoding.*{encoding}"):
        read(path)
    assert read(path, encoding=encoding) == ROWS
    with pytest.raises(UserError, match="not text in hex"):
        read(path, encoding="hex")


@given(st.lists(st.text('ab ,;"\n=-', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_text_that_pandas_or_we_write_is_read_back(tmp_path_factory, answers):
    table = pd.DataFrame({"image": "a.png", "question": "Why?", "answer": answers})
    path = tmp_path_factory.getbasetemp() / "written.csv"
    for text in (table.to_csv(index=False), table.to_csv(sep=";"), as_csv(table)):
        path.write_text(text)
        assert [row[-1] for row in read(path)] == answers


def test_a_list_that_pandas_wrote_is_a_list(tmp_path):
    answers = [["hip"], ["it's", "rib"], "[unclear]"]
    table = pd.DataFrame({"image": "a.png", "question": "Why?", "answer": answers})
    table.to_csv(path := tmp_path / "t.csv", index=False)
    assert [row[-1] for row in read(path)] == ["hip", f"it's{LIST_SEPARATOR}rib", "[unclear]"]


@pytest.mark.parametrize(
    ("value", "shown_as", "text"),
    [
        (0.05, "0%", "5%"),
        (0.125, "0.00%", "12.50%"),
        (0.125, "0.##%", "12.5%"),
        (0.05, "General", "0.05"),
        (2.0, "General", "2"),
    ],
)
def test_a_workbooks_percentage_counts_as_it_is_shown(tmp_path, value, shown_as, text):
    book = openpyxl.Workbook()
    book.active.append(NAMES[1:])
    book.active.append(["a.png", "How much?", value])
    book.active["C2"].number_format = shown_as
    book.save(path := tmp_path / "t.xlsx")
    assert read(path)[0][-1] == text


def test_a_workbook_with_two_tables_asks_for_the_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for name, rows in (("Old", PLAIN[:1]), ("New", PLAIN)):
            pd.DataFrame(rows).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(UserError, match="--sheet Old"):
        read(path)
    assert read(path, sheet="new") == ROWS


def test_text_that_looks_like_a_formula_stays_text_in_a_spreadsheet():
    table = pd.DataFrame({"=head": ["=1+1", " @x", "a-b"], "number": [-1, 2, None]})
    assert as_csv(table) == "'=head,number\n'=1+1,-1.0\n' @x,2.0\na-b,\n"
