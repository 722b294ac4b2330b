"""A table to put into a paper as it is: one float that fits 16 cm, with its datasets stacked.

Only one with too many rows or chosen columns for a page is split.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd
from pylatexenc.latexencode import get_builtin_uni2latex_dict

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
from pipeline.reporting.words import heading, measure


class Font(NamedTuple):
    """The width of an em and the height of a line are in points."""

    name: str
    em: float
    line: float


FONTS = (Font("small", 9, 11), Font("footnotesize", 8, 9.5), Font("scriptsize", 7.8, 8))
PAGE_WIDTH = 450  # points
PAGE_HEIGHT = 420  # the caption has the rest of the page
COLUMN_GAP = 8
LETTER = 0.52  # ems, on average
BOLD = 1.1  # times as wide
SPARE = 1.05  # for what the estimate of a width misses
RAGGED = 1.15  # a name that wraps does not fill its lines
HEADING_LETTERS = 11
NAME_LETTERS = 40
_DEFAULT_COLUMNS = (
    "published.accuracy",
    "oracle.accuracy",
    "held_out.accuracy",
    "difference.accuracy",
    "held_out.iou",
    "difference.iou",
    "step_ms",
)
_RANKED = (ORACLE, HELD_OUT, LAST)
_HEADING_STARTS = {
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
    HELD_OUT: "A held-out score picks the epoch without the scored questions.",
    DIFFERENCE: "A difference is held out, from the row marked †, on the seeds that both have.",
}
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


def _ems(text: str) -> float:
    narrow = sum(letter in " .,[]il" for letter in text)
    wide = sum(letter in "±+−mw" or letter.isupper() for letter in text)
    return 0.32 * narrow + 0.8 * wide + LETTER * (len(text) - narrow - wide)


def _heading_lines(column: Column) -> list[str]:
    if column.kind in _HEADING_STARTS:
        metric = heading(column.metric) if "iou" in column.metric else measure(column.metric)
        text = f"{_HEADING_STARTS[column.kind]} {metric.replace('_', ' ')}"
    elif column.kind in (RUN, "by"):
        text = column.heading
    else:
        text = f"{column.heading} {measure(column.metric)}"
    return textwrap.wrap(text, HEADING_LETTERS, break_long_words=False, break_on_hyphens=False)


def _heading(column: Column) -> str:
    lines = r"\\".join(map(_escaped, _heading_lines(column)))
    return rf"\shortstack[r]{{{lines}}}"


def _chosen_columns(table: Table) -> list[Column]:
    """Published figures are no default unless some dataset is the paper's."""
    columns = {column.key: column for block in table.blocks for column in block.columns}
    keys = list(table.latex_columns or _DEFAULT_COLUMNS)
    if not table.latex_columns and f"{GAP}.accuracy" not in columns:
        keys.remove(f"{PUBLISHED}.accuracy")
        if f"{HELD_OUT}.iou" in columns:  # to leave room for it
            keys.remove(f"{ORACLE}.accuracy")
    chosen = [columns[key] for key in keys if key in columns]
    return chosen or [column for column in columns.values() if column.view == MAIN]


def _name(block: Block, line: Line) -> str:
    name = textwrap.shorten(line.name, 3 * NAME_LETTERS, placeholder="...")
    return f"{name} †" if line.row == block.base else name


def _text(block: Block, line: Line, column: Column) -> str:
    """A line may have a cell that its block does not show, such as a gap from other data."""
    if column.key not in line.cells or all(x.key != column.key for x in block.columns):
        return "–"
    return " ".join(line.cells[column.key].parts(column)).strip()


def _is_best(block: Block, line: Line, column: Column) -> bool:
    """Any score that rounds to the best one counts."""
    means = {
        other.row: round(other.cells[column.key].mean, column.digits)
        for other in block.lines
        if column.key in other.cells
    }
    return column.kind in _RANKED and len(means) > 1 and means.get(line.row) == max(means.values())


def _cell(block: Block, line: Line, column: Column) -> str:
    text = _escaped(_text(block, line, column))
    return rf"\textbf{{{text}}}" if _is_best(block, line, column) else text


