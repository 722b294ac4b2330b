"""Tables as CSV and Markdown. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from pipeline.evaluation.selection import ORACLE
from pipeline.reporting.tables.building import SYNTHETIC, Block, Table
from pipeline.reporting.tables.columns import CHANGE, COST, DIFFERENCE, PUBLISHED, View


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{x}" if isinstance(x, str) and x.lstrip().startswith(tuple("=+-@")) else x for x in row]
        for row in (header, *rows)
    )
    return text.getvalue()


def table_csv(table: Table) -> str:
    """One line for each measured cell. An oracle's has the published figure for the same data."""

    def rows(block: Block) -> Iterator[list[object]]:
        for line in block.lines:
            cells = {
                (x.selection, x.metric): y for x, y in zip(block.columns, line.cells, strict=True)
            }
            note = "; ".join([SYNTHETIC] * (SYNTHETIC in block.title) + line.remarks)
            for (kind, metric), cell in cells.items():
                if kind in (PUBLISHED, DIFFERENCE) or (kind in (CHANGE, COST) and not cell.values):
                    continue
                stated = difference = None
                if kind == ORACLE and (DIFFERENCE, metric) in cells:
                    stated, difference = (cells[x, metric].mean for x in (PUBLISHED, DIFFERENCE))
                mean, spread, difference = (
                    x and round(x, 4) for x in (cell.mean, cell.deviation, difference)
                )
                seeds = len(line.runs if kind in (CHANGE, COST) else cell.values)
                yield [
                    *(block.dataset, line.row, kind, metric, mean, spread, seeds, stated, note),
                    *(" ".join(line.runs), difference, line.name),
                ]

    header = ("dataset", "row", "selection", "metric", "mean", "std", "seeds", "published", "note")
    lines = (row for block in table.blocks for row in rows(block))
    return as_csv((*header, "runs", "difference", "name"), lines)


def markdown(text: object) -> str:
    return re.sub(
        r"[\\`*|<>\[\]&#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split())
    )


def _grid(table: Table, block: Block, view: View) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(map(markdown, cells)) + " |"

    headings = [
        f"{column.group}: {column.heading}" if column is group[0] else column.heading
        for group in view.groups
        for column in group
    ]
    grid = [
        line(["Row", "Seeds", *headings, "Records"]),
        "|:--|" + "--:|" * (len(headings) + 1) + ":--|",
    ]
    for x in block.lines:
        links = " ".join(f"[{n}](../{table.folder}/{run}.json)" for n, run in enumerate(x.runs, 1))
        grid.append(f"{line([x.name, x.seeds, *(x.cells[n] for n in view.columns)])} {links} |")
    return "\n".join(grid)


def table_markdown(table: Table) -> str:
    parts = [f"# {markdown(table.title)}"]
    for block in table.blocks:
        parts += [f"## {markdown(block.title)}", markdown(block.about)]
        parts += [_grid(table, block, view) for view in block.views() if view.shown]
        if more := [_grid(table, block, view) for view in block.views() if not view.shown]:
            parts += ["<details><summary>More scores</summary>", *more, "</details>"]
        parts += map(markdown, block.remarks)
    parts.append("\n".join(f"- {markdown(note)}" for note in table.notes))
    if table.changes:
        parts += ["## Settings that differ from the base row's"]
        parts.append("\n".join(f"- {markdown(change)}" for change in table.changes))
    return "\n\n".join(filter(None, parts)) + "\n"


def description(table: Table) -> str:
    """A few lines of Markdown, for where the table itself is a click away."""
    about = (f"**{markdown(block.title)}.** {markdown(block.about)}" for block in table.blocks)
    return "\n\n".join(
        [markdown(table.title) + ", at a reduced size" * table.reduced + ".", *about]
    )
