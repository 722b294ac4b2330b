"""report: the ledger, tables, figures and pages from the records alone, and cases.html."""

from pathlib import Path
from typing import Any

from pipeline.config.plan_files import ReportPlan
from pipeline.errors import UserError
from pipeline.files import write_text
from pipeline.ownership import remove
from pipeline.project import Project
from pipeline.reporting.claims.ledger import claims_csv, ledgers
from pipeline.reporting.claims.numbers import numbers_csv
from pipeline.reporting.contents import CONTENTS, Contents, StudyContents
from pipeline.reporting.dvc_files import dvc_files
from pipeline.reporting.figures.cases import galleries
from pipeline.reporting.figures.kinds import write_figures
from pipeline.reporting.figures.paper_plots import write_paper_plots
from pipeline.reporting.overview import FINDINGS, Findings, write_overview
from pipeline.reporting.page import render
from pipeline.reporting.provenance import run_contents, run_groups
from pipeline.reporting.results import RESULT_COLUMNS, StudyResults
from pipeline.reporting.summary import problem_lines, recorded_entries, summarise
from pipeline.reporting.tables.audits import AUDIT_HEADINGS, audited
from pipeline.reporting.tables.building import Table, build_table
from pipeline.reporting.tables.formats import as_csv, description, table_csv, table_markdown
from pipeline.reporting.tables.latex import table_latex
from pipeline.reporting.tables.robustness_table import (
    ROBUSTNESS_COLUMNS,
    robustness_rows,
    robustness_table,
)


def _write_table(table: Table, folder: Path) -> list[str]:
    texts = {
        f"tables/{table.study}.html": render("table", table=table),
        f"tables/{table.study}.csv": table_csv(table),
        f"tables/{table.study}.md": table_markdown(table),
        f"tables/{table.study}.tex": table_latex(table),
    }
    for name, text in texts.items():
        write_text(folder / name, text)
    return list(texts)


def _remove_outdated(folder: Path, contents: Contents) -> None:
    """Delete what the last report made and this one does not."""
    last = Contents.find(folder / CONTENTS)
    for file in last.files - contents.files if last else ():
        remove(folder / file)


def _write_cases(project: Project, studies: list[StudyResults], heading: dict[str, Any]) -> bool:
    path = project.reports / "cases.html"
    if cases := [gallery for study in studies for gallery in galleries(project, study)]:
        write_text(path, render("cases", galleries=cases, **heading))
    else:
        remove(path)
    return bool(cases)


def _covered(project: Project, plan: ReportPlan) -> list[StudyResults]:
    """The chosen studies, and every other that has records or that the last report showed."""
    last = Contents.find(project.reports / CONTENTS)
    shown = {*plan.studies, *(last.studies if last else ())}
    studies = (StudyResults.load(project, name) for name in plan.all_studies)
    return [x for x in studies if x.plan.name in shown or any(y.record for y in x.entries)]


def run(project: Project) -> None:
    plan, folder = ReportPlan.read(project.report_plan), project.reports
    studies = _covered(project, plan)
    if not recorded_entries(studies):
        raise UserError(
            "\n".join(["Nothing that was asked for could run.", *problem_lines(studies)])
        )

    contents = Contents(synthetic=plan.synthetic, studies={}, summary=summarise(studies))
    contents.metrics = list(dict.fromkeys(name for x in studies for name in x.plan.metrics))
    tables, figures, robustness = [build_table(study) for study in studies], {}, {}
    (folder / "figures").mkdir(exist_ok=True)
    for study, table in zip(studies, tables, strict=True):
        figures[table.study] = write_figures(study, folder / "figures")
        files = _write_table(table, folder)
        if corrupted := robustness_table(study):
            robustness[table.study] = corrupted
            files += _write_table(corrupted, folder)
        files += [f"figures/{picture.path.name}" for picture in figures[table.study]]
        runs = {entry.run.id: entry.run.row for entry in study.entries if entry.record}
        contents.studies[table.study] = StudyContents(
            title=table.title,
            files=files,
            runs=runs,
            real=bool(runs) and not study.synthetic,
            description=description(table),
        )

    # The pages start with the chosen studies. The other files keep one order, for small diffs.
    asked_first = sorted(studies, key=lambda study: study.plan.name not in plan.studies)
    found = ledgers(studies)
    plots = {ledger.key: write_paper_plots(ledger, studies, folder / "figures") for ledger in found}
    contents.plots = [f"figures/{x.path.name}" for pictures in plots.values() for x in pictures]
    contents.runs = run_contents(studies)
    answers = (f"**{x.paper}.** {' '.join(x.answer)}" for x in found if x.paper)
    contents.description = "\n\n".join([plan.description, *answers])
    heading = {"profile": project.profile, "plan": plan, "own": any(x.plan.own for x in studies)}
    values: dict[str, Any] = heading | {
        "ledgers": ledgers(asked_first),
        "plots": plots,
        "tables": sorted(tables, key=lambda table: table.study not in plan.studies),
        "robustness": robustness,
        "figures": figures,
        "cases": _write_cases(project, studies, heading),
        "audits": audited(project, studies),
        "audit_headings": AUDIT_HEADINGS,
        "groups": run_groups(studies),
    }
    texts = {
        "results.csv": as_csv(RESULT_COLUMNS, (row for x in studies for row in x.result_rows())),
        "robustness.csv": as_csv(
            ROBUSTNESS_COLUMNS, (row for x in studies for row in robustness_rows(x))
        ),
        "claims.csv": claims_csv(found),
        "numbers.csv": numbers_csv([number for ledger in found for number in ledger.numbers]),
        "index.html": render("index", **values),
        "README.md": render("summary", "md", **values),
    }
    for name, text in (texts | dvc_files(studies, tables)).items():
        write_text(folder / name, text)
    _remove_outdated(folder, contents)
    contents.write(folder / CONTENTS)
    if not plan.synthetic:
        Findings.of(plan.description, any(x.reduced for x in studies), found).write(
            folder / FINDINGS
        )
        write_overview(folder.parent)
