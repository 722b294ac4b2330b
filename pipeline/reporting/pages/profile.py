"""One profile's report: every file under its folder, but for the records and the measurements."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.plan_files import ReportPlan, StudyPlan
from pipeline.project import Project
from pipeline.reporting.claims.ledger import Ledger, claims_frame, ledgers
from pipeline.reporting.claims.numbers import CSV_COLUMNS
from pipeline.reporting.contents import Contents, StudyContents
from pipeline.reporting.dvc_files import dvc_files
from pipeline.reporting.figures.pictures import Picture, paper_pictures
from pipeline.reporting.frame import results_frame, robustness_frame
from pipeline.reporting.pages.findings import FINDINGS, Findings, PaperFindings, paper_findings
from pipeline.reporting.pages.overview import write_overview
from pipeline.reporting.pages.rendering import render
from pipeline.reporting.pages.study_pages import StudyPage, write_study
from pipeline.reporting.studies import Study, size_name
from pipeline.reporting.tables.audits import audit_table
from pipeline.store.files import write_text
from pipeline.store.ownership import remove
from pipeline.store.spreadsheets import as_csv


@dataclass(frozen=True)
class Part:
    """One paper's part of the page, or that of the studies which reproduce none."""

    ledger: Ledger
    findings: PaperFindings | None
    pictures: list[Picture]
    pages: list[StudyPage]


def _remove_outdated(project: Project, contents: Contents) -> None:
    """Delete what the last report made and this one does not."""
    last = Contents.find(project.contents)
    for file in last.files - contents.files if last else ():
        if not Path(file).is_absolute() and ".." not in Path(file).parts:
            remove(project.reports / file)


def _csv_files(studies: list[Study], found: list[Ledger]) -> dict[str, str]:
    numbers = [ledger.numbers for ledger in found if len(ledger.numbers)]
    frames = {
        "results.csv": results_frame(studies),
        "robustness.csv": robustness_frame(studies),
        "claims.csv": claims_frame(found),
        "numbers.csv": pd.concat(numbers)[CSV_COLUMNS]
        if numbers
        else pd.DataFrame(columns=CSV_COLUMNS),
    }
    return {name: as_csv(frame) for name, frame in frames.items()}


def write_report(
    project: Project,
    plan: ReportPlan,
    studies: list[Study],
    chosen: list[StudyPlan],
    has_examples: bool,
) -> None:
    """`project` is the side that the report lies on. `chosen` is empty unless `only` is set.

    `has_examples` says that the page may link to cases.html, which goes wherever the page does.
    """
    for name in ("tables", "figures"):
        (project.reports / name).mkdir(parents=True, exist_ok=True)
    pages = [write_study(project, study, plan.code) for study in studies]
    found, reduced = ledgers(studies), any(study.reduced for study in studies)
    size = size_name(plan.synthetic and not project.private, reduced)
    parts = []
    for ledger in found:
        pictures, names = (
            paper_pictures(project, ledger, plan.code),
            {x.plan.name for x in ledger.studies},
        )
        findings = (
            paper_findings(ledger, found, pages, pictures, size, plan.synthetic)
            if ledger.paper
            else None
        )
        parts.append(
            Part(ledger, findings, pictures, [page for page in pages if page.name in names])
        )
    values = {
        "project": project,
        "plan": plan,
        "size": size,
        "parts": parts,
        "audits": audit_table(studies),
        "own": any(study.plan.own and study.has_results for study in studies),
        "has_examples": has_examples,
    }
    texts = _csv_files(studies, found) | dvc_files(studies, found, chosen)
    texts |= {
        "index.html": render("index.html", **values),
        "README.md": render("index.md", **values),
    }
    for name, text in texts.items():
        write_text(project.reports / name, text)
    by_paper = {part.ledger.paper: part.findings for part in parts if part.findings}
    contents = Contents(
        synthetic=plan.synthetic,
        studies={
            page.name: StudyContents(title=page.title, files=page.files)
            for page in pages
            if page.files
        },
        plots=[picture.file for part in parts for picture in part.pictures],
        description="\n\n".join(
            [plan.description, *(" ".join(x.answer.sentences) for x in by_paper.values())]
        ),
    )
    _remove_outdated(project, contents)
    contents.write(project.contents)
    if not (plan.synthetic or project.private):
        Findings(description=plan.description, reduced=reduced, size=size, papers=by_paper).write(
            project.reports / FINDINGS
        )
        write_overview(project.reports.parent)
