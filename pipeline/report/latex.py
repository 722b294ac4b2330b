"""A table as a LaTeX float, with its datasets stacked. LaTeX shrinks one that would not fit."""

import textwrap
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pylatexenc.latexencode import get_builtin_uni2latex_dict

from pipeline.report.tables import Column, Section, Table
from pipeline.report.words import HEADINGS, heading, measure
from pipeline.results.frames import UNITS

HEADING_LETTERS, NAME_LETTERS = 11, 90
MOST_ROWS = 60  # in one float; more would have to be shrunk past reading
_DEFAULT_COLUMNS = (
    *("published.accuracy", "oracle.accuracy", "held_out.accuracy", "difference.accuracy"),
    *("held_out.iou", "difference.iou", "step_ms"),
)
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
        "–": "--",
        "\n": " ",
    }
)


def _escaped(text: str) -> str:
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
    return r"\shortstack[r]{" + r"\\".join(map(_escaped, lines)) + "}"


def _heading(column: Column) -> str:
    if column.kind in _HEADING_STARTS:
        metric = heading(column.metric) if "iou" in column.metric else measure(column.metric)
        return f"{_HEADING_STARTS[column.kind]} {metric.replace('_', ' ')}"
    if column.kind in ("run", "by"):
        return column.heading
    return f"{column.heading} {measure(column.metric)}"


def _chosen_columns(table: Table) -> list[Column]:
    """Published figures are no default unless some dataset is the paper's."""
    columns = {column.key: column for section in table.sections for column in section.columns}
    keys = list(table.latex_columns or _DEFAULT_COLUMNS)
    if not table.latex_columns and "gap.accuracy" not in columns:
        keys.remove("published.accuracy")
        if "held_out.iou" in columns:  # to leave room for it
            keys.remove("oracle.accuracy")
    chosen = [columns[key] for key in keys if key in columns]
    return chosen or [column for column in columns.values() if column.view == "main"]


def _cells(section: Section, column: Column) -> list[str]:
    """One for each row. Any score that rounds to the best one is bold."""
    rows = list(section.rows["row"])
    cells = {row: section.at[row, column.key] for row in rows if (row, column.key) in section.at}
    means = {row: round(cell["mean"], column.digits) for row, cell in cells.items()}
    ranked = column.kind in _RANKED and len(means) > 1
    best = {row for row, mean in means.items() if ranked and mean == max(means.values())}
    texts = {row: _escaped(section.text(row, column.key, with_note=False)) for row in rows}
    return [rf"\textbf{{{text}}}" if row in best else text for row, text in texts.items()]


def _frame(section: Section, columns: list[Column]) -> pd.DataFrame:
    names = [
        textwrap.shorten(line.name, NAME_LETTERS, placeholder="...")
        + " †" * (line.row == section.base)
        for line in section.lines
    ]
    sizes = [f"{line.size:,}" for line in section.lines]
    return pd.DataFrame(
        [list(map(_escaped, names)), sizes, *(_cells(section, x) for x in columns)]
    ).T


def _tabular(frame: pd.DataFrame, titles: list[str]) -> str:
    """pandas writes it, and each dataset's title is then put above its first line."""
    layout = "l" + "r" * (len(frame.columns) - 1)
    text = frame.style.hide().to_latex(column_format=layout, hrules=True)
    head, _, body = text.partition("\\midrule\n")
    lines = body.splitlines()
    for place in np.flatnonzero(~frame.index.duplicated()):
        title = rf"\textit{{{_escaped(titles[frame.index[place]][:NAME_LETTERS])}}}"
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
    if kinds.intersection(_RANKED):
        sentences.append("Bold is the best of our rows on that dataset.")
    if not kinds.intersection(_HEADING_STARTS):
        sentences += table.notes[:2]
    sentences += [
        f"{section.title}: {section.scope}" for section in table.sections if section.scope
    ]
    return _escaped(" ".join(sentences))


def table_latex(table: Table) -> str:
    columns = _chosen_columns(table)
    counted = " or ".join(dict.fromkeys(x.counted for x in table.sections)).capitalize()
    frames = {number: _frame(x, columns) for number, x in enumerate(table.sections)}
    frame = pd.concat(frames).droplevel(1)
    frame.columns = ["", *map(_stacked, [counted, *map(_heading, columns)])]
    lines = ["% Needs the booktabs and graphicx packages."]
    for part, start in enumerate(range(0, len(frame), MOST_ROWS), 1):
        caption = _caption(table, columns, counted) if part == 1 else "Continued."
        label = table.name if part == 1 else f"{table.name}-{part}"
        lines += [
            r"\begin{table*}",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip\centering\small\setlength{\tabcolsep}{4pt}",
            *_AT_MOST_A_PAGE,
            _tabular(frame.iloc[start : start + MOST_ROWS], [x.title for x in table.sections])
            + "}}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"
