"""A table as a LaTeX float, with its datasets stacked. LaTeX shrinks one that would not fit."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pylatexenc.latexencode import get_builtin_uni2latex_dict

from pipeline.report.tables import Column, Section, Table
from pipeline.report.words import HEADINGS, heading, measure
from pipeline.results.frames import EXTRAS, UNITS

HEADING_LETTERS, NAME_LETTERS = 11, 160
MOST_ROWS = 60  # in one float; more would have to be shrunk past reading
_DEFAULT_COLUMNS = (
    *("published.accuracy", "oracle.accuracy", "held_out.accuracy", "difference.accuracy"),
    *("held_out.iou", "difference.iou", "step_ms"),
)
_BY_ANSWER_TYPE = [f"{x}.accuracy_{y}" for y in ("open", "closed") for x in ("published", "oracle")]
_RANKED = ("oracle", "held_out", "last")
_HEADING_STARTS = {
    "published": "Published",
    "oracle": "Oracle",
    "gap": "Minus published",
    "held_out": "Held-out",
    "difference": "Difference in",
    "last": "Last-epoch",
}
_MEANINGS = {
    "published": "Published figures are the paper's, on its own data.",
    "oracle": "The oracle picks the epoch on the scored questions themselves.",
    "held_out": "A held-out score picks the epoch without the scored questions.",
    "difference": "A difference is held out, from the row marked †, on the seeds that both have.",
}
_AT_MOST_A_PAGE = (
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
    r"\resizebox*{!}{\ifdim\totalheight>0.75\textheight 0.75\textheight\else\totalheight\fi}{%",
)
_GREEK = range(ord("Α"), ord("ω") + 1)
# The library's commands for other alphabets need packages, so those letters stay as they are.
_MATHEMATICS = {
    code: command
    for code, command in get_builtin_uni2latex_dict().items()
    if code in _GREEK or command.startswith(r"\ensuremath")
}
_ESCAPES = _MATHEMATICS | str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
        "∗": "$^*$",
        "“": "``",
        "”": "''",
        "–": "--",
        "\n": " ",
    }
)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def column_keys(added_metrics: Iterable[str]) -> list[str]:
    """All that a study's `latex_columns` may name."""
    metrics = [
        *(name for name in HEADINGS if name not in UNITS),
        "accuracy_hard",
        "step_ms",
        *added_metrics,
    ]
    keys = [f"{kind}.{x}" for kind in ("published", "oracle", "gap", "held_out") for x in metrics]
    return [*keys, "difference.accuracy", "difference.iou", "last.accuracy", *UNITS]


def _stacked(text: str) -> str:
    lines = textwrap.wrap(text, HEADING_LETTERS, break_long_words=False, break_on_hyphens=False)
    return r"\shortstack[r]{" + r"\\".join(map(escaped, lines)) + "}"


def _heading(column: Column) -> str:
    if column.kind in _HEADING_STARTS:
        metric = heading(column.metric) if "iou" in column.metric else measure(column.metric)
        return f"{_HEADING_STARTS[column.kind]} {metric.replace('_', ' ')}"
    if column.kind in ("run", "by"):
        return column.heading
    if column.kind == "trial":
        return column.label
    return f"{column.heading} {measure(column.metric)}"


def _chosen_columns(table: Table) -> list[Column]:
    """Published figures are no default unless some dataset is the paper's."""
    columns = {column.key: column for section in table.sections for column in section.columns}
    keys = list(table.latex_columns or _DEFAULT_COLUMNS)
    if not table.latex_columns and "gap.accuracy" not in columns:
        keys.remove("published.accuracy")
        if "held_out.iou" in columns:  # to leave room for it
            keys.remove("oracle.accuracy")
    if not table.latex_columns and "gap.accuracy_open" in columns:
        keys[2:2] = _BY_ANSWER_TYPE
    if not table.latex_columns and "training_seconds" in columns:
        keys += EXTRAS["cost"]
    chosen = [columns[key] for key in keys if key in columns]
    return chosen or [column for column in columns.values() if column.view == "main"]


def _fullest(section: Section) -> list[str]:
    """The rows that share the largest set of seeds. Only those can be ranked against each other."""
    sets = list(section.seeds.values())
    most = max(sets, key=lambda seeds: (len(seeds), sets.count(seeds)), default=None)
    return [row for row, seeds in section.seeds.items() if seeds == most]


def _has_fewer_seeds(section: Section, row: str) -> bool:
    return row in section.seeds and len(section.seeds[row]) < max(map(len, section.seeds.values()))


def _is_significant(column: Column, cell: dict[str, Any]) -> bool:
    return (
        column.kind == "difference" and cell["low"] is not None and cell["low"] * cell["high"] > 0
    )


