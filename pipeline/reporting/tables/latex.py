"""Tables to put into a paper as they are: each fits 16 cm without shrinking."""

import textwrap
from collections.abc import Iterator

from pipeline.reporting.tables.building import Block, Cell, Table
from pipeline.reporting.tables.columns import CHANGE, COST, DIFFERENCE, RUN, Column, View

MOST_COLUMNS = 6
_PAGE_LETTERS = 82  # of the columns' widest cells or headings, without the gaps between them
_LETTERS = 11  # of a heading's line, for each column that it spans
_LONGEST_NAME = 22  # beyond it, the rows' names wrap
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
        "–": "--",
        "\n": " ",
    }
)


def _text(text: object) -> str:
    return str(text).translate(_ESCAPES)


def _heading(text: str, columns: int = 1) -> str:
    lines = map(_text, textwrap.wrap(text, _LETTERS * columns))
    return r"\shortstack{" + r"\\".join(lines) + "}"


def _column(cells: list[Cell], column: Column) -> list[str]:
    """The best score is bold, as is any that rounds to it."""
    means = [None if x.mean is None else round(x.mean, x.digits) for x in cells]
    scores = [mean for mean in means if mean is not None]
    ranked = column.selection not in (CHANGE, COST, DIFFERENCE, RUN) and column.metric != "step_ms"
    best = [max(scores)] if ranked and len(scores) > 1 else []
    texts = (_text(cell).replace("-", "$-$") if cell.values else _text(cell) for cell in cells)
    return [rf"\textbf{{{x}}}" if y in best else x for x, y in zip(texts, means, strict=True)]


def _tabular(block: Block, view: View) -> Iterator[str]:
    columns = [_column([x.cells[n] for x in block.lines], y) for n, y in view.columns.items()]
    groups, rules, start = [], [], 3
    for group in view.groups:
        groups.append(
            rf"\multicolumn{{{len(group)}}}{{c}}{{{_heading(group[0].group, len(group))}}}"
        )
        rules.append(rf"\cmidrule(l){{{start}-{start + len(group) - 1}}}")
        start += len(group)
    long = any(len(line.name) > _LONGEST_NAME for line in block.lines)
    yield rf"\begin{{tabular}}{{{'p{3.6cm}' if long else 'l'}{'r' * (len(columns) + 1)}}}"
    yield r"\toprule"
    yield " & ".join(["", "", *groups]) + r" \\"
    yield " ".join(rules)
    yield " & ".join(["", "Seeds", *(_heading(x.heading) for x in view.columns.values())]) + r" \\"
    yield r"\midrule"
    for line, *cells in zip(block.lines, *columns, strict=True):
        yield " & ".join([r"\raggedright " * long + _text(line.name), line.seeds, *cells]) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _fits(block: Block, view: View) -> bool:
    name = min(max((len(line.name) for line in block.lines), default=0), _LONGEST_NAME)
    columns = [["Seeds", *(line.seeds for line in block.lines)]]
    columns += [
        [*textwrap.wrap(column.heading, _LETTERS), *(str(line.cells[n]) for line in block.lines)]
        for n, column in view.columns.items()
    ]
    return name + sum(max(map(len, texts), default=0) for texts in columns) <= _PAGE_LETTERS


def _views(block: Block) -> list[View]:
    """With as many columns each as fit."""
    splits = [list(block.views(most)) for most in range(MOST_COLUMNS, 0, -1)]
    return next((x for x in splits if all(_fits(block, view) for view in x)), splits[-1])


def table_latex(table: Table) -> str:
    lines = ["% Needs the booktabs package."]
    for block in table.blocks:
        for view in _views(block):
            caption = f"{table.title}: {block.title}{', at a reduced size' * table.reduced}."
            lines += [
                r"\begin{table*}",
                rf"\caption{{{_text(caption)}}}",
                r"\centering\small\setlength{\tabcolsep}{4pt}",
                *_tabular(block, view),
                r"\end{table*}",
            ]
    return "\n".join(lines) + "\n"
