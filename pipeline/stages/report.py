"""report: the tables, figures, claims and pages, from the records and measurements alone."""

from pipeline.config.plan_files import ReportPlan, StudyPlan
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.reporting.pages.examples import write_examples
from pipeline.reporting.pages.profile import remove_report, write_report
from pipeline.reporting.sides import sides
from pipeline.reporting.studies import load_studies
from pipeline.reporting.summary import summarise


def run(project: Project) -> None:
    plan = ReportPlan.read(project.report_plan)
    plans = [StudyPlan.read(project.study_plan(name)) for name in plan.all_studies]
    studies = load_studies(project, plans)
    summary = summarise(project, plans, studies)
    if not summary.recorded:
        raise UserError("\n".join(["Nothing that was asked for could run.", *summary.lines[1:]]))
    chosen = plans if any(each.all_runs is not None for each in plans) else []
    reports = sides(project, studies)
    for side, shown in reports.items():
        has_examples = write_examples(side, shown, plan.code)
        write_report(side, plan, shown, chosen, has_examples and side.is_ignored)
        summary.page = str(side.reports / "index.html")
    private = project.side(True)
    if private not in reports and private.reports != project.reports:
        write_examples(private, [], plan.code)
        remove_report(private)
    summary.write(project.status("report"))
