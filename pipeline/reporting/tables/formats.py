"""Tables as CSV, Markdown and LaTeX. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from pipeline.reporting.tables.building import CHANGE, PUBLISHED, SYNTHETIC, Table

_LATEX = str.maketrans(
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


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{x}" if isinstance(x, str) and x.lstrip().startswith(tuple("=+-@")) else x for x in row]
        for row in (header, *rows)
    )
    return text.getvalue()


def table_csv(table: Table) -> str:
    """One line for each measured cell, with the published figure for its metric beside it."""

    def rows() -> Iterator[list[object]]:
        for block in table.blocks:
            for line in block.lines:
                cells = list(zip(block.columns, line.cells, strict=True))
                paper = {
                    column.metric: cell.mean
                    for column, cell in cells
                    if column.selection == PUBLISHED
                }
                note = "; ".join([SYNTHETIC] * (SYNTHETIC in block.title) + line.remarks)
                for column, cell in cells:
                    if column.selection != PUBLISHED and (
                        cell.values or column.selection != CHANGE
                    ):
                        figures = [
                            None if x is None else round(x, 4) for x in (cell.mean, cell.deviation)
                        ]
                        where = [block.dataset, line.row, column.selection, column.metric]
                        changed = column.selection == CHANGE
                        seeds = len(line.runs if changed else cell.values)
                        stated = None if changed else paper.get(column.metric)
                        yield [*where, *figures, seeds, stated, note, " ".join(line.runs)]

    header = ("dataset", "row", "selection", "metric", "mean", "std", "seeds", "published", "note")
    return as_csv((*header, "runs"), rows())


def markdown(text: object) -> str:
    return re.sub(
        r"[\\`*|<>\[\]&#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split())
    )


def table_markdown(table: Table) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(map(markdown, cells)) + " |"

    parts = [f"# {markdown(table.title)}"]
    for block in table.blocks:
        groups = [None, *(column.group for column in block.columns)]
        headings = [
            column.heading if column.group == before else f"{column.group}: {column.heading}"
            for column, before in zip(block.columns, groups, strict=False)
        ]
        grid = [line(["Row", "Seeds", *headings, "Records"])]
        grid.append("|:--|" + "--:|" * (len(headings) + 1) + ":--|")
        for x in block.lines:
            links = " ".join(f"[{n}](../runs/{run}.json)" for n, run in enumerate(x.runs, 1))
            grid.append(f"{line([x.row, x.seeds, *x.cells])} {links} |")
        parts += [f"## {markdown(block.title)}", markdown(block.about), "\n".join(grid)]
        parts += map(markdown, block.remarks)
    parts.append("\n".join(f"- {markdown(note)}" for note in table.notes))
    if table.changes:
        parts += ["## Settings that differ from the first row's"]
        parts.append("\n".join(f"- {markdown(change)}" for change in table.changes))
    return "\n\n".join(filter(None, parts)) + "\n"


def _latex(text: object) -> str:
    return str(text).translate(_LATEX)


def table_latex(table: Table) -> str:
    def line(cells: Iterable[object]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    lines = ["% Needs the booktabs and graphicx packages."]
    for block in table.blocks:
        caption = " ".join(
            [f"{table.title}: {block.title}.", block.about, *table.notes, *block.remarks]
        )
        groups = (
            rf"\multicolumn{{{n}}}{{c}}{{{_latex(name)}}}" for name, n in block.groups.items()
        )
        lines += [
            r"\begin{table*}",
            rf"\caption{{{_latex(caption)}}}",
            r"\resizebox{\textwidth}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(block.columns) + 1)}}}",
            r"\toprule",
            " & & " + " & ".join(groups) + r" \\",
            line(["Row", "Seeds", *(column.heading for column in block.columns)]),
            r"\midrule",
            *(line([x.row, x.seeds, *x.cells]) for x in block.lines),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"
