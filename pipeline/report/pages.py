"""One profile's report: each study's tables, figures and runs, and the page that leads to them."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from pipeline.report import csv_files, notes
from pipeline.report.claims import agreement, answer, differences
from pipeline.report.figures.files import DRAWN, FigureFiles, Picture
from pipeline.report.latex import table_latex
from pipeline.report.overview import FINDINGS, Findings, study_findings, write_overview
from pipeline.report.rendering import render
from pipeline.report.tables import (
    Table,
    anchor,
    audit_table,
    cell_anchor,
    study_tables,
)
from pipeline.report.words import heading, marked, settings_text
from pipeline.results.frames import RunLine
from pipeline.results.papers import JudgedClaim, PaperResults, by_paper, papers
from pipeline.results.study import StudyResults, size_of
from pipeline.store.documents import Document
from pipeline.store.files import is_ours, remove, write_text
from pipeline.store.project import Project

_PAGES = {"index.html": "index.html", "README.md": "index.md"}
"""Each one's template."""


class StudyContents(BaseModel):
    """`files` are relative to the report's folder."""

    title: str
    files: list[str]


class Contents(Document):
    """The report's files, for MLflow. `plots` belong to no one study; `description` is Markdown."""

    format: int = 2
    synthetic: bool
    studies: dict[str, StudyContents]
    plots: list[str] = Field(default_factory=list)
    description: str = ""

    @property
    def files(self) -> set[str]:
        return {*self.plots, *(file for study in self.studies.values() for file in study.files)}


@dataclass(frozen=True)
class Options:
    """What params.yaml says of the report."""

    description: str
    synthetic: bool
    latex_columns: Mapping[str, Sequence[str]]
    in_focus: Sequence[csv_files.Cell]


@dataclass(frozen=True)
class StudyPage:
    """`tables` starts with the main one. A study without results has no tables and no files."""

    name: str
    title: str
    missing: dict[str, Any]
    tables: list[Table] = field(default_factory=list)
    claims: list[JudgedClaim] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def _seed_lines(
    page: StudyPage, runs: list[RunLine], study: StudyResults
) -> Iterator[tuple[str, list[Any]]]:
    """For each of a row's cells, its anchor, and a label and each seed's text for it.

    A difference has such a line for each of its two rows.
    """
    for section in (section for table in page.tables for section in table.sections):
        for line in (line for line in section.lines if line.anchor == anchor(runs[0])):
            for column in (x for x in section.columns if x.kind not in ("published", "gap")):
                if (line.row, column.key) not in section.at:
                    continue
                rows, shown = [line.row], column
                if column.kind == "difference":
                    rows.append(section.base)
                    shown = column._replace(kind="held_out", heading=heading(column.metric))
                elif column.kind == "oracle":
                    shown = column._replace(group="Oracle", heading=heading(column.metric))
                where = "" if section.dataset == runs[0].dataset else f"{section.title}. "
                texts = []
                for row in rows:
                    by_run = section.at[row, shown.key]["by_run"]
                    by_seed = {
                        x.seed: by_run[x.run_id] for x in study.run_lines if x.run_id in by_run
                    }
                    fixed = (
                        next(iter(by_seed.values()))
                        if row != line.row and row not in section.seeds
                        else None
                    )
                    values = (by_seed.get(run.seed, fixed) for run in runs)
                    whose = f", {study.row_name(row)}" if rows[1:] else ""
                    texts.append(
                        (
                            f"{where}{shown.label}{whose}",
                            ["–" if x is None else shown.format(x) for x in values],
                        )
                    )
                yield cell_anchor(section, line, column), texts


def _runs_page(study: StudyResults, page: StudyPage, folder: Path) -> str:
    """Each seed's scores behind the study's numbers, with the commands that check them."""
    groups: dict[str, dict[str, Any]] = {}
    for run in study.run_lines:
        if run.record:
            title = marked(f"{run.name} on {study.data_title(run.dataset)}", run.synthetic)
            group: dict[str, Any] = {
                "title": title,
                "settings": settings_text(run.settings),
                "runs": [],
            }
            command = ["medvqa-repro", "try", run.selector, "--profile", study.project.profile]
            record = Path(os.path.relpath(run.record, folder)).as_posix()
            can_be_tried = run.kind in ("network", "prior", "model")
            line = run, record, shlex.join(command) if can_be_tried else ""
            groups.setdefault(anchor(run), group)["runs"].append(line)
    for group in groups.values():
        group["scores"] = dict(_seed_lines(page, [run for run, *_ in group["runs"]], study))
    return render("runs.html", page=page, study=study, groups=groups)


