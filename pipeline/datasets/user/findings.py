"""Collecting all that is wrong with a user's table, to report it at once."""

from dataclasses import dataclass, field

from pipeline.errors import UserError

SHOWN, ROWS_SHOWN = 50, 20
_STRIDE = 10**10


def _listed(rows: list[int]) -> str:
    text = ("rows " if len(rows) > 1 else "row ") + ", ".join(map(str, rows[:ROWS_SHOWN]))
    if len(rows) > ROWS_SHOWN:
        text += f" and {len(rows) - ROWS_SHOWN:,} more"
    return text


@dataclass
class Findings:
    """`files` are those of a table that has several. A row's `number` then tells its file too."""

    file: str
    found: list[tuple[int, str]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    def number(self, file: int, row: int) -> int:
        return file * _STRIDE + row

    def place(self, number: int) -> tuple[str, int]:
        file, row = divmod(number, _STRIDE)
        return self.files[file] if self.files else self.file, row

    def add(self, row: int, problem: str) -> None:
        self.found.append((row, problem))

    def refuse_any(self) -> None:
        """Rows with the same problem share a line."""
        rows: dict[tuple[str, str], list[int]] = {}
        for number, problem in sorted(self.found):
            file, row = self.place(number)
            rows.setdefault((file, problem), []).append(row)
        lines = [f"{file}, {_listed(x)}: {problem}" for (file, problem), x in rows.items()]
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"{self.file}: and {len(lines) - SHOWN:,} more problems"]
        if lines:
            raise UserError("\n".join(lines))
