"""Filling MLflow from a profile's records and report. Only what has changed is written."""

from pathlib import Path
from time import monotonic

from pipeline.config.plan_files import StudyPlan
from pipeline.console import progress_bar, say
from pipeline.migrations.mlflow_store import Training, follow_renamed_records
from pipeline.reporting.contents import Contents
from pipeline.reporting.mlflow.database import Database
from pipeline.reporting.mlflow.entries import KEY, Entries
from pipeline.reporting.mlflow.experiments import Experiment
from pipeline.reporting.mlflow.items import Item
from pipeline.reporting.mlflow.names import HELD_OUT, score_name
from pipeline.reporting.mlflow.page_items import page_items
from pipeline.reporting.mlflow.run_items import record_items
from pipeline.reporting.sides import sides
from pipeline.reporting.studies import load_studies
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


def _training(item: Item) -> Training:
    assert item.span is not None
    names = [score_name(HELD_OUT, "accuracy", split) for split in ("test", "validation")]
    accuracy = next((point.value for point in item.points if point.metric in names), None)
    return Training(item.key, item.span[0], item.params["dataset"], item.params["seed"], accuracy)


def _update(entries: Entries, items: list[Item], profile: str) -> None:
    title, said = f"MLflow, {profile} profile", monotonic()
    say(f"{title}: {len(items):,} to write")
    with progress_bar() as bar:
        for done, item in enumerate(bar.track(items, description=title), 1):
            entries.update(item)
            if bar.disable and monotonic() - said >= _LOG_SECONDS:
                say(f"{title}: {done:,} of {len(items):,} written")
                said = monotonic()


def publish(project: Project, plans: list[StudyPlan]) -> Experiment:
    """A copy that `dvc exp run --temp` works in adds its runs, and leaves the pages alone."""
    studies, database = load_studies(project, plans), Database(project.database)
    records = list(record_items(studies))
    items = {item.key: item for item in records}
    with_pages = project.home == project.root.resolve()
    if with_pages:
        for side, shown in sides(project, studies).items():
            items |= {item.key: item for item in page_items(side, shown)}
    with database.writing():
        experiment = Experiment.of(database, project.profile)
        if experiment.deleted:
            return experiment
        logged, trainings = Entries(experiment).logged, [_training(item) for item in records]
        with database.transaction():
            follow_renamed_records(database.sql, experiment.id, logged, trainings)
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


def rename_runs(root: Path, new_ids: dict[str, str]) -> None:
    """Have the MLflow runs of renamed records follow them."""
    database = Database(Project("", root).database)
    with database.writing(), database.transaction():
        for old, new in new_ids.items():
            database.sql("UPDATE tags SET value = ? WHERE key = ? AND value = ?", new, KEY, old)
