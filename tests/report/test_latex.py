"""Tables for a paper."""

import pandas as pd
import pytest
from report.made_up import ODD, latex_faults

from pipeline.report.latex import table_latex
from pipeline.report.tables import ROW_FIELDS, Column, Section, Table

KEYS = ["oracle.accuracy", "held_out.accuracy", "difference.accuracy"]


def table(rows=2, datasets=1, keys=KEYS, name="Row", fewer=(), low=-10, high=20, **more):
    columns = [Column(*key.split("."), group="", heading="") for key in keys]
    lines = [(str(row), f"{name} {row}", 3, 5, [], "") for row in range(rows)]
    cells = [
        {"row": str(row), "key": key, "mean": row, "low": low, "high": high}
        if key == "difference.accuracy"
        else {"row": str(row), "key": key, "mean": 50 + row, "deviation": 12}
        for row in range(rows)
        for key in keys
    ]
    lines, cells = pd.DataFrame(lines, columns=ROW_FIELDS), pd.DataFrame(cells)
    seeds = {str(row): frozenset(range(2 if row in fewer else 3)) for row in range(rows)}
    sections = [
        Section(str(n), f"Set {n}", lines, columns, cells, base="0", seeds=seeds)
        for n in range(datasets)
    ]
    return Table("my_study", ODD, "reduced size", sections, [], **more)


def test_a_table_is_one_float_with_a_label_intervals_and_a_caption_for_its_marks():
    text = table_latex(table(rows=12, datasets=2))
    assert text.count(r"\begin{table*}") == 1 and r"\label{tab:my_study}" in text
    assert r"Row 0 $\dagger$ & 3 & 50.0 $\pm$ 12.0 & " in text
    assert r"\textbf{61.0 $\pm$ 12.0} & +11.0 {[}$-$10.0, +20.0]" in text
    assert text.count(r"\textbf") == 2 * 2 and text.count(r"\textit{Set ") == 2
    caption = text.splitlines()[2]
    for mark in (r"marked $\dagger$", r"$\pm$ is", "Brackets are", "Bold is", "reduced size"):
        assert mark in caption


def test_bold_is_among_rows_with_all_seeds_and_marks_are_explained_only_where_they_stand():
    text = table_latex(table(rows=3, fewer=[2], low=1))
    assert r"\textbf{51.0" in text and r"\textbf{52.0" not in text
    assert r"Row 2 $\ddagger$" in text and "+20.0]$^*$" in text and "excludes 0" in text
    plain = table_latex(table(rows=3))
    assert "ddagger" not in plain and "$^*$" not in plain


def test_an_interval_that_reaches_both_limits_is_put_in_words():
    assert "+1.0 (too few seeds to tell)" in table_latex(table(low=-100, high=100))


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
def test_what_is_too_long_or_wide_for_a_page_is_split_or_shrunk_and_loses_no_row(tmp_path):
    wide = [f"held_out.metric{number}" for number in range(14)]
    long = table_latex(table(rows=70, datasets=2))
    texts = [
        long,
        table_latex(table(keys=wide, latex_columns=wide)),
        table_latex(table(rows=30, name=f"{ODD} with a name that goes on " * 3)),
    ]
    assert latex_faults(texts, tmp_path) == []
    assert long.count("\nRow ") == 140 and r"\label{tab:my_study-2}" in long
