"""reports/index.html and reports/README.md: one report, organised by paper.

Each table is shown at the largest size that has run, and links to the smaller ones.
"""

from dataclasses import dataclass
from pathlib import Path

from pipeline.reporting.claims.answers import Answer
from pipeline.reporting.figures.pictures import Picture
from pipeline.reporting.pages.findings import (
    FINDINGS,
    ClaimLine,
    Findings,
    PaperFindings,
    StudyFindings,
)
from pipeline.reporting.pages.rendering import render
from pipeline.reporting.tables.missing import Missing
from pipeline.reporting.tables.model import Block
from pipeline.store.files import write_text
from pipeline.store.ownership import is_ours


@dataclass(frozen=True)
class Sized:
    """What one profile adds to a section: the datasets, claims and figures that no larger one has."""

    profile: str
    size: str
    blocks: list[Block]
    claims: list[ClaimLine]
    pictures: list[Picture]


@dataclass(frozen=True)
class Section:
    """One study. `sizes` has every profile with results; `missing` is of the largest that plans it."""

    name: str
    title: str
    sizes: list[Sized]
    missing_size: str
    missing: Missing


@dataclass(frozen=True)
class Chapter:
    """One paper. `profile` is the one that its answer comes from."""

    paper: str
    profile: str
    size: str
    answer: Answer
    agreement: str
    pictures: list[Picture]
    sections: list[Section]


def _section(name: str, studies: dict[str, StudyFindings], sizes: dict[str, str]) -> Section:
    """A block of controls alone says nothing of the paper, so a smaller size stands for it."""
    shown, seen = [], set[object]()
    for profile, study in studies.items():
        blocks = [
            x
            for x in study.blocks
            if x.dataset not in seen and any("prior" not in y.row for y in x.lines)
        ]
        claims = [x for x in study.claims if (x.text, x.data.rpartition(",")[0]) not in seen]
        pictures = [x for x in study.pictures if x.file not in seen]
        seen |= {
            *(x.dataset for x in blocks),
            *((x.text, x.data.rpartition(",")[0]) for x in claims),
            *(x.file for x in pictures),
        }
        if study.blocks:
            shown.append(Sized(profile, sizes[profile], blocks, claims, pictures))
    profile = next(
        (x for x, study in studies.items() if study.missing.settings or study.blocks),
        next(iter(studies)),
    )
    return Section(name, studies[profile].title, shown, sizes[profile], studies[profile].missing)


def _chapter(paper: str, findings: dict[str, PaperFindings], sizes: dict[str, str]) -> Chapter:
    profile = next(
        (name for name, own in findings.items() if own.answer.judged), next(iter(findings))
    )
    names = dict.fromkeys(name for own in findings.values() for name in own.studies)
    sections = [
        _section(
            name, {x: y.studies[name] for x, y in findings.items() if name in y.studies}, sizes
        )
        for name in names
    ]
    own = findings[profile]
    return Chapter(
        paper, profile, sizes[profile], own.answer, own.agreement, own.pictures, sections
    )


def chapters(profiles: dict[str, Findings]) -> list[Chapter]:
    """`profiles` go from the largest size to the smallest."""
    sizes = {name: findings.size for name, findings in profiles.items()}
    papers = dict.fromkeys(paper for findings in profiles.values() for paper in findings.papers)
    return [
        _chapter(
            x, {name: own.papers[x] for name, own in profiles.items() if x in own.papers}, sizes
        )
        for x in papers
    ]


def read_profiles(reports: Path) -> dict[str, Findings]:
    found = {
        path.parent.name: Findings.read(path) for path in sorted(reports.glob(f"*/{FINDINGS}"))
    }
    return dict(sorted(found.items(), key=lambda item: item[1].reduced))


def write_overview(reports: Path) -> None:
    """A page of the user's own in either place is left alone."""
    profiles = read_profiles(reports)
    for name, template in (("index.html", "overview.html"), ("README.md", "overview.md")):
        if is_ours(path := reports / name) or not path.exists():
            write_text(path, render(template, profiles=profiles, chapters=chapters(profiles)))