def _write_study(
    reports: Path, study: StudyResults, paper: PaperResults, options: Options, figures: FigureFiles
) -> StudyPage:
    if study.scores.empty:
        return StudyPage(study.name, study.title, notes.missing(study))
    tables = study_tables(study, paper.effects, options.latex_columns.get(study.name, ()))
    claims = paper.claims(ran=True, study=study.name)
    page = StudyPage(
        study.name, study.title, notes.missing(study), tables, claims, figures.of_study(study)
    )
    texts = {f"{study.name}.runs.html": _runs_page(study, page, reports / "tables")}
    nothing = {"text": "", "left_out": "", "faults": []}
    for table in tables:  # the main table's page shows all that the study has
        shown = page if table is tables[0] else StudyPage(page.name, page.title, nothing, [table])
        texts[f"{table.name}.html"] = render("study.html", page=shown)
        texts[f"{table.name}.csv"] = csv_files.table_csv(table)
        texts[f"{table.name}.md"] = render(
            "table.md", table=table, missing=shown.missing, claims=shown.claims
        )
        texts[f"{table.name}.tex"] = table_latex(table)
    for name, text in texts.items():
        write_text(reports / "tables" / name, text)
    page.files.extend([*(f"tables/{name}" for name in texts), *(x.file for x in page.pictures)])
    return page


def _findings(
    paper: PaperResults, pages: dict[str, StudyPage], pictures: list[Picture], synthetic: bool
) -> dict[str, Any]:
    """What the profile says of a paper, with our further studies that are about it."""
    about = papers()[paper.name]
    related = [pages[name] for name in about.related if name in pages]
    runs = {run for line, _ in paper.claims(main=True) for run in line.runs}
    further = [claim for page in related for claim in page.claims]
    return {
        "answer": answer(
            paper.name, paper.claims(), size_of(paper.studies, runs), synthetic, further
        ),
        "agreement": agreement(paper),
        "pictures": [picture.model_dump() for picture in pictures],
        "studies": {
            page.name: study_findings(page, about.shown.get(page.name, {}))
            for page in (*(pages[study.name] for study in paper.studies), *related)
        },
    }


def _remove_listed(project: Project, kept: set[str]) -> None:
    """Delete the tables and figures of the last report, but for `kept`."""
    last = Contents.find(project.contents)
    for file in last.files - kept if last else ():
        if not Path(file).is_absolute() and ".." not in Path(file).parts:
            remove(project.reports / file)


def remove_report(project: Project) -> None:
    """For a private report that has no study left. Its records stay."""
    _remove_listed(project, set())
    for file in (*csv_files.FILES, *_PAGES, DRAWN):
        remove(project.reports / file)
    remove(project.contents)


def write_report(
    project: Project, studies: list[StudyResults], options: Options, has_examples: bool
) -> None:
    """`project` is the public or the private one. `has_examples` lets it link to cases.html."""
    (project.reports / "tables").mkdir(parents=True, exist_ok=True)
    results, figures = by_paper(studies), FigureFiles(project.reports, studies)
    pages = {
        study.name: _write_study(project.reports, study, paper, options, figures)
        for paper in results
        for study in paper.studies
    }
    pictures = {paper.name: figures.of_paper(paper) for paper in results}
    figures.save()
    findings = {  # a private report has only some of a paper's studies, so it gives no answer
        paper.name: _findings(paper, pages, pictures[paper.name], options.synthetic)
        for paper in results
        if paper.name and not project.private
    }
    values = {
        "project": project,
        "options": options,
        "synthetic": any(study.synthetic for study in studies),
        "results": results,
        "pages": pages,
        "pictures": pictures,
        "findings": findings,
        "differences": {x.name: differences(line for line, _ in x.claims()) for x in results},
        "audits": audit_table(studies),
        "has_user_data": any(study.has_user_datasets and study.has_results for study in studies),
        "has_examples": has_examples,
    }
    texts = csv_files.profile_files(studies, results, options.in_focus)
    texts |= {name: render(template, **values) for name, template in _PAGES.items()}
    for name, text in texts.items():
        path = project.reports / name
        if project.is_ignored and name in csv_files.FOR_DVC and not is_ours(path):
            path.unlink(missing_ok=True)  # `dvc exp apply` brings it without its digest
        write_text(path, text)
    answers = [" ".join(paper["answer"]["sentences"]) for paper in findings.values()]
    contents = Contents(
        synthetic=options.synthetic,
        studies={
            x.name: StudyContents(title=x.title, files=x.files) for x in pages.values() if x.files
        },
        plots=[picture.file for of_paper in pictures.values() for picture in of_paper],
        description="\n\n".join([options.description, *answers]),
    )
    _remove_listed(project, contents.files)
    contents.write(project.contents)
    if not (options.synthetic or project.private):
        reduced = any(study.reduced for study in studies)
        stored = Findings(description=options.description, reduced=reduced, papers=findings)
        stored.write(project.reports / FINDINGS)
        write_overview(project.reports.parent)
