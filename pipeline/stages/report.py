"""report: tables, figures, results.csv and index.html from the records alone, and cases.html."""

from pathlib import Path

from pipeline.config.plan import ReportPlan
from pipeline.errors import UserError
from pipeline.files import write_text
from pipeline.project import Project
from pipeline.reporting.cases import galleries
from pipeline.reporting.contents import CONTENTS, Contents, StudyContents
from pipeline.reporting.figures import write_figures
from pipeline.reporting.formats import as_csv, table_csv, table_latex, table_markdown
from pipeline.reporting.page import render
from pipeline.reporting.results import RESULT_COLUMNS, StudyResults
from pipeline.reporting.summary import problem_lines, recorded_entries, summarise
from pipeline.reporting.tables import Table, build_table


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


def _remove_outdated(folder: Path, contents: Contents, plan: ReportPlan) -> None:
    """Delete what the last report made and this one does not. What `only` leaves out stays."""
    if last := Contents.find(folder / CONTENTS):
        for name, study in last.studies.items():
            if name in contents.studies or name not in plan.all_studies:
                current = contents.studies[name].files if name in contents.studies else []
                for file in set(study.files) - set(current):
                    (folder / file).unlink(missing_ok=True)


def run(project: Project) -> None:
    plan, folder = ReportPlan.read(project.report_plan), project.reports
    studies = [StudyResults.load(project, name) for name in plan.studies]
    if not recorded_entries(studies):
        raise UserError(
            "\n".join(["Nothing that was asked for could run.", *problem_lines(studies)])
        )

    contents = Contents(synthetic=plan.synthetic, studies={}, summary=summarise(studies))
    tables, figures = [build_table(study) for study in studies], {}
    (folder / "figures").mkdir(exist_ok=True)
    for study, table in zip(studies, tables, strict=True):
        figures[table.study] = write_figures(study, folder / "figures")
        files = _write_table(table, folder)
        files += [f"figures/{picture.path.name}" for picture in figures[table.study]]
        runs = {entry.run.id: entry.run.row for entry in study.entries if entry.record}
        contents.studies[table.study] = StudyContents(title=table.title, files=files, runs=runs)

    rows = [row for study in studies for row in study.result_rows()]
    write_text(folder / "results.csv", as_csv(RESULT_COLUMNS, rows))
    cases = [gallery for study in studies for gallery in galleries(project, study)]
    if cases:
        page = render("cases", profile=project.profile, plan=plan, galleries=cases)
        write_text(folder / "cases.html", page)
    else:
        (folder / "cases.html").unlink(missing_ok=True)
    page = render(
        "index",
        profile=project.profile,
        plan=plan,
        tables=tables,
        figures=figures,
        cases=bool(cases),
        recorded=recorded_entries(studies),
    )
    write_text(folder / "index.html", page)
    _remove_outdated(folder, contents, plan)
    contents.write(folder / CONTENTS)
