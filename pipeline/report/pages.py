"""One profile's report: each study's tables, figures and runs, and the page that leads to them."""

import os
import shlex
from collections.abc import Mapping, Sequence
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
    breakdown_table,
    robustness_table,
    score_table,
)
from pipeline.report.words import heading, marked, settings_text
from pipeline.results.frames import CORRUPTED, ORACLE, in_domain, select
from pipeline.results.papers import JudgedClaim, PaperResults, by_paper, papers
from pipeline.results.study import StudyResults, size_of
from pipeline.store.documents import Document
from pipeline.store.files import remove, write_text
from pipeline.store.project import Project

_PAGES = {"index.html": "index.html", "README.md": "index.md"}
"""Each one's template."""
_LISTED_METRICS = ["accuracy", "iou", "iou_published"]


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


def _score_texts(study: StudyResults) -> dict[tuple[str, bool], str]:
    """Each run's main scores in words, by its id and by whether they are the oracle's."""
    parts: dict[tuple[str, bool], dict[str, str]] = {}
    for line in select(in_domain(study.scores), metric=_LISTED_METRICS).itertuples():
        if line.held_out or line.selection == ORACLE:
            texts = parts.setdefault((line.run_id, line.selection == ORACLE), {})
            texts["epoch"] = f"epoch {line.step}" if line.step else ""
            texts[line.metric] = f"{heading(line.metric)} {line.value:.1f}"
    order = [*_LISTED_METRICS, "epoch"]
    return {key: ", ".join(filter(None, map(x.get, order))) for key, x in parts.items()}


def _runs_page(study: StudyResults, page: StudyPage, folder: Path) -> str:
    """The runs behind the study's numbers, with the commands that check them."""
    corrupted = select(study.scores, selection=CORRUPTED, metric="accuracy")
    groups: dict[str, dict[str, Any]] = {}
    for run in study.run_lines:
        if run.record:
            title = marked(f"{run.name} on {study.data_title(run.dataset)}", run.synthetic)
            group = {"title": title, "settings": settings_text(run.settings), "runs": []}
            command = ["medvqa-repro", "try", run.selector, "--profile", study.project.profile]
            record = Path(os.path.relpath(run.record, folder)).as_posix()
            can_be_tried = run.kind in ("network", "prior", "model")
            line = run, record, shlex.join(command) if can_be_tried else ""
            groups.setdefault(anchor(run), group)["runs"].append(line)
    return render(
        "runs.html",
        page=page,
        study=study,
        groups=groups,
        scores=_score_texts(study),
        corrupted=dict(zip(corrupted["run_id"], corrupted["value"], strict=True)),
    )


def _write_study(
    reports: Path, study: StudyResults, paper: PaperResults, options: Options, figures: FigureFiles
) -> StudyPage:
    if study.scores.empty:
        return StudyPage(study.name, study.title, notes.missing(study))
    main = score_table(study, paper.effects, options.latex_columns.get(study.name, ()))
    tables = [main, *filter(None, [breakdown_table(study), robustness_table(study)])]
    claims = paper.claims(ran=True, study=study.name)
    page = StudyPage(
        study.name, study.title, notes.missing(study), tables, claims, figures.of_study(study)
    )
    texts = {f"{study.name}.runs.html": _runs_page(study, page, reports / "tables")}
    nothing = {"text": "", "left_out": "", "faults": []}
    for table in tables:  # the main table's page shows all that the study has
        shown = page if table is main else StudyPage(page.name, page.title, nothing, [table])
        texts[f"{table.name}.html"] = render("study.html", page=shown)
        texts[f"{table.name}.csv"] = csv_files.table_csv(table)
        texts[f"{table.name}.md"] = render("table.md", table=table, missing=shown.missing)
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
    shown = [pages[x] for x in (*(y.name for y in paper.studies), *about.related) if x in pages]
    return {
        "answer": answer(paper.name, paper.claims(), size_of(paper.studies), synthetic),
        "agreement": agreement(paper),
        "pictures": [picture.model_dump() for picture in pictures],
        "studies": {x.name: study_findings(x, about.shown.get(x.name, {})) for x in shown},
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
        "size": size_of(studies),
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
        if project.is_ignored and name in csv_files.FOR_DVC:  # it may be a DVC experiment's
            (project.reports / name).unlink(missing_ok=True)
        write_text(project.reports / name, text)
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
        stored = Findings(
            description=options.description, reduced=reduced, size=size_of(studies), papers=findings
        )
        stored.write(project.reports / FINDINGS)
        write_overview(project.reports.parent)
