"""A table to put into a paper as it is: one float that fits 16 cm, with its datasets stacked.

Only one with too many rows or chosen columns for a page is split.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from pipeline.reporting.tables.model import (
    DIFFERENCE,
    GAP,
    HELD_OUT,
    LAST,
    MAIN,
    ORACLE,
    PUBLISHED,
    RUN,
    Block,
    Column,
    Line,
    Table,
)
from pipeline.reporting.words import capital, heading

PAGE_WIDTH, PAGE_HEIGHT, GAP_WIDTH = 450, 420, 8  # in points; the caption has the rest of the page
FONTS = {"small": (9, 11), "footnotesize": (8, 9.5), "scriptsize": (7.8, 8)}
"""Each one's width of an em, and height of a line."""
HEADING_LETTERS, NAME_LETTERS = 11, 40
_DEFAULT = (
    "published.accuracy",
    "oracle.accuracy",
    "held_out.accuracy",
    "difference.accuracy",
    "held_out.iou",
    "difference.iou",
)
_STARTS = {
    PUBLISHED: "Published",
    ORACLE: "Oracle",
    GAP: "Minus published",
    HELD_OUT: "Held-out",
    DIFFERENCE: "Difference in",
    LAST: "Last-epoch",
}
_MEANINGS = {
    PUBLISHED: "Published figures are the paper's, on its own data.",
    ORACLE: "The oracle picks the epoch on the scored questions themselves.",
    HELD_OUT: "A held-out score picks the epoch without them.",
    DIFFERENCE: "A difference is held out, from the row marked †, on the seeds that both have.",
}
_ESCAPES = str.maketrans(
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


def _text(text: str) -> str:
    return text.translate(_ESCAPES)


def _ems(text: str) -> float:
    return sum(
        0.32 if x in " .,[]il" else 0.8 if x in "±+−mw" or x.isupper() else 0.52 for x in text
    )


def _heading(column: Column) -> list[str]:
    if column.kind in _STARTS and column.group not in ("Accuracy", "IoU"):
        metric = heading(column.metric)
        text = f"{_STARTS[column.kind]} {metric if metric[1:2].isupper() or metric.startswith('IoU') else metric.lower()}"
    else:
        text = column.heading if column.kind in (RUN, "by") else f"{column.heading} {column.group}"
    return textwrap.wrap(text, HEADING_LETTERS, break_long_words=False, break_on_hyphens=False)


def _chosen_columns(table: Table) -> list[Column]:
    """By default, published figures are left out unless some dataset is the paper's."""
    columns = {column.key: column for block in table.blocks for column in block.columns}
    keys = table.latex_columns or _DEFAULT
    if not table.latex_columns and f"{GAP}.accuracy" not in columns:
        keys = _DEFAULT[2:] if f"{HELD_OUT}.iou" in columns else _DEFAULT[1:]
    return [columns[key] for key in keys if key in columns] or [
        x for x in columns.values() if x.view == MAIN
    ]


def _name(block: Block, line: Line) -> str:
    is_base = any(x.kind == DIFFERENCE and x.heading == f"minus {line.name}" for x in block.columns)
    return textwrap.shorten(line.name, 3 * NAME_LETTERS, placeholder="...") + (
        " †" if is_base else ""
    )


@dataclass
class _Float:
    table: Table
    columns: list[Column]
    lines: list[tuple[Block, Line]]

    @property
    def names(self) -> list[str]:
        return [_name(block, line) for block, line in self.lines]

    @property
    def wraps(self) -> bool:
        return any(len(name) > NAME_LETTERS + 12 for name in self.names)

    def width(self, font: str) -> float:
        names = 0.52 * NAME_LETTERS if self.wraps else max(map(_ems, self.names))
        widths = [names, _ems(self.table.blocks[0].counted)]
        for column in self.columns:
            widths.append(
                1.05
                * max(
                    map(_ems, [*_heading(column), *(line.text(column) for _, line in self.lines)])
                )
            )
        return sum(widths) * FONTS[font][0] + GAP_WIDTH * len(widths)

    def height(self, font: str) -> float:
        lines = sum(
            math.ceil(1.2 * len(name) / NAME_LETTERS) if self.wraps else 1 for name in self.names
        )
        return (lines + 2 * len({block.title for block, _ in self.lines})) * FONTS[font][1]

    def fitting(self) -> Iterator[tuple["_Float", str]]:
        """Itself with the largest font that fits, or else its halves."""
        fonts = [x for x in FONTS if self.width(x) <= PAGE_WIDTH and self.height(x) <= PAGE_HEIGHT]
        columns, lines = len(self.columns) // 2, len(self.lines) // 2
        if not fonts and self.width("scriptsize") > PAGE_WIDTH and columns:
            yield from _Float(self.table, self.columns[:columns], self.lines).fitting()
            yield from _Float(self.table, self.columns[columns:], self.lines).fitting()
        elif not fonts and self.height("scriptsize") > PAGE_HEIGHT and lines:
            yield from _Float(self.table, self.columns, self.lines[:lines]).fitting()
            yield from _Float(self.table, self.columns, self.lines[lines:]).fitting()
        else:
            yield self, next(iter(fonts), "scriptsize")

    def _cell(self, block: Block, line: Line, column: Column) -> str:
        """The best score is bold, as is any that rounds to it."""
        if column.key not in {own.key for own in block.columns}:
            return "--"
        means = [
            round(x.cells[column.key].mean, column.digits)
            for x in block.lines
            if column.key in x.cells
        ]
        cell, ranked = (
            line.cells.get(column.key),
            column.kind in (ORACLE, HELD_OUT, LAST) and means[1:],
        )
        best = ranked and cell and round(cell.mean, column.digits) == max(means)
        return rf"\textbf{{{_text(line.text(column))}}}" if best else _text(line.text(column))

    def tabular(self) -> str:
        headings = [
            rf"\shortstack[r]{{{_BREAK.join(map(_text, _heading(x)))}}}" for x in self.columns
        ]
        rows = [
            [
                r"\raggedright " * self.wraps + _text(name),
                line.seeds,
                *(self._cell(block, line, x) for x in self.columns),
            ]
            for name, (block, line) in zip(self.names, self.lines, strict=True)
        ]
        frame = pd.DataFrame(
            rows, columns=["", self.table.blocks[0].counted.replace("Folds", "Seeds"), *headings]
        )
        layout = (f"p{{{0.52 * NAME_LETTERS:.0f}em}}" if self.wraps else "l") + "r" * (
            len(headings) + 1
        )
        lines = frame.style.hide().to_latex(column_format=layout, hrules=True).splitlines()
        first = lines.index(r"\midrule") + 1
        for place in reversed(range(len(self.lines))):
            block = self.lines[place][0]
            if not place or block is not self.lines[place - 1][0]:
                title = rf"\multicolumn{{{len(frame.columns)}}}{{l}}{{\textit{{{_text(block.title[:90])}}}}} \\"
                lines.insert(first + place, f"\\midrule\n{title}" if place else title)
        return "\n".join(lines)

    def caption(self) -> str:
        kinds, texts = (
            {x.kind for x in self.columns},
            [x.text(y) for _, x in self.lines for y in self.columns],
        )
        sentences = [f"{self.table.title}. {capital(self.table.size)}; scores are in percent."]
        sentences += [meaning for kind, meaning in _MEANINGS.items() if kind in kinds]
        if any("±" in text for text in texts):
            sentences.append("± is the standard deviation over seeds or folds.")
        if any("[" in text for text in texts):
            sentences.append("Brackets are 95% intervals.")
        if kinds & {ORACLE, HELD_OUT, LAST}:
            sentences.append("Bold is the best of our rows on that dataset.")
        else:
            sentences += [] if kinds & _STARTS.keys() else self.table.notes[:2]
        return _text(" ".join(sentences))


_BREAK = r"\\"


def table_latex(table: Table) -> str:
    whole = _Float(
        table, _chosen_columns(table), [(x, line) for x in table.blocks for line in x.lines]
    )
    lines = ["% Needs the booktabs package."]
    for number, (part, font) in enumerate(whole.fitting(), 1):
        lines += [
            r"\begin{table*}",
            rf"\caption{{{part.caption()}}}",
            rf"\label{{tab:{table.name}{f'-{number}' if number > 1 else ''}}}",
            rf"\centering\{font}\setlength{{\tabcolsep}}{{{GAP_WIDTH // 2}pt}}",
            part.tabular(),
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"
