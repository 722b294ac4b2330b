"""Adding records and pages to MLflow.

A run is written once. When its record, row or page changes, a new run is added and the old one is
tagged `superseded`, so whatever a user has changed in MLflow stays as it is.
"""

import math
import tempfile
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline.console import progress_bar, say
from pipeline.errors import UserError
from pipeline.report.mlflow.items import (
    KEY,
    NOTE,
    PLACES,
    VERSION,
    Item,
    Point,
    page_items,
    record_items,
    self_contained,
)
from pipeline.report.mlflow.stores import SUPERSEDED, TRAINING_VIEW, Store, runs_address
from pipeline.report.pages import Contents
from pipeline.report.words import markdown
from pipeline.results.study import StudyResults, by_visibility, public_studies
from pipeline.store.digests import digest
from pipeline.store.project import Project

WATCHER = "mlflow.medvqa.watcher"
"""Of a run in training: the lock that its `train` stage holds."""
_NOTE_DIGEST = "mlflow.medvqa.note"
_LONGEST_VALUE = 5000  # that every version of MLflow takes
_LOG_SECONDS = 5


def watcher_lock(store: Store, name: str) -> Path:
    return store.folder / "training" / f"{name}.lock"


@dataclass
class Experiment:
    store: Store
    id: str

    @property
    def client(self) -> Any:
        return self.store.client

    def start(self, item: Item, tags: dict[str, str] | None = None) -> str:
        """Create the item's run with its parameters, and return its id."""
        from mlflow.entities import Param

        tags = {x: y[:_LONGEST_VALUE] for x, y in (item.all_tags | (tags or {})).items()}
        start = item.span[0] if item.span else None
        run: str = self.client.create_run(self.id, start, tags, item.name).info.run_id
        params = [Param(key, value[:_LONGEST_VALUE]) for key, value in item.params.items()]
        self.client.log_batch(run, params=params)
        return run

    def add_points(self, run: str, points: list[Point]) -> None:
        from mlflow.entities import Metric

        now = round(1000 * time.time())
        metrics = [Metric(x.metric, x.value, now, x.step) for x in points if math.isfinite(x.value)]
        self.client.log_batch(run, metrics)

    def finish(self, run: str, item: Item, points: list[Point]) -> None:
        """Its status comes last, so a run that was cut short is never taken for a whole one."""
        from mlflow.entities import Dataset, DatasetInput

        self.add_points(run, points)
        datasets = (Dataset(*pair, "code", '{"tags": {}}') for pair in item.datasets.items())
        if inputs := list(map(DatasetInput, datasets)):
            self.client.log_inputs(run, inputs)
        self.add_files(run, item)
        self.client.set_terminated(run, item.status, item.span[1] if item.span else None)

    def add_files(self, run: str, item: Item) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for path in item.files:
                data = self_contained(path).encode() if path.suffix == ".html" else None
                Path(folder, path.name).write_bytes(data or path.read_bytes())
            self.client.log_artifacts(run, folder)

    def add(self, item: Item) -> str:
        described = {NOTE: item.description} if item.description else {}
        self.finish(run := self.start(item, described), item, item.points)
        return run

    def runs(self, key: str | None = None) -> Iterator[Any]:
        """Those that we logged, the newest first, with the deleted ones."""
        from mlflow.entities import ViewType

        search, token = f"tags.`{KEY}` " + (f"= '{key}'" if key else "!= ''"), None
        while True:
            page = self.client.search_runs([self.id], search, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def set_superseded(self, run: Any, superseded: bool) -> None:
        if run.info.lifecycle_stage != "active" or superseded == (SUPERSEDED in run.data.tags):
            return
        if superseded:
            self.client.set_tag(run.info.run_id, SUPERSEDED, "true")
        else:  # the user has gone back to its settings
            self.client.delete_tag(run.info.run_id, SUPERSEDED)

    def is_training(self, run: Any) -> bool:
        """Whether a `train` stage still follows the run. If none does, it is marked as stopped."""
        if run.info.status != "RUNNING" or run.info.lifecycle_stage != "active":
            return False
        if (lock := watcher_lock(self.store, digest(run.data.tags.get(WATCHER)))).exists():
            try:
                FileLock(lock).acquire(blocking=False).lock.release()
            except Timeout:
                return True
        self.client.set_terminated(run.info.run_id, "KILLED")
        return False

    def complete(self, run: Any, item: Item) -> None:
        """Add the scores that were measured later, and follow the rows that share the run."""
        name, tags = run.info.run_id, run.data.tags
        if VERSION in tags and (
            new := [x for x in item.scores if x.metric not in run.data.metrics]
        ):
            self.add_points(name, new)
        if tags.get(PLACES, item.places[PLACES]) != item.places[PLACES]:
            for key in (x for x in tags.keys() - item.places.keys() if x.startswith("study.")):
                self.client.delete_tag(name, key)
            for key, value in item.places.items():
                self.client.set_tag(name, key, value[:_LONGEST_VALUE])

    def describe(self, text: str) -> None:
        """A description that the user has edited stays."""
        tags, text = self.client.get_experiment(self.id).tags, text[:_LONGEST_VALUE]
        is_ours = tags.get(_NOTE_DIGEST) == (digest(tags[NOTE]) if NOTE in tags else None)
        if is_ours and tags.get(NOTE) != text:
            self.client.set_experiment_tag(self.id, NOTE, text)
            self.client.set_experiment_tag(self.id, _NOTE_DIGEST, digest(text))


def _stands_for(run: Any, item: Item) -> bool:
    """A record's run ends when the record did. Earlier releases gave a run no `VERSION`."""
    tags, metrics = run.data.tags, run.data.metrics
    if run.info.status != item.status or (item.span and run.info.end_time != item.span[1]):
        return False
    if VERSION not in tags:
        return item.span is not None
    return tags[VERSION] == item.version and all(
        math.isclose(metrics.get(x.metric, x.value), x.value, abs_tol=1e-6) for x in item.scores
    )


def _add_all(experiment: Experiment, items: list[Item]) -> dict[str, str]:
    title, said, added = f"MLflow, {experiment.store.project.profile} profile", time.monotonic(), {}
    say(f"{title}: {len(items):,} to write")
    with progress_bar() as bar:
        for item in bar.track(items, description=title):
            added[item.key] = experiment.add(item)
            if bar.disable and time.monotonic() - said >= _LOG_SECONDS:
                say(f"{title}: {len(added):,} of {len(items):,} written")
                said = time.monotonic()
    return added


def _tables_first(label: str) -> tuple[bool, str]:
    return not label.startswith("Table"), label


def _description(project: Project, experiment: str, links: list[tuple[Item, str]]) -> str:
    contents = Contents.find(project.contents)
    about = contents.description if contents else f"The {project.profile} profile."
    by_paper: dict[str, dict[str, str]] = {}
    for item, run in links:
        for paper, label, file in item.links:
            labels = by_paper.setdefault(paper, {})
            page = f"#/experiments/{experiment}/runs/{run}/artifacts/{file}?{TRAINING_VIEW}"
            labels[Path(file).stem if label in labels else label] = page
    groups = [  # in one paragraph, since MLflow folds all but its first line away
        f"**{paper or 'More'}:** "
        + " · ".join(f"[{markdown(x)}]({labels[x]})" for x in sorted(labels, key=_tables_first))
        for paper, labels in sorted(by_paper.items(), key=lambda pair: not pair[0])
    ]
    return f"{' '.join(groups)}\n\n{about}".strip()


def _publish_to(
    store: Store, items: dict[str, Item], asked: Collection[str], planned: Collection[str]
) -> Any:
    """Add the items that are `asked` for or were there before, and supersede all other runs.

    The last attempt at a `planned` run that has no record stays in view too. A copy that
    `dvc exp run --temp` works in only adds runs.
    """
    with store.locked():
        stored = store.experiment()
        if stored.lifecycle_stage != "active":
            return stored
        experiment, by_key = Experiment(store, stored.experiment_id), dict[str, list[Any]]()
        for run in experiment.runs():
            by_key.setdefault(run.data.tags[KEY], []).append(run)
        current, training = {}, set()
        for key, runs in by_key.items():
            if any([experiment.is_training(run) for run in runs]):  # noqa: C419, it marks each
                training.add(key)
            elif key in items:
                matching = [run for run in runs if _stands_for(run, items[key])]
                if matching:
                    current[key] = min(matching, key=lambda run: run.info.lifecycle_stage)
            elif key in planned and "state" not in runs[0].data.tags:
                current[key] = runs[0]
        wanted = {*asked, *by_key} - {*current, *training}
        new = [item for key, item in items.items() if key in wanted]
        added = _add_all(experiment, new) if new else {}
        if store.project.is_temporary:
            return stored
        for key in by_key.keys() - training:
            for run in by_key[key]:
                experiment.set_superseded(run, run is not current.get(key))
        for key, run in current.items():
            if key in items and run.info.lifecycle_stage == "active":
                experiment.complete(run, items[key])
                added[key] = run.info.run_id
        links = [(item, added[key]) for key, item in items.items() if key in added]
        experiment.describe(_description(store.project, experiment.id, links))
    return stored


def _items(
    project: Project, studies: list[StudyResults], reports: dict[Project, list[StudyResults]]
) -> dict[str, Item]:
    items = list(record_items(studies))
    for report, shown in () if project.is_temporary else reports.items():
        items += page_items(report, shown)
    return {item.key: item for item in items}


def _keys(studies: list[StudyResults], names: Collection[str] | None = None) -> set[str]:
    chosen = [study for study in studies if names is None or study.name in names]
    runs = {run.run_id for study in chosen for run in study.run_lines}
    return runs | {f"table/{study.name}" for study in chosen} | {"report", "report/private"}


def publish_locally(
    project: Project, studies: list[StudyResults], names: Collection[str] | None = None
) -> Any:
    """Publish the studies in `names`, or all, and return MLflow's experiment."""
    items = _items(project, studies, by_visibility(project, studies))
    return _publish_to(Store.local(project), items, _keys(studies, names), _keys(studies))


def publish(project: Project, studies: list[StudyResults], names: Collection[str]) -> str | None:
    """Publish the studies in `names`. Return why a server has not taken them, if so."""
    store = Store.chosen(project)
    private = {study.name for study in studies if study.has_private_runs}
    if store.is_local or private & {*names}:
        publish_locally(project, studies, names if store.is_local else private & {*names})
    if store.is_local:
        say("`medvqa-repro ui` opens MLflow.")
        return None
    public = public_studies(project, studies)
    items = _items(project, public, {project: public})
    if project.is_ignored and private:  # its only report has the private results too
        pages = {"report", *(f"table/{name}" for name in private)}
        items = {key: item for key, item in items.items() if key not in pages}
    try:
        experiment = _publish_to(store, items, _keys(public, names), _keys(public))
    except UserError as error:
        say(f"{error} The next `dvc repro` publishes what it lacks.")
        return str(error)
    if experiment.lifecycle_stage != "active":
        say(f"Nothing is published, since the experiment {experiment.name} is deleted in MLflow.")
        return "its experiment is deleted"
    if store.uri.startswith("http"):
        say(f"The runs are at {runs_address(store.uri, experiment.experiment_id)}")
    return None
