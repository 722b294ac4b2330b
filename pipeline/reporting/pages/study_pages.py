"""A study's files: its tables in four formats, its figures, and the page of its runs."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline.reporting.claims.verdicts import Judged
from pipeline.reporting.figures.pictures import Figures, Picture
from pipeline.reporting.pages.rendering import render
from pipeline.reporting.pages.run_lists import run_groups
from pipeline.reporting.studies import Study
from pipeline.reporting.tables.breakdown import breakdown_table
from pipeline.reporting.tables.formats import table_csv, table_markdown
from pipeline.reporting.tables.latex import table_latex
from pipeline.reporting.tables.missing import Missing, missing
from pipeline.reporting.tables.model import Table
from pipeline.reporting.tables.robustness import robustness_table
from pipeline.reporting.tables.scores import score_table
from pipeline.store.files import write_text


@dataclass(frozen=True)
class StudyPage:
    """`tables` starts with the main one. A study without results has no tables and no files."""

    name: str
    title: str
    missing: Missing = field(default_factory=Missing)
    tables: list[Table] = field(default_factory=list)
    claims: list[Judged] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def _texts(page: StudyPage, study: Study, folder: Path) -> dict[str, str]:
    """By file name. The main table's page shows all that the study has."""
    groups = run_groups(study, folder)
    texts = {f"{page.name}.runs.html": render("runs.html", page=page, groups=groups)}
    for table in page.tables:
        is_main = table is page.tables[0]
        shown = page if is_main else StudyPage(page.name, page.title, tables=[table])
        texts[f"{table.name}.html"] = render("study.html", page=shown)
        texts[f"{table.name}.csv"] = table_csv(table)
        texts[f"{table.name}.md"] = table_markdown(table, shown.missing)
        texts[f"{table.name}.tex"] = table_latex(table)
    return texts


def write_study(reports: Path, study: Study, claims: list[Judged], figures: Figures) -> StudyPage:
    """`claims` are those of the study that have run."""
    if study.scores.empty:
        return StudyPage(study.plan.name, study.plan.title, missing(study))
    tables = [score_table(study), breakdown_table(study), robustness_table(study)]
    page = StudyPage(
        study.plan.name,
        study.plan.title,
        missing(study),
        [table for table in tables if table],
        claims,
        figures.of_study(study),
    )
    for name, text in _texts(page, study, reports / "tables").items():
        write_text(reports / "tables" / name, text)
        page.files.append(f"tables/{name}")
    page.files.extend(picture.file for picture in page.pictures)
    return page
