"""reports/index.html and reports/README.md: one report, organised by paper.

Each table is shown at the largest size that has run, and links to the smaller ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.reporting.claims.answers import Answer
from pipeline.reporting.figures.pictures import Picture
from pipeline.reporting.pages.findings import (
    FINDINGS,
    ClaimLine,
    Findings,
    StudyFindings,
)
from pipeline.reporting.pages.rendering import render
from pipeline.reporting.tables.missing import Missing
from pipeline.reporting.tables.model import Block
from pipeline.store.files import is_ours, write_text


@dataclass(frozen=True)
class Sized:
    """What one profile adds to a section: the datasets, claims and figures that larger lack."""

    profile: str
    size: str
    blocks: list[Block]
    claims: list[ClaimLine]
    pictures: list[Picture]


@dataclass(frozen=True)
class Section:
    """One study. `sizes` are the profiles with results, and `missing` the largest to plan it."""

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


def _sized(studies: dict[str, StudyFindings], sizes: dict[str, str]) -> Iterator[Sized]:
    """A table with one trained row compares no methods, so a smaller size's is shown too."""
    datasets: set[str] = set()
    claims: set[tuple[str, str]] = set()
    files: set[str] = set()
    for profile, study in studies.items():
        if not study.blocks:
            continue
        yield Sized(
            profile,
            sizes[profile],
            [block for block in study.blocks if block.dataset not in datasets],
            [line for line in study.claims if (line.text, line.data) not in claims],
            [picture for picture in study.pictures if picture.file not in files],
        )
        datasets.update(block.dataset for block in study.blocks if block.models > 1)
        claims.update((line.text, line.data) for line in study.claims)
        files.update(picture.file for picture in study.pictures)


def _section(name: str, studies: dict[str, StudyFindings], sizes: dict[str, str]) -> Section:
    planned = [profile for profile, study in studies.items() if study.missing.text or study.blocks]
    largest = next(iter(planned or studies))
    study = studies[largest]
    return Section(name, study.title, list(_sized(studies, sizes)), sizes[largest], study.missing)


def _chapter(paper: str, profiles: dict[str, Findings]) -> Chapter:
    sizes = {profile: findings.size for profile, findings in profiles.items()}
    by_profile = {name: x.papers[paper] for name, x in profiles.items() if paper in x.papers}
    studies: dict[str, dict[str, StudyFindings]] = {}
    for profile, findings in by_profile.items():
        for name, study in findings.studies.items():
            studies.setdefault(name, {})[profile] = study
    sections = [_section(name, each, sizes) for name, each in studies.items()]
    profile = max(by_profile, key=lambda name: by_profile[name].answer.basis)
    best = by_profile[profile]
    return Chapter(
        paper, profile, sizes[profile], best.answer, best.agreement, best.pictures, sections
    )


def chapters(profiles: dict[str, Findings]) -> list[Chapter]:
    """`profiles` go from the largest size to the smallest."""
    papers = dict.fromkeys(paper for findings in profiles.values() for paper in findings.papers)
    return [_chapter(paper, profiles) for paper in papers]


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
