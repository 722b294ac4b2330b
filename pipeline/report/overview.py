"""reports/index.html and reports/README.md: all profiles in one report, organised by paper.

Each profile leaves its findings in findings.json. A table is shown at the largest size run.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import Field

from pipeline.report.claims import basis, published_text, verdict_words
from pipeline.report.rendering import render
from pipeline.report.tables import ROW_FIELDS, VALUE_FIELDS, Column, Section
from pipeline.store.documents import Document
from pipeline.store.files import is_ours, write_text

if TYPE_CHECKING:
    from pipeline.report.pages import StudyPage

FINDINGS = "findings.json"
_BRIEF_COLUMNS = ("oracle.accuracy", "held_out.accuracy", "held_out.iou")
Json = dict[str, Any]


class Findings(Document):
    """What one profile says of each paper. `size` is that of its runs, such as `published size`."""

    format: int = 2
    description: str
    reduced: bool
    size: str = ""
    papers: dict[str, Json] = Field(default_factory=dict)


def _stored(section: Section) -> Json:
    """The columns that fit a phone. A published figure from other data is left out."""
    same_data = any(column.kind == "gap" for column in section.columns)
    keys = [*_BRIEF_COLUMNS, *["published.accuracy"] * same_data]
    lines = []
    for line in section.lines:
        cells = {
            key: {name: x[name] for name in ("mean", "seeds", "deviation")}
            | {"interval": None, "note": ""}
            for (row, key), x in section.at.items()
            if row == line.row and key in keys
        }
        names = {"row": line.row, "name": line.name, "count": line.size, "planned": 0}
        lines.append(names | {"cells": cells, "runs": [], "anchor": line.anchor})
    return {
        "dataset": section.dataset,
        "title": section.title,
        "columns": [column._asdict() for column in section.columns if column.key in keys],
        "lines": lines,
        "lead": section.lead,
        "about": [],
        **{name: getattr(section, name) for name in ("scope", "counted", "models", "base")},
    }


def _loaded(stored: Json) -> Section:
    lines = stored["lines"]
    rows = pd.DataFrame(lines).rename(columns={"count": "size"})[ROW_FIELDS]
    cells = [
        x | {"row": line["row"], "key": key} for line in lines for key, x in line["cells"].items()
    ]
    columns = [Column(**column) for column in stored["columns"]]
    return Section(
        *(
            stored["dataset"],
            stored["title"],
            rows,
            columns,
            pd.DataFrame(cells, columns=VALUE_FIELDS),
        ),
        lead=stored["lead"],
        counted=stored["counted"],
    )


def study_findings(page: "StudyPage", figure_numbers: dict[str, str]) -> Json:
    """`figure_numbers` has the kinds of our figures that stand for the paper's."""
    by_file = {picture.file: picture for picture in page.pictures}
    pictures = [
        by_file[file].model_dump() | {"title": number}
        for kind, number in figure_numbers.items()
        if (file := f"figures/{page.name}_{kind}.png") in by_file
    ]
    claims = [
        {
            "text": held_out.claim,
            "data": held_out.data_title,
            "basis": basis(held_out),
            "published": published_text(held_out),
            "oracle": verdict_words(oracle, with_p_value=False),
            "held_out": verdict_words(held_out, with_p_value=False),
        }
        for held_out, oracle in page.claims
    ]
    # A run that other studies share can fill a table's only row, or all rows of a sweep.
    comparing = [
        section
        for section in (page.tables[0].sections if page.tables else [])
        if section.models and len({tuple(line.runs) for line in section.lines}) > 1
    ]
    blocks = list(map(_stored, comparing))
    return {
        "title": page.title,
        "blocks": blocks,
        "claims": claims,
        "pictures": pictures,
        "missing": page.missing,
    }


def _by_size(studies: dict[str, Json], profiles: dict[str, Findings]) -> Iterator[Json]:
    """What each profile adds to the larger ones. A table with one trained row compares nothing."""
    datasets, claims, files = set[str](), set[tuple[str, str]](), set[str]()
    for profile, study in studies.items():
        if not study["blocks"]:
            continue
        yield {
            "profile": profile,
            "size": profiles[profile].size,
            "sections": [_loaded(x) for x in study["blocks"] if x["dataset"] not in datasets],
            "claims": [x for x in study["claims"] if (x["text"], x["data"]) not in claims],
            "pictures": [x for x in study["pictures"] if x["file"] not in files],
        }
        datasets.update(x["dataset"] for x in study["blocks"] if x["models"] > 1)
        claims.update((x["text"], x["data"]) for x in study["claims"])
        files.update(x["file"] for x in study["pictures"])


def _chapter(paper: str, profiles: dict[str, Findings]) -> Json:
    """The paper's answer comes from the largest profile with the best basis for one."""
    by_profile = {name: x.papers[paper] for name, x in profiles.items() if paper in x.papers}
    by_study: dict[str, dict[str, Json]] = {}
    for profile, findings in by_profile.items():
        for name, study in findings["studies"].items():
            by_study.setdefault(name, {})[profile] = study
    studies = []
    for name, of_study in by_study.items():
        planning = [
            profile for profile, x in of_study.items() if x["missing"]["text"] or x["blocks"]
        ]
        largest = next(iter(planning or of_study))
        sizes = {
            "sizes": list(_by_size(of_study, profiles)),
            "missing_size": profiles[largest].size,
        }
        studies.append(of_study[largest] | sizes | {"name": name})
    best = max(by_profile, key=lambda name: by_profile[name]["answer"]["basis"])
    return by_profile[best] | {"paper": paper, "profile": best, "studies": studies}


def write_overview(reports: Path) -> None:
    """A page of the user's in either place is left alone."""
    stored = {
        path.parent.name: Findings.read(path) for path in sorted(reports.glob(f"*/{FINDINGS}"))
    }
    profiles = dict(sorted(stored.items(), key=lambda item: item[1].reduced))
    papers = dict.fromkeys(paper for findings in profiles.values() for paper in findings.papers)
    chapters = [_chapter(paper, profiles) for paper in papers]
    for name, template in (("index.html", "overview.html"), ("README.md", "overview.md")):
        if is_ours(path := reports / name) or not path.exists():
            write_text(path, render(template, profiles=profiles, chapters=chapters))
