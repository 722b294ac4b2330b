"""One profile's report: every file under its folder, but for the records and the measurements."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.plan_files import ReportPlan, StudyPlan
from pipeline.reporting.claims.ledger import Ledger, claims_frame, ledgers
from pipeline.reporting.claims.numbers import CSV_COLUMNS
from pipeline.reporting.contents import Contents, StudyContents
from pipeline.reporting.dvc_files import DVC_FILES, dvc_files
from pipeline.reporting.figures.pictures import DRAWN, Figures, Picture
from pipeline.reporting.frame import results_frame, robustness_frame
from pipeline.reporting.pages.findings import FINDINGS, Findings, PaperFindings, paper_findings
from pipeline.reporting.pages.overview import write_overview
from pipeline.reporting.pages.rendering import render
from pipeline.reporting.pages.study_pages import StudyPage, write_study
from pipeline.reporting.studies import Study, size_of
from pipeline.reporting.tables.audits import audit_table
from pipeline.store.files import remove, write_text
from pipeline.store.project import Project
from pipeline.store.spreadsheets import as_csv

_CSV_FILES = ("results.csv", "robustness.csv", "claims.csv", "numbers.csv")
_PAGES = {"index.html": "index.html", "README.md": "index.md"}
"""Each one's template."""


@dataclass(frozen=True)
class Part:
    """One paper's part of the page, or that of the studies which reproduce none."""

    ledger: Ledger
    findings: PaperFindings | None
    pictures: list[Picture]
    pages: list[StudyPage]


def _remove_listed(project: Project, kept: set[str]) -> None:
    """Delete the tables and figures of the last report, but for `kept`."""
    if (last := Contents.find(project.contents)) is None:
        return
    for file in last.files - kept:
        if not Path(file).is_absolute() and ".." not in Path(file).parts:
            remove(project.reports / file)


def remove_report(project: Project) -> None:
    """For a private report that has no study left. Its records stay."""
    _remove_listed(project, set())
    for file in (*_CSV_FILES, *_PAGES, *DVC_FILES, DRAWN):
        remove(project.reports / file)
    remove(project.contents)


def _csv_files(studies: list[Study], by_paper: list[Ledger]) -> dict[str, str]:
    numbers = [ledger.numbers for ledger in by_paper if len(ledger.numbers)]
    frames = (
        results_frame(studies),
        robustness_frame(studies),
        claims_frame(by_paper),
        pd.concat(numbers)[CSV_COLUMNS] if numbers else pd.DataFrame(columns=CSV_COLUMNS),
    )
    return {name: as_csv(frame) for name, frame in zip(_CSV_FILES, frames, strict=True)}


def _write_parts(project: Project, plan: ReportPlan, by_paper: list[Ledger]) -> list[Part]:
    """A private report has only some of a paper's studies, so it gives no answer."""
    figures = Figures(project.reports)
    pages: dict[str, StudyPage] = {}
    for ledger in by_paper:
        for study in ledger.studies:
            claims = [line for line in ledger.ran if line.study == study.plan.name]
            pages[study.plan.name] = write_study(project.reports, study, claims, figures)
    parts = []
    for ledger in by_paper:
        pictures = figures.of_paper(ledger)
        findings = None
        if ledger.paper and not project.private:
            findings = paper_findings(ledger, pages, pictures, plan.synthetic)
        own_pages = [pages[study.plan.name] for study in ledger.studies]
        parts.append(Part(ledger, findings, pictures, own_pages))
    figures.save()
    return parts


def _contents(plan: ReportPlan, parts: list[Part]) -> Contents:
    pages = [page for part in parts for page in part.pages if page.files]
    answers = [" ".join(part.findings.answer.sentences) for part in parts if part.findings]
    return Contents(
        synthetic=plan.synthetic,
        studies={page.name: StudyContents(title=page.title, files=page.files) for page in pages},
        plots=[picture.file for part in parts for picture in part.pictures],
        description="\n\n".join([plan.description, *answers]),
    )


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
    (project.reports / "tables").mkdir(parents=True, exist_ok=True)
    by_paper = ledgers(studies)
    parts = _write_parts(project, plan, by_paper)
    size = size_of(studies)
    values = {
        "project": project,
        "plan": plan,
        "size": size,
        "parts": parts,
        "audits": audit_table(studies),
        "own": any(study.plan.user_datasets and study.has_results for study in studies),
        "has_examples": has_examples,
    }
    texts = _csv_files(studies, by_paper) | dvc_files(studies, by_paper, chosen)
    texts |= {name: render(template, **values) for name, template in _PAGES.items()}
    for name, text in texts.items():
        write_text(project.reports / name, text)
    contents = _contents(plan, parts)
    _remove_listed(project, contents.files)
    contents.write(project.contents)
    if not (plan.synthetic or project.private):
        findings = Findings(
            description=plan.description,
            reduced=any(study.reduced for study in studies),
            size=size,
            papers={part.ledger.paper: part.findings for part in parts if part.findings},
        )
        findings.write(project.reports / FINDINGS)
        write_overview(project.reports.parent)
