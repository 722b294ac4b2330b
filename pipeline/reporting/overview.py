"""reports/index.html and reports/README.md: all profiles with real data, side by side."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

from pydantic import BaseModel

from pipeline.config.base import Document
from pipeline.files import write_text
from pipeline.ownership import is_ours
from pipeline.reporting.claims.ledger import Ledger
from pipeline.reporting.claims.numbers import CLOSE, Number
from pipeline.reporting.page import render

FINDINGS = "findings.json"


class PaperFindings(BaseModel):
    answer: list[str]
    numbers: list[Number]


class Findings(Document):
    """What one profile says of each paper."""

    description: str
    reduced: bool
    papers: dict[str, PaperFindings]

    @classmethod
    def of(cls, description: str, reduced: bool, ledgers: list[Ledger]) -> "Findings":
        papers = {
            x.paper: PaperFindings(answer=x.answer, numbers=x.numbers) for x in ledgers if x.paper
        }
        return cls(description=description, reduced=reduced, papers=papers)


@dataclass(frozen=True)
class Comparison:
    """One paper in each profile. A cell maps the profiles that ran it to their numbers."""

    paper: str
    answers: dict[str, list[str]]
    cells: list[dict[str, Number]]

    @property
    def profiles(self) -> list[str]:
        return [name for name in self.answers if any(name in cell for cell in self.cells)]

    @property
    def accuracies(self) -> list[dict[str, Number]]:
        """Of the cells that the first profile ran."""
        first = self.profiles[0]
        return [x for x in self.cells if first in x and x[first].metric == "accuracy"]

    def agreement(self, profile: str) -> str:
        """How far a profile lies from the first, which is the one nearest to the paper's size."""
        first = self.profiles[0]
        gaps = [
            abs(x[profile].ours - x[first].ours) for x in self.cells if {first, profile} <= {*x}
        ]
        if not gaps or profile == first:
            return ""
        close = sum(gap <= CLOSE for gap in gaps)
        return (
            f"Of the {len(gaps)} numbers that both ran, {profile} has {close} "
            f"within {CLOSE} points of {first}'s; the median gap is {median(gaps):.1f}, and the "
            f"largest {max(gaps):.1f}."
        )


def _comparison(paper: str, profiles: dict[str, Findings]) -> Comparison:
    found = {name: x.papers[paper] for name, x in profiles.items() if paper in x.papers}
    cells: dict[object, dict[str, Number]] = {}
    for name, own in found.items():
        for x in own.numbers:
            cells.setdefault((x.study, x.row, x.dataset, x.metric), {})[name] = x
    return Comparison(paper, {name: x.answer for name, x in found.items()}, [*cells.values()])


def write_overview(reports: Path) -> None:
    """A page of the user's own in either place is left alone."""
    found = {
        path.parent.name: Findings.read(path) for path in sorted(reports.glob(f"*/{FINDINGS}"))
    }
    profiles = dict(sorted(found.items(), key=lambda item: item[1].reduced))
    papers = dict.fromkeys(paper for x in profiles.values() for paper in x.papers)
    comparisons = [_comparison(paper, profiles) for paper in papers]
    for name, suffix in (("index.html", "html"), ("README.md", "md")):
        if is_ours(path := reports / name) or not path.exists():
            write_text(path, render("overview", suffix, profiles=profiles, comparisons=comparisons))
