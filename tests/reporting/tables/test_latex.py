"""Tables for a paper."""

import pytest
from reporting.made_up import ODD, latex_faults

from pipeline.reporting.tables.latex import table_latex
from pipeline.reporting.tables.model import Block, Cell, Column, Line, Table

KEYS = ["oracle.accuracy", "held_out.accuracy", "difference.accuracy"]


def table(rows=2, datasets=1, keys=KEYS, name="Row", **more):
    columns = [
        Column(kind=kind, metric=metric, group="", heading="")
        for kind, metric in (key.split(".") for key in keys)
    ]
    lines = []
    for row in range(rows):
        cells = dict.fromkeys(keys, Cell(mean=50 + row, deviation=12))
        cells["difference.accuracy"] = Cell(mean=row, interval=(-10, 20))
        lines.append(Line(row=str(row), name=f"{name} {row}", count=3, planned=5, cells=cells))
    blocks = [
        Block(dataset=str(n), title=f"Set {n}", columns=columns, lines=lines, base="0")
        for n in range(datasets)
    ]
    return Table(name="my_study", title=ODD, size="reduced size", blocks=blocks, **more)


def test_a_table_is_one_float_with_a_label_intervals_and_a_caption_for_its_marks():
    text = table_latex(table(rows=12, datasets=2))
    assert text.count(r"\begin{table*}") == 1 and r"\label{tab:my_study}" in text
    assert r"Row 0 $\dagger$ & 3 & 50.0 $\pm$ 12.0 & " in text
    assert r"\textbf{61.0 $\pm$ 12.0} & +11.0 {[}$-$10.0, +20.0]" in text
    assert text.count(r"\textbf") == 2 * 2 and text.count(r"\textit{Set ") == 2
    caption = text.splitlines()[2]
    for mark in (r"marked $\dagger$", r"$\pm$ is", "Brackets are", "Bold is", "reduced size"):
        assert mark in caption


def test_a_study_chooses_its_columns():
    text = table_latex(table(latex_columns=["held_out.accuracy"]))
    assert "Held-out" in text and "Oracle" not in text and "Brackets" not in text


def test_greek_letters_and_mathematical_signs_compile(tmp_path):
    text = table_latex(table(name="γ = 2, Δ ≤ λ², ε ≈ 0 → ∞"))
    assert r"\ensuremath{\gamma} = 2" in text
    assert latex_faults([text], tmp_path) == []


def test_a_name_in_another_script_is_kept():
    assert "Печень 肝脏" in table_latex(table(name="Печень 肝脏"))


@pytest.mark.slow
def test_what_is_too_long_or_wide_for_a_page_is_split_and_loses_no_row(tmp_path):
    wide = [f"held_out.metric{number}" for number in range(14)]
    long = table_latex(table(rows=70, datasets=2))
    texts = [
        long,
        table_latex(table(keys=wide, latex_columns=wide)),
        table_latex(table(rows=30, name=f"{ODD} with a name that goes on " * 3)),
    ]
    assert latex_faults(texts, tmp_path) == []
    assert long.count("\nRow ") == 140 and r"\label{tab:my_study-2}" in long
