"""The pages, tables and figures of the first release's reports."""

from pathlib import Path

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.migrations.carrying import adopt, carry, discard
from pipeline.migrations.recognising import is_first_releases
from pipeline.project import Project
from pipeline.reporting.contents import Contents
from pipeline.reporting.pages.findings import FINDINGS
from pipeline.stages import report
from pipeline.stages.plan import write_plans

_PAGES = (
    *("index.html", "README.md", "metrics.json", FINDINGS),
    *("results.csv", "robustness.csv", "claims.csv", "numbers.csv"),
    *("tables/*", "figures/*", "plots/*"),
)
_OVERVIEW = ("index.html", "README.md")


def carry_pages(project: Project) -> None:
    """The next report replaces them. Any that may show private results goes at once."""
    if is_first_releases(cases := project.reports / "cases.html"):  # `git pull` leaves it behind
        discard(cases)
    if not is_first_releases(project.contents):
        return
    has_private = not project.is_ignored and any(project.side(True).records.glob("*.json"))
    pages = [path for pattern in _PAGES for path in sorted(project.reports.glob(pattern))]
    pages += [project.reports.parent / name for name in _OVERVIEW]
    for path in filter(is_first_releases, pages):
        if has_private or path.name == FINDINGS:
            discard(path)
        else:
            adopt(path)
    contents = Contents.read(project.contents)
    if has_private:
        contents = Contents(synthetic=contents.synthetic, studies={})
    carry(contents, project.contents, project.contents)


def rebuild_report(root: Path, profile: str) -> None:
    """A report that cannot be built now is built by the next `dvc repro`."""
    project = Project(profile, root)
    if not any(any(project.side(x).records.glob("*.json")) for x in (False, True)):
        return
    say(f"Building the report of the {profile} profile")
    try:
        write_plans(root, profile, quiet=True)
        report.run(project)
    except UserError as error:
        say(f"{error}\nSo the report of the {profile} profile waits for `dvc repro`.")