def _best(section: Section, column: Column) -> set[str]:
    """Any score that rounds to the best one."""
    cells = {row: section.at.get((row, column.key)) for row in _fullest(section)}
    means = {row: round(cell["mean"], column.digits) for row, cell in cells.items() if cell}
    ranked = column.kind in _RANKED and len(means) > 1
    return {row for row, mean in means.items() if ranked and mean == max(means.values())}


def _cells(section: Section, column: Column) -> list[str]:
    texts, best = [], _best(section, column)
    for row in section.rows["row"]:
        cell, text = (
            section.at.get((row, column.key)),
            section.text(row, column.key, with_note=False),
        )
        text = escaped(text + "∗" * bool(cell and _is_significant(column, cell)))
        texts.append(rf"\textbf{{{text}}}" if row in best else text)
    return texts


def _frame(section: Section, columns: list[Column]) -> pd.DataFrame:
    has_differences = any(column.kind == "difference" for column in columns)
    names = [
        textwrap.shorten(line.name, NAME_LETTERS, placeholder="...")
        + " †" * (line.row == section.base and has_differences)
        + " ‡" * _has_fewer_seeds(section, line.row)
        for line in section.lines
    ]
    sizes = [f"{line.size:,}" for line in section.lines]
    return pd.DataFrame(
        [list(map(escaped, names)), sizes, *(_cells(section, x) for x in columns)]
    ).T


def _tabular(frame: pd.DataFrame, titles: list[str]) -> str:
    """pandas writes it, and each dataset's title is then put above its first line."""
    layout = "l" + "r" * (len(frame.columns) - 1)
    text = frame.style.hide().to_latex(column_format=layout, hrules=True)
    head, _, body = text.partition("\\midrule\n")
    lines = body.splitlines()
    for place in np.flatnonzero(~frame.index.duplicated()):
        title = rf"\textit{{{escaped(titles[frame.index[place]][:NAME_LETTERS])}}}"
        above = rf"\multicolumn{{{len(frame.columns)}}}{{l}}{{{title}}} \\"
        lines[place] = "\n".join([r"\midrule", above, lines[place]])
    return head + "\n".join(lines)


def _caption(table: Table, columns: list[Column], counted: str) -> str:
    kinds, keys = {column.kind for column in columns}, {column.key for column in columns}
    cells = [x for section in table.sections for (_, key), x in section.at.items() if key in keys]
    sentences = [f"{table.title}. Ours, {table.size}; scores are in percent."]
    sentences += [meaning for kind, meaning in _MEANINGS.items() if kind in kinds]
    if any(cell["deviation"] is not None for cell in cells):
        sentences.append(f"± is the standard deviation over {counted.lower()}.")
    if any(cell["low"] is not None for cell in cells):
        sentences.append("Brackets are 95% intervals.")
    in_table = [(section, column) for section in table.sections for column in columns]
    if any(
        _is_significant(column, cell)
        for section, column in in_table
        for (_, key), cell in section.at.items()
        if key == column.key
    ):
        sentences.append("∗ marks one that excludes 0, with no correction for multiple tests.")
    if any(_has_fewer_seeds(section, row) for section in table.sections for row in section.seeds):
        sentences.append(f"‡ marks a row with fewer {counted.lower()}.")
    if any(_best(section, column) for section, column in in_table):
        sentences.append(f"Bold is the best of the trained rows with the most {counted.lower()}.")
    sentences += table.caption
    if not kinds.intersection(_HEADING_STARTS):
        sentences += table.notes[:2]
    sentences += [
        f"{section.title}: {section.scope}" for section in table.sections if section.scope
    ]
    return escaped(" ".join(sentences))


def figure_latex(name: str, title: str, caption: str, size: str) -> str:
    """A float for the figure in NAME.pdf."""
    text = escaped(f"{title}{'' if title.endswith('?') else '.'} Ours, {size}. {caption}")
    lines = [
        r"\begin{figure}",
        rf"\centering\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{name}}}",
        rf"\caption{{{text}}}",
        rf"\label{{fig:{name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def table_latex(table: Table, one_float: bool = False) -> str:
    """Unless it must be `one_float`, a table of very many rows is continued in further ones."""
    columns = _chosen_columns(table)
    counted = " or ".join(dict.fromkeys(x.counted for x in table.sections)).capitalize()
    frames = {number: _frame(x, columns) for number, x in enumerate(table.sections)}
    frame = pd.concat(frames).droplevel(1)
    frame.columns = ["", *map(_stacked, [counted, *map(_heading, columns)])]
    lines = ["% Needs the booktabs and graphicx packages."]
    rows = len(frame) if one_float else MOST_ROWS
    for part, start in enumerate(range(0, len(frame), rows), 1):
        caption = _caption(table, columns, counted) if part == 1 else "Continued."
        label = table.name if part == 1 else f"{table.name}-{part}"
        lines += [
            r"\begin{table*}",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip\centering\small\setlength{\tabcolsep}{4pt}",
            *_AT_MOST_A_PAGE,
            _tabular(frame.iloc[start : start + rows], [x.title for x in table.sections]) + "}}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"
