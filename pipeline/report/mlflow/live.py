"""Showing runs in MLflow while they train.

A thread of the process that hands out the runs does the writing, from their progress files. So no
run waits for MLflow or needs it installed, whether it trains here or on a cluster's node.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Self

from pipeline.console import say
from pipeline.report.mlflow.database import Database, Experiment
from pipeline.report.mlflow.entries import Entries
from pipeline.report.mlflow.items import History, Item, record_items, unrecorded_item
from pipeline.results.study import StudyResults
from pipeline.store.project import Project

if TYPE_CHECKING:
    from pipeline.config.plan_files import Run, StudyPlan


class LiveRuns:
    """A `Watcher`. Leaving it waits for the last writes, and marks unfinished runs as stopped."""

    def __init__(self, project: Project, plan: "StudyPlan") -> None:
        self._project, self._plan = project, plan
        self._database = Database(project.database)
        self._writer = ThreadPoolExecutor(1)
        self._training: dict[str, History] = {}
        self._waiting: dict[str, Callable[[StudyResults], Item]] = {}
        self._broken = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for run_id, history in self._training.items():
            self._show(run_id, partial(unrecorded_item, history=history, status="KILLED"))
        self._writer.shutdown()

    def trains(self, run: "Run", history: History) -> None:
        self._training[run.id] = history
        self._show(run.id, partial(unrecorded_item, history=history, status="RUNNING"))

    def ends(self, run: "Run", record: object) -> None:
        """A short run may end before it was seen training. A control is left to `publish`."""
        history = self._training.pop(run.id, {})
        if run.kind == "network" and record:
            self._show(run.id, lambda study: next(record_items([study])))
        elif run.kind == "network":
            self._show(run.id, partial(unrecorded_item, history=history, status="FAILED"))

    def _show(self, run: str, make_item: Callable[[StudyResults], Item]) -> None:
        """Where MLflow is slower than the training, only a run's latest state is written."""
        self._waiting[run] = make_item
        self._writer.submit(self._write, run)

    def _write(self, run: str) -> None:
        if self._broken or run not in self._waiting:
            return
        try:
            with self._database.writing():
                experiment = Experiment.of(self._database, self._project.profile)
                item = self._waiting.pop(run)(StudyResults.load(self._project, self._plan, run))
                entries = Entries(experiment, only=item.key)
                if not experiment.deleted and entries.is_outdated(item):
                    entries.update(item)
        except Exception as error:  # whatever it is, the training goes on
            self._broken = True
            say(f"MLflow will not show these runs while they train: {error}")
