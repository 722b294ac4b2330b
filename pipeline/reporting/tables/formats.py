"""Tables as CSV and Markdown, in the page's words. Users' names stay text in each."""

import pandas as pd

from pipeline.reporting.tables.missing import Missing
from pipeline.reporting.tables.model import (
    MAIN,
    MODEL,
    MORE,
    QUESTIONS,
    RUN,
    Block,
    Column,
    Line,
    Table,
)
from pipeline.reporting.words import markdown
from pipeline.store.spreadsheets import as_csv


def _csv_line(block: Block, line: Line, column: Column) -> dict[str, object]:
    cell = line.cells[column.key]
    low, high = cell.interval or (None, None)
    values: dict[str, object] = {
        "Dataset": block.title,
        "Row": line.name,
        "Scores": column.group,
        "Column": column.heading,
        "Mean": cell.mean,
        "Standard deviation": cell.deviation,
        "Interval from": low,
        "Interval to": high,
        "Seeds": cell.seeds,
    }
    if block.counted == QUESTIONS:
        return values | {QUESTIONS: line.count}
    return values | {"Runs": " ".join(line.runs)}


def table_csv(table: Table) -> str:
    """One line for each cell."""
    lines = [
        _csv_line(block, line, column)
        for block in table.blocks
        for line in block.lines
        for column in block.columns
        if column.key in line.cells
    ]
    return as_csv(pd.DataFrame(lines).assign(Size=f"ours, {table.size}").round(4))


def grid_markdown(block: Block, columns: list[Column]) -> str:
    texts = block.texts(columns)
    texts["Row"] = texts["Row"].map(markdown)
    headings = [
        "Row",
        block.counted,
        *(markdown(x.heading if x.kind == RUN else f"{x.group}: {x.heading}") for x in columns),
    ]
    alignment = ["left", *["right"] * (len(headings) - 1)]
    padded = texts.to_markdown(
        index=False, headers=headings, colalign=alignment, disable_numparse=True
    )
    head, _, *lines = (" ".join(line.split()) for line in padded.splitlines())
    return "\n".join([head, "|:--|" + "--:|" * (len(headings) - 1), *lines])


def table_markdown(table: Table, missing: Missing) -> str:
    parts = [f"# {markdown(table.title)}", f"Ours, {table.size}."]
    for block in table.blocks:
        parts += [f"## {markdown(block.title)}", markdown(" ".join(block.lead))]
        parts += [grid_markdown(block, columns) for columns in block.views(MAIN, MODEL)]
        if more := [grid_markdown(block, columns) for columns in block.views(MORE)]:
            parts += ["<details><summary>More scores</summary>", *more, "</details>"]
        parts.append(markdown(" ".join(block.about)))
    parts += map(markdown, [*missing.faults, missing.text, missing.left_out])
    parts.append("\n".join(f"- {markdown(note)}" for note in table.notes))
    if table.changes:
        parts += [
            "## Settings that differ from the base row's",
            "\n".join(f"- {markdown(x)}" for x in table.changes),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"
