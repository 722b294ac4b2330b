"""Collecting all that is wrong with a user's table, to report it at once."""

from dataclasses import dataclass, field

from pipeline.errors import UserError

SHOWN = 50


@dataclass
class Findings:
    file: str
    found: list[tuple[int, str]] = field(default_factory=list)

    def add(self, row: int, problem: str) -> None:
        self.found.append((row, problem))

    def refuse_any(self) -> None:
        """Rows with the same problem share a line."""
        rows: dict[str, list[int]] = {}
        for row, problem in sorted(self.found):
            rows.setdefault(problem, []).append(row)
        lines = [
            f"{self.file}, row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:20]))}"
            f"{f' and {len(numbers) - 20:,} more' * (len(numbers) > 20)}: {problem}"
            for problem, numbers in rows.items()
        ]
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"{self.file}: and {len(lines) - SHOWN:,} more problems"]
        if lines:
            raise UserError("\n".join(lines))
