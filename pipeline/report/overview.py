"""reports/index.html and reports/README.md: each paper's answer, and a list of its tables.

Each profile leaves its findings in findings.json, and this page gathers them.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from pipeline.report.rendering import render
from pipeline.results.papers import papers
from pipeline.store.documents import Document
from pipeline.store.files import is_ours, write_text

if TYPE_CHECKING:
    from pipeline.report.pages import StudyPage

FINDINGS = "findings.json"
Json = dict[str, Any]


class Findings(Document):
    """What one profile says of each paper."""

    format: int = 2
    description: str
    reduced: bool
    size: str = ""  # for studies that state none of their own
    papers: dict[str, Json] = Field(default_factory=dict)


def study_findings(page: "StudyPage", figure_numbers: dict[str, str]) -> Json:
    """`figure_numbers` has the kinds of our figures that stand for the paper's."""
    files = {picture.file for picture in page.pictures}
    # A run that other studies share can fill a table's only row, which then compares nothing.
    compared = [
        {"title": section.title}
        for section in (page.tables[0].sections if page.tables else [])
        if section.models and len({tuple(line.runs) for line in section.lines}) > 1
    ]
    return {
        "title": page.title,
        "size": page.tables[0].size if page.tables else "",
        "blocks": compared,
        "tables": [table.name for table in page.tables[1:]],
        "pictures": [
            {"title": number, "file": file}
            for kind, number in figure_numbers.items()
            if (file := f"figures/{page.name}_{kind}.png") in files
        ],
        "missing": page.missing,
    }


def _entries(name: str, versions: dict[str, Json], numbers: list[str]) -> Iterator[Json]:
    """The study's table, its further tables and its figures, each with a link for each profile."""
    title = next(iter(versions.values()))["title"]
    links: dict[str, list[tuple[str, str]]] = {title: []} | {number: [] for number in numbers}
    for profile, study in versions.items():
        if not study["blocks"]:
            continue
        size = f"ours, {study['size']}"
        links[title].append((size, f"{profile}/tables/{name}."))
        for table in study.get("tables", ()):
            label = f"{table.rpartition('.')[2].capitalize()} table"
            links.setdefault(label, []).append((size, f"{profile}/tables/{table}."))
        for picture in study["pictures"]:
            links[picture["title"]].append((size, f"{profile}/{picture['file']}"))
    for label, targets in links.items():
        yield {"label": label, "links": targets, "is_part": label != title}


def _chapter(paper: str, profiles: dict[str, Findings]) -> Json:
    """The paper's answer comes from the largest profile with the best basis for one."""
    by_profile = {name: x.papers[paper] for name, x in profiles.items() if paper in x.papers}
    by_study: dict[str, dict[str, Json]] = {}
    for profile, findings in by_profile.items():
        for name, study in findings["studies"].items():
            by_study.setdefault(name, {})[profile] = {"size": profiles[profile].size} | study
    shown = papers()[paper].shown
    entries = [
        entry
        for name, versions in by_study.items()
        for entry in _entries(name, versions, list(shown.get(name, {}).values()))
    ]
    best = max(by_profile, key=lambda name: by_profile[name]["answer"]["basis"])
    return by_profile[best] | {"paper": paper, "profile": best, "entries": entries}


def write_overview(reports: Path) -> None:
    """A page of the user's in either place is left alone."""
    stored = {
        path.parent.name: Findings.read(path) for path in sorted(reports.glob(f"*/{FINDINGS}"))
    }
    profiles = dict(sorted(stored.items(), key=lambda item: item[1].reduced))
    names = dict.fromkeys(paper for findings in profiles.values() for paper in findings.papers)
    chapters = [_chapter(paper, profiles) for paper in names]
    for name, template in (("index.html", "overview.html"), ("README.md", "overview.md")):
        if is_ours(path := reports / name) or not path.exists():
            write_text(path, render(template, profiles=profiles, chapters=chapters))
