"""A study's files: its tables in four formats, its figures, and the page of its runs."""

from dataclasses import dataclass

from pipeline.project import Project
from pipeline.reporting.figures.pictures import Picture, study_pictures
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
    tables: list[Table]
    pictures: list[Picture]
    missing: Missing
    files: list[str]


def write_study(project: Project, study: Study, code: str) -> StudyPage:
    name, title, lacking = study.plan.name, study.plan.title, missing(study)
    if study.scores.empty:
        return StudyPage(name, title, [], [], lacking, [])
    tables = [x for x in (score_table(study), breakdown_table(study), robustness_table(study)) if x]
    pictures, runs = (
        study_pictures(project, study, code),
        run_groups(study, project.reports / "tables"),
    )
    texts = {
        f"tables/{name}.runs.html": render("runs.html", name=name, table=tables[0], groups=runs)
    }
    for table in tables:
        is_main = table is tables[0]
        page = (
            {"tables": tables, "pictures": pictures, "missing": lacking}
            if is_main
            else {"tables": [table], "pictures": [], "missing": Missing()}
        )
        texts[f"tables/{table.name}.html"] = render("study.html", name=name, **page)
        texts[f"tables/{table.name}.csv"] = table_csv(table)
        texts[f"tables/{table.name}.md"] = table_markdown(table)
        texts[f"tables/{table.name}.tex"] = table_latex(table)
    for file, text in texts.items():
        write_text(project.reports / file, text)
    return StudyPage(
        name, title, tables, pictures, lacking, [*texts, *(picture.file for picture in pictures)]
    )
