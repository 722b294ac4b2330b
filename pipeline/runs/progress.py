"""Showing how far a study's runs are: as bars on a terminal, and as lines in a log."""

import os
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from rich.progress import Progress, TaskID

from pipeline.config.plan_files import Run
from pipeline.console import say
from pipeline.project import Project
from pipeline.runs.store import RunFiles

LOG_SECONDS = 30


class _Reading(NamedTuple):
    share: float
    written: int


def _read(path: Path) -> _Reading | None:
    try:
        with path.open() as file:
            return _Reading(float(file.read()), os.fstat(file.fileno()).st_mtime_ns)
    except (OSError, ValueError):  # also a network file system's error for a file just replaced
        return None


def _weight(run: Run) -> int:
    """Controls end at once, so they would make the time left look shorter than it is."""
    return run.settings.train.epochs if run.settings.trained else 0


@dataclass
class _Watched:
    """An unfinished run. `stale` is what an earlier attempt left in its progress file."""

    run: Run
    path: Path
    stale: _Reading | None
    latest: _Reading | None = None
    line: TaskID | None = None
    logged_epoch: int = 0
    logged_at: float = float("-inf")

    @property
    def running(self) -> bool:
        return self.latest not in (None, self.stale)

    @property
    def share(self) -> float:
        return self.latest.share if self.latest else 0.0

    @property
    def epoch(self) -> int:
        return round(self.share * self.run.settings.train.epochs)

    @property
    def text(self) -> str:
        return f"{self.run.label}: epoch {self.epoch} of {self.run.settings.train.epochs}"


class StudyProgress:
    """Follows the runs' progress files, so it suits any executor. Make it before they start."""

    def __init__(self, bar: Progress, project: Project, study: str, runs: list[Run]) -> None:
        self._bar, self._study, self._count = bar, study, len(runs)
        self._total = sum(map(_weight, runs))
        self._overall = bar.add_task(study, total=self._total)
        self._unfinished: dict[str, _Watched] = {}
        for run in runs:
            path = RunFiles.of(project, run).progress
            self._unfinished[run.id] = _Watched(run, path, stale=_read(path))

    @property
    def _done(self) -> int:
        return self._count - len(self._unfinished)

    def end(self, run: Run, news: str) -> None:
        """Say how `run` ended, and stop following it."""
        line = self._unfinished.pop(run.id).line
        if line is not None:
            self._bar.remove_task(line)
        say(f"[{self._done}/{self._count}] {run.label}: {news}{self._time_left()}")

    def refresh(self) -> None:
        show = self._log if self._bar.disable or self._bar.console.is_dumb_terminal else self._draw
        for watched in self._unfinished.values():
            watched.latest = _read(watched.path) or watched.latest
            if watched.running:
                show(watched)
        left = sum(_weight(x.run) * (1 - x.share) for x in self._unfinished.values())
        self._bar.update(
            self._overall,
            completed=self._total - left,
            description=f"{self._study}: {self._done} of {self._count} runs done",
        )

    def _time_left(self) -> str:
        seconds = self._bar.tasks[0].time_remaining if self._unfinished else None
        return f"; about {seconds / 60:.0f} min left" if seconds and seconds >= 60 else ""

    def _draw(self, watched: _Watched) -> None:
        text, epochs = f"  {watched.text}", watched.run.settings.train.epochs
        if watched.line is None:
            watched.line = self._bar.add_task(text, total=epochs, completed=watched.epoch)
        self._bar.update(watched.line, completed=watched.epoch, description=text)

    def _log(self, watched: _Watched) -> None:
        now = monotonic()
        if watched.epoch != watched.logged_epoch and now - watched.logged_at >= LOG_SECONDS:
            say(watched.text)
            watched.logged_epoch, watched.logged_at = watched.epoch, now
