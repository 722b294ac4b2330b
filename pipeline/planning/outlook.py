"""What is left to do, and how much time and disk that takes on this machine."""

import math
import time
from dataclasses import dataclass
from functools import cache

from pipeline.config.plan_files import DataPlan, Run
from pipeline.config.registry import network_of
from pipeline.config.review import Corruptions
from pipeline.console import duration
from pipeline.planning import cost
from pipeline.planning.sizes import STATE_BYTES, Sizes, image_values
from pipeline.project import Project
from pipeline.runs.capacity import MOST_CORRUPTING, usable_cores, worker_slots

MOST_SPEED = 2  # beyond this a faster matrix product does little for the rest of a step
THREAD_GAIN = 0.8  # n threads are n to this power times as fast as one
# Seconds beside the arithmetic, for each of these.
STUDY, OTHER_STAGES, ENCODER_LOAD = 7, 20, 4
IMAGE_FILE, TEXT_ROW, CORRUPTED_PIXEL = 0.01, 0.005, 2.2e-7


@dataclass(frozen=True)
class Outlook:
    """`runs` counts the chosen ones; `minutes` is for this machine's CPU."""

    profile: str
    runs: int
    to_train: list[str]
    minutes: float
    megabytes: int

    def __str__(self) -> str:
        recorded = self.runs - len(self.to_train)
        counts = f"{self.runs} runs, {recorded} recorded, {len(self.to_train)} to train"
        text = f"Profile {self.profile}: {counts}."
        if self.minutes:
            text += f" That takes about {duration(self.minutes)} on this machine's CPU."
        return f"{text} Features and weights need roughly {self.megabytes:,} MB."


@cache
def machine_speed() -> float:
    """One thread's speed, as a multiple of the reference machine's. Load barely changes it."""
    import numpy as np
    from threadpoolctl import threadpool_limits

    side, products = 512, 0
    matrix = np.ones((side, side), np.float32)
    with threadpool_limits(1):
        matrix @ matrix
        started = time.thread_time()
        while (spent := time.thread_time() - started) < 0.05:  # some clocks tick every 16 ms
            matrix @ matrix
            products += 1
    return min(2 * products * side**3 / spent / cost.RATE, MOST_SPEED)


@dataclass(frozen=True)
class Remaining:
    """The work that is left, in seconds of the reference machine.

    Attributes:
        pending: Each study's runs to train, with no run twice.
        uncorrupted: The runs that still need the robustness trial.
    """

    project: Project
    data: DataPlan
    sizes: Sizes
    pending: list[list[Run]]
    uncorrupted: list[Run]
    trial: Corruptions

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.pending for run in runs]

    def _images(self, source: str) -> float:
        return cost.source_rows(source, self.data.own.get(source), self.data.synthetic).images

    def _features(self) -> float:
        seconds, gain = 0.0, usable_cores() ** THREAD_GAIN
        for grid in self.data.grids:
            if not grid.is_made(self.project):
                encoding = cost.encoding_seconds(grid.features) * (1 + grid.features.augment.copies)
                seconds += ENCODER_LOAD + self._images(grid.source) * (IMAGE_FILE + encoding / gain)
        for text in self.data.texts:
            if not text.is_made(self.project):
                rows = cost.table_rows(text.table, self.data.synthetic).total
                seconds += ENCODER_LOAD + rows * TEXT_ROW / gain
        return seconds

    def _pretraining(self) -> float:
        seconds = {}
        for run in self.runs:
            ref = run.data[0].pretraining
            if ref is None or ref.is_made(self.project):
                continue
            if step := network_of(run.settings).pretraining:
                each = cost.step_seconds(run, cost.size_of(run, self.sizes))
                seconds[ref.key] = step.steps(step.settings.of(run.settings)) * each
        return sum(seconds.values())

    def _study(self, runs: list[Run]) -> float:
        execution = self.data.execution
        threads = min(execution.threads, usable_cores())
        workers = min(len(worker_slots(execution, 0)), usable_cores() / threads)
        seconds = [60 * run.minutes / threads**THREAD_GAIN for run in runs]
        return STUDY + max(sum(seconds) / workers, *seconds)

    def _robustness(self) -> float:
        """Workers corrupt and encode the images, and then one process scores each run on them."""
        trial, scoring, corrupting = self.trial, 0.0, {}
        conditions = len(trial.corruptions) * len(trial.severities) + 3  # clean, shuffled and blank
        for run in self.uncorrupted:
            rows, grid = cost.table_rows(run.data[0].table, self.data.synthetic), run.data[0].grid
            if grid is None or not rows.test:
                continue
            every_image = rows.images_of(rows.test)
            images = min(trial.images or every_image, every_image)
            size, questions = cost.size_of(run, self.sizes), rows.test * images / every_image
            scoring += conditions * cost.scoring_seconds(run, size, questions)
            if not any(self.project.corrupted.glob(f"{grid.key}-*")):
                pixels = math.prod(grid.features.size)
                each = CORRUPTED_PIXEL * pixels + cost.encoding_seconds(grid.features)
                corrupting[grid.key] = images * conditions * each
        asked_for = self.data.execution.workers or MOST_CORRUPTING
        workers = min(asked_for, MOST_CORRUPTING, usable_cores())
        return 3 * STUDY + scoring + sum(corrupting.values()) / workers

    def minutes(self) -> float:
        """The wall time of `dvc repro` on this machine's CPU, without downloads."""
        if not (self.runs or self.uncorrupted):
            return 0.0
        seconds = OTHER_STAGES + self._features() + self._pretraining()
        seconds += sum(self._study(runs) for runs in self.pending if runs)
        if self.uncorrupted:
            seconds += self._robustness()
        return seconds / machine_speed() / 60

    def disk_bytes(self) -> float:
        """Features, kept weights, and a checkpoint for each run at a time, with its successor."""
        total, execution = 0.0, self.data.execution
        for grid in self.data.grids:
            values = image_values(grid.features, self.data.synthetic is not None)
            total += 2 * values * (1 + grid.features.augment.copies) * self._images(grid.source)
        trained = [run for run in self.runs if run.settings.trained]
        parameters = {run.id: cost.size_of(run, self.sizes).parameters for run in trained}
        total += sum(4 * parameters[run.id] for run in trained if run.keep_weights)
        at_once = len(worker_slots(execution, 0))
        if execution.executor == "slurm":
            at_once = execution.slurm.jobs
        return total + 2 * STATE_BYTES * sum(sorted(parameters.values(), reverse=True)[:at_once])