@dataclass(frozen=True)
class _Float:
    """`wraps` says that long names take several lines."""

    table: Table
    columns: list[Column]
    lines: list[tuple[Block, Line]]
    wraps: bool = False

    @property
    def names(self) -> list[str]:
        return [_name(block, line) for block, line in self.lines]

    @property
    def blocks(self) -> list[Block]:
        return list({block.title: block for block, _ in self.lines}.values())

    @property
    def counted(self) -> str:
        return " or ".join(dict.fromkeys(block.counted for block in self.blocks)).capitalize()

    def _figures_width(self, font: Font) -> float:
        """Of all but the names."""
        ems = [max(map(_ems, self.counted.split()))]
        for column in self.columns:
            texts = [_text(block, line, column) for block, line in self.lines]
            cells = max(map(_ems, texts)) * (BOLD if column.kind in _RANKED else 1)
            ems.append(SPARE * max(cells, *map(_ems, _heading_lines(column))))
        return sum(ems) * font.em + COLUMN_GAP * (len(ems) + 1)

    def _names_width(self, font: Font) -> float:
        """Names that wrap get all the room that is left."""
        if self.wraps:
            return max(PAGE_WIDTH - self._figures_width(font), LETTER * NAME_LETTERS * font.em)
        return max(map(_ems, self.names)) * font.em

    def is_too_wide(self, font: Font) -> bool:
        return self._names_width(font) > PAGE_WIDTH - self._figures_width(font)

    def is_too_high(self, font: Font) -> bool:
        lines = len(self.lines)
        if self.wraps:
            room = self._names_width(font) / font.em
            lines = sum(math.ceil(RAGGED * _ems(name) / room) for name in self.names)
        return (lines + 2 * len(self.blocks)) * font.line > PAGE_HEIGHT

    def _halves(self) -> list["_Float"]:
        """None where it cannot be made smaller."""
        if self.is_too_wide(FONTS[-1]) and len(self.columns) > 1:
            half = len(self.columns) // 2
            return [replace(self, columns=x) for x in (self.columns[:half], self.columns[half:])]
        if self.is_too_high(FONTS[-1]) and len(self.lines) > 1:
            half = len(self.lines) // 2
            return [replace(self, lines=x) for x in (self.lines[:half], self.lines[half:])]
        return []

    def fitting(self) -> Iterator[tuple["_Float", Font]]:
        """Itself with the largest font that fits, or else its parts."""
        for font in FONTS:
            if not (self.is_too_wide(font) or self.is_too_high(font)):
                yield self, font
                return
        has_long_names = max(map(len, self.names)) > NAME_LETTERS
        if has_long_names and not self.wraps and self.is_too_wide(FONTS[-1]):
            yield from replace(self, wraps=True).fitting()
            return
        halves = self._halves()
        if not halves:
            yield self, FONTS[-1]
        for half in halves:
            yield from half.fitting()

    def _frame(self) -> pd.DataFrame:
        start = r"\raggedright " if self.wraps else ""
        rows = [
            [start + _escaped(_name(block, line)), f"{line.count:,}"]
            + [_cell(block, line, column) for column in self.columns]
            for block, line in self.lines
        ]
        counted = self.counted.replace(" or ", r" or\\")
        headings = ["", rf"\shortstack[r]{{{counted}}}", *map(_heading, self.columns)]
        return pd.DataFrame(rows, columns=headings)

    def tabular(self, font: Font) -> str:
        """pandas writes it, and each dataset's title is then put above its lines."""
        frame = self._frame()
        names = f"p{{{self._names_width(font):.0f}pt}}" if self.wraps else "l"
        layout = names + "r" * (len(frame.columns) - 1)
        text = frame.style.hide().to_latex(column_format=layout, hrules=True)
        head, _, body = text.partition("\\midrule\n")
        lines = body.splitlines()
        titles = [block.title for block, _ in self.lines]
        for title in dict.fromkeys(titles):
            italic = rf"\textit{{{_escaped(title[:90])}}}"
            label = rf"\multicolumn{{{len(frame.columns)}}}{{l}}{{{italic}}}"
            place = titles.index(title)
            lines[place] = f"\\midrule\n{label} \\\\\n{lines[place]}"
        return head + "\n".join(lines)

    def caption(self) -> str:
        kinds = {column.kind for column in self.columns}
        cells = " ".join(_text(*line, column) for line in self.lines for column in self.columns)
        sentences = [f"{self.table.title}. Ours, {self.table.size}; scores are in percent."]
        sentences += [meaning for kind, meaning in _MEANINGS.items() if kind in kinds]
        if "±" in cells:
            sentences.append(f"± is the standard deviation over {self.counted.lower()}.")
        if "[" in cells:
            sentences.append("Brackets are 95% intervals.")
        if kinds.intersection(_RANKED):
            sentences.append("Bold is the best of our rows on that dataset.")
        if not kinds.intersection(_HEADING_STARTS):
            sentences += self.table.notes[:2]
        sentences += [f"{block.title}: {block.scope}" for block in self.blocks if block.scope]
        return _escaped(" ".join(sentences))


def table_latex(table: Table) -> str:
    every_line = [(block, line) for block in table.blocks for line in block.lines]
    whole = _Float(table, _chosen_columns(table), every_line)
    lines = ["% Needs the booktabs package."]
    for number, (part, font) in enumerate(whole.fitting(), 1):
        label = table.name if number == 1 else f"{table.name}-{number}"
        lines += [
            r"\begin{table*}",
            rf"\caption{{{part.caption()}}}",
            rf"\label{{tab:{label}}}",
            rf"\smallskip\centering\{font.name}\setlength{{\tabcolsep}}{{{COLUMN_GAP // 2}pt}}",
            part.tabular(font),
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"
