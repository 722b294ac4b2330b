"""Filling MLflow from a profile's records and report. Only what has changed is written."""

from time import monotonic

from pipeline.console import progress_bar, say
from pipeline.report.mlflow.database import Database, Experiment
from pipeline.report.mlflow.entries import Entries
from pipeline.report.mlflow.items import Item, page_items, record_items
from pipeline.report.pages import Contents
from pipeline.results.study import StudyResults, by_visibility
from pipeline.store.project import Project

_LOG_SECONDS = 5
_GUIDE = (
    "A run's name gives its row and its held-out accuracy. The runs named Report and Table carry "
    "the report's pages, under Artifacts."
)


def _description(project: Project) -> str:
    contents = Contents.find(project.contents)
    about = contents.description if contents else f"The {project.profile} profile."
    return f"{about}\n\n{_GUIDE}"


def _update(entries: Entries, items: list[Item], profile: str) -> None:
    title, said = f"MLflow, {profile} profile", monotonic()
    say(f"{title}: {len(items):,} to write")
    with progress_bar() as bar:
        for done, item in enumerate(bar.track(items, description=title), 1):
            entries.update(item)
            if bar.disable and monotonic() - said >= _LOG_SECONDS:
                say(f"{title}: {done:,} of {len(items):,} written")
                said = monotonic()


def publish(project: Project, studies: list[StudyResults]) -> Experiment:
    """A copy that `dvc exp run --temp` works in adds its runs, and leaves the pages alone."""
    database, items = Database(project.database), {item.key: item for item in record_items(studies)}
    with_pages = not project.is_temporary
    if with_pages:
        for report, shown in by_visibility(project, studies).items():
            items |= {item.key: item for item in page_items(report, shown)}
    with database.writing():
        experiment = Experiment.of(database, project.profile)
        if experiment.deleted:
            return experiment
        entries = Entries(experiment)
        outdated = [
            item
            for item in items.values()
            if entries.is_outdated(item) and (with_pages or entries.lacks_record(item))
        ]
        if outdated:
            _update(entries, outdated, project.profile)
        if with_pages:
            experiment.describe(_description(project))
            for key, page in entries.logged.items():
                if key not in items and key.startswith(("table/", "report")):
                    page.withdraw()
    return experiment
