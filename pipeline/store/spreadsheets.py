"""CSV text in which a user's words stay text."""

import pandas as pd


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def as_csv(table: pd.DataFrame) -> str:
    cells = table.astype(object).map(_as_text).where(table.notna(), "")
    return cells.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
