"""Showing how far a study's runs are: as bars on a terminal, and as lines in a log."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Protocol

from rich.progress import Progress as Bar
from rich.progress import TaskID

from pipeline.config.plan_files import Run
from pipeline.console import say
from pipeline.datasets.catalogue import dataset_of
from pipeline.errors import UserError
from pipeline.runs.files import Progress, RunFiles
from pipeline.runs.record import Record
from pipeline.scoring.selection import History, held_out
from pipeline.store.project import Project
from pipeline.training.outcome import Outcome

LOG_SECONDS = 30


class Watcher(Protocol):
    """An observer of each run's epochs and of its end."""

    def trains(self, run: Run, history: History) -> None: ...

    def ends(self, run: Run, record: Record | None) -> None: ...


def scored_split(run: Run) -> str:
    """Return the split that the run's test rows really come from."""
    return "validation" if run.trial or dataset_of(run.data[0].table).for_choosing else "test"


def epoch_line(run: Run, history: History) -> str:
    """Describe the last epoch's loss, and its score on the validation split if there is one."""
    epoch = len(history.get("train/loss", []))
    text = f"epoch {epoch} of {run.settings.train.epochs}"
    if not epoch:
        return text
    if "validation/accuracy" in history:
        split, accuracy = "validation", history["validation/accuracy"][-1]
    else:
        split, accuracy = scored_split(run), history["test/accuracy"][-1]
    return f"{text}, loss {history['train/loss'][-1]:.3f}, {split} accuracy {accuracy:.1f}"


def outcome_line(run: Run, outcome: Outcome) -> str:
    if outcome.state == "diverged":
        return "diverged; try a lower learning rate"
    rule = held_out(outcome.selected)
    text = f"{scored_split(run)} accuracy {outcome.metrics(rule, run.dataset)['accuracy']:.1f}"
    return f"{text}, held out (epoch {outcome.selected[rule]})" if outcome.history else text


def _weight(run: Run) -> int:
    """Return the run's epochs. Controls count as 0, or the time left would seem too short."""
    return run.settings.train.epochs if run.settings.trained else 0


@dataclass
class _Watched:
    """An unfinished run."""

    run: Run
    path: Path
    latest: Progress = field(default_factory=Progress)
    started: bool = False
    line: TaskID | None = None
    logged_epoch: int = 0
    logged_at: float = float("-inf")

    def read(self) -> bool:
        """Read the progress file, and return whether it has changed."""
        with suppress(OSError, UserError):  # it may be absent, or just being replaced
            progress = Progress.read(self.path)
            news = not self.started or progress.epochs != self.latest.epochs
            self.latest, self.started = progress, True
            return news
        return False

    @property
    def text(self) -> str:
        return f"{self.run.label}: {epoch_line(self.run, self.latest.history)}"


class StudyProgress:
    """Follows the runs' progress files, so it suits any executor."""

    def __init__(
        self,
        bar: Bar,
        project: Project,
        study: str,
        runs: list[Run],
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self._bar, self._study, self._watchers = bar, study, watchers
        self._count = len(runs)
        self._total = sum(map(_weight, runs))
        self._overall = bar.add_task(study, total=self._total)
        self._unfinished = {x.id: _Watched(x, RunFiles.of(project, x).progress) for x in runs}

    @property
    def _done(self) -> int:
        return self._count - len(self._unfinished)

    def end(self, run: Run, news: str, record: Record | None = None) -> None:
        """Say how `run` ended, and stop following it."""
        line = self._unfinished.pop(run.id).line
        if line is not None:
            self._bar.remove_task(line)
        say(f"[{self._done}/{self._count}] {run.label}: {news}{self._time_left()}")
        for watcher in self._watchers:
            watcher.ends(run, record)

    def refresh(self) -> None:
        show = self._log if self._bar.disable or self._bar.console.is_dumb_terminal else self._draw
        for watched in self._unfinished.values():
            if watched.read():
                for watcher in self._watchers:
                    watcher.trains(watched.run, watched.latest.history)
            if watched.started:
                show(watched)
        left = sum(_weight(x.run) - x.latest.epochs for x in self._unfinished.values())
        self._bar.update(
            self._overall,
            completed=self._total - left,
            description=f"{self._study}: {self._done} of {self._count} runs done",
        )

    def _time_left(self) -> str:
        seconds = self._bar.tasks[0].time_remaining if self._unfinished else None
        return f"; about {seconds / 60:.0f} min left" if seconds and seconds >= 60 else ""

    def _draw(self, watched: _Watched) -> None:
        text, done = f"  {watched.text}", watched.latest.epochs
        if watched.line is None:
            watched.line = self._bar.add_task(text, total=_weight(watched.run), completed=done)
        self._bar.update(watched.line, completed=done, description=text)

    def _log(self, watched: _Watched) -> None:
        now, epoch = monotonic(), watched.latest.epochs
        if epoch != watched.logged_epoch and now - watched.logged_at >= LOG_SECONDS:
            say(watched.text)
            watched.logged_epoch, watched.logged_at = epoch, now
