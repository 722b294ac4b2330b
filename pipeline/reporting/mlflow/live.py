"""Showing runs in MLflow while they train.

A thread of the process that hands out the runs does the writing, from their progress files. So no
run waits for MLflow or needs it installed, whether it trains here or on a cluster's node.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from pipeline.config.plan_files import Run, StudyPlan
from pipeline.console import say
from pipeline.reporting.measured import Entry
from pipeline.reporting.mlflow.database import Database
from pipeline.reporting.mlflow.entries import Entries
from pipeline.reporting.mlflow.experiments import Experiment
from pipeline.reporting.mlflow.items import Item
from pipeline.reporting.mlflow.run_items import Place, record_items, training_item, unfinished_item
from pipeline.reporting.studies import Study
from pipeline.runs.files import RunFiles
from pipeline.runs.record import Record
from pipeline.scoring.selection import History
from pipeline.store.project import Project


class LiveRuns:
    """A `Watcher`. Leaving it waits for the last writes, and marks unfinished runs as stopped."""

    def __init__(self, project: Project, plan: StudyPlan) -> None:
        self._project, self._plan = project, plan
        self._study = Study(project, plan, [])
        self._database = Database(project.database)
        self._writer = ThreadPoolExecutor(1)
        self._training: dict[str, tuple[Place, History]] = {}
        self._waiting: dict[str, Callable[[], Item]] = {}
        self._broken = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for place, history in self._training.values():
            self._show(place.run, partial(unfinished_item, place, history, failed=False))
        self._writer.shutdown()

    def trains(self, run: Run, history: History) -> None:
        place = Place(self._study, run)
        self._training[run.id] = place, history
        self._show(run, partial(training_item, place, history))

    def ends(self, run: Run, record: Record | None) -> None:
        """A short run may end before it was seen training. A control is left to `publish`."""
        place, history = self._training.pop(run.id, (Place(self._study, run), {}))
        if not run.settings.trained:
            return
        if record:
            self._show(run, partial(self._record_item, run, record))
        else:
            self._show(run, partial(unfinished_item, place, history, failed=True))

    def _record_item(self, run: Run, record: Record) -> Item:
        files = RunFiles.of(self._project, run)
        entry = Entry(run, record, files.record, scored=files.fresh_datasets(record))
        return next(record_items([Study(self._project, self._plan, [entry])]))

    def _show(self, run: Run, make_item: Callable[[], Item]) -> None:
        """Where MLflow is slower than the training, only a run's latest state is written."""
        self._waiting[run.id] = make_item
        self._writer.submit(self._write, run.id)

    def _write(self, run: str) -> None:
        if self._broken or run not in self._waiting:
            return
        try:
            with self._database.writing():
                experiment = Experiment.of(self._database, self._project.profile)
                item = self._waiting.pop(run)()
                entries = Entries(experiment, only=item.key)
                if not experiment.deleted and entries.is_outdated(item):
                    entries.update(item)
        except Exception as error:  # whatever it is, the training goes on
            self._broken = True
            say(f"MLflow will not show these runs while they train: {error}")
