"""Showing runs in MLflow while they train.

A thread of the process that hands out the runs does the writing, from their progress files. So no
run waits for MLflow or needs it installed, whether it trains here or on a cluster's node.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self
from uuid import uuid4

from filelock import FileLock

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.report.mlflow.items import (
    NOTE,
    History,
    Item,
    Point,
    curve_points,
    record_items,
    training_item,
)
from pipeline.report.mlflow.publishing import WATCHER, Experiment, watcher_lock
from pipeline.report.mlflow.stores import Store
from pipeline.results.study import StudyResults
from pipeline.store.digests import digest
from pipeline.store.project import Project

if TYPE_CHECKING:
    from pipeline.config.plan_files import Run, StudyPlan

RECORDED = "RECORDED"


@dataclass
class _Shown:
    """An MLflow run that has not ended, with the metric and step of each point that it has."""

    experiment: Experiment
    id: str
    item: Item
    split: str
    points: set[tuple[str, int]] = field(default_factory=set)

    def take_new(self, points: list[Point]) -> list[Point]:
        new = [point for point in points if point[:2] not in self.points]
        self.points.update(point[:2] for point in new)
        return new

    def finish(self, item: Item) -> None:
        """A name or a description that the user gave it meanwhile stays."""
        from mlflow.entities import RunTag

        client = self.experiment.client
        stored = client.get_run(self.id)
        tags = item.all_tags.items() - self.item.all_tags.items()
        tags |= {(NOTE, item.description)} if NOTE not in stored.data.tags else set()
        client.log_batch(self.id, tags=[RunTag(*pair) for pair in tags])
        if stored.info.run_name == self.item.name:
            client.update_run(self.id, name=item.name)
        self.experiment.finish(self.id, item, self.take_new(item.points))


class LiveRuns:
    """A `Watcher`. Leaving it waits for the last writes, and marks unfinished runs as stopped."""

    def __init__(self, project: Project, plan: "StudyPlan") -> None:
        self._project, self._plan, self._name = project, plan, uuid4().hex
        self._lock = FileLock(
            watcher_lock(Store.local(project), digest(self._name)), thread_local=False
        )
        self._writer = ThreadPoolExecutor(1)
        self._training: dict[str, tuple[Run, History]] = {}
        self._waiting: dict[str, tuple[History, str]] = {}
        self._shown: dict[str, _Shown] = {}
        self._experiments: dict[Store, Experiment | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for run, history in self._training.values():
            self._show(run, history, "KILLED")
        self._writer.shutdown()
        self._lock.release(force=True)
        watcher_lock(Store.local(self._project), digest(self._name)).unlink(missing_ok=True)

    def trains(self, run: "Run", history: History) -> None:
        self._training[run.id] = run, history
        self._show(run, history, "RUNNING")

    def ends(self, run: "Run", record: object) -> None:
        """A short run may end before it was seen training. A control is left to `publish`."""
        _, history = self._training.pop(run.id, (run, {}))
        if run.kind == "network":
            self._show(run, history, RECORDED if record else "FAILED")

    def _show(self, run: "Run", history: History, status: str) -> None:
        """Where MLflow is slower than the training, several epochs are written at once."""
        if not run.trial:  # a search's trials are in its study's tables
            self._waiting[run.id] = history, status
            self._writer.submit(self._write, run)

    def _write(self, run: "Run") -> None:
        store = (Store.local if run.private else Store.chosen)(self._project)
        if run.id not in self._waiting or self._experiments.get(store, True) is None:
            return
        try:
            with store.locked():
                self._update(store, run.id, *self._waiting.pop(run.id))
        except (UserError, OSError) as error:  # the training goes on
            self._experiments[store] = None
            with suppress(OSError):
                say(f"MLflow will not show these runs while they train. {error}")

    def _start(self, experiment: Experiment, run: str) -> _Shown:
        self._lock.acquire()
        study = StudyResults.load(self._project, self._plan, run)
        item, split = training_item(study), study.data[study.run_lines[0].dataset].split
        for earlier in experiment.runs(run):
            if not experiment.is_training(earlier) and "state" not in earlier.data.tags:
                experiment.set_superseded(earlier, True)
        return _Shown(experiment, experiment.start(item, {WATCHER: self._name}), item, split)

    def _update(self, store: Store, run: str, history: History, status: str) -> None:
        if store not in self._experiments:
            stored = store.experiment()
            is_active = stored.lifecycle_stage == "active"
            self._experiments[store] = (
                Experiment(store, stored.experiment_id) if is_active else None
            )
        if (experiment := self._experiments[store]) is None:
            return
        shown = self._shown[run] = self._shown.get(run) or self._start(experiment, run)
        if experiment.client.get_run(shown.id).info.lifecycle_stage != "active":
            return
        if status == RECORDED:
            shown.finish(next(record_items([StudyResults.load(self._project, self._plan, run)])))
            return
        experiment.add_points(shown.id, shown.take_new(curve_points(history, shown.split)))
        if status != "RUNNING":
            experiment.client.set_terminated(shown.id, status)
