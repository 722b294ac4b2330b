"""The robustness trial: each run's held-out model on corrupted, shuffled and blank test images."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import repeat

import numpy as np
import pandas as pd
import torch

from pipeline.config.params import Execution
from pipeline.config.plan_files import DataPlan, Run, SourceStatus, Status, StudyPlan
from pipeline.console import say
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.features.arrays import read_grid
from pipeline.features.corruptions import BLANK
from pipeline.runs.files import RunFiles, scored_table, with_data
from pipeline.runs.generating import Asker
from pipeline.runs.measurements import CLEAN, SHUFFLED, RobustnessScores, StoredScore, trial_inputs
from pipeline.runs.origin import commit, hardware
from pipeline.runs.weights import trained_model
from pipeline.scoring.free_text import as_read
from pipeline.scoring.intervals import Score, clustered_score
from pipeline.scoring.metrics import Predicted, score
from pipeline.store.digests import digest
from pipeline.store.project import Project
from pipeline.training.data import Images, Split
from pipeline.training.machine import use_device
from pipeline.training.model import predict
from pipeline.workflow.corrupted_images import (
    GridImages,
    encode_corrupted,
    missing_corruptions,
    severities,
)
from pipeline.workflow.executors import Work, offload
from pipeline.workflow.features import require_planned_files


def with_other_images(test: pd.DataFrame) -> pd.DataFrame:
    """Pair each question with one of the other test images, drawn alike for every run."""
    indices, names = pd.factorize(test["image"])
    if len(names) < 2:
        raise UserError("shuffling needs two or more test images")
    steps = np.random.default_rng(0).integers(1, len(names), len(test))
    return test.assign(image=names[(indices + steps) % len(names)])


Conditions = Iterator[tuple[str, int, Predicted]]
"""Each condition and severity, with the predictions under it."""


def _of_a_network(
    project: Project, plan: StudyPlan, run: Run, test: pd.DataFrame, device: torch.device
) -> Conditions:
    model, data = trained_model(project, run, device)
    clean, wanted, trial = data.tests[run.dataset], _grid_images(run, test), plan.corruptions

    def under(
        name: str, severity: int, rows: pd.DataFrame, images: Images
    ) -> tuple[str, int, Predicted]:
        split = Split(rows, data.vocabulary, images, clean.stand_in, text=clean.text)
        try:
            return name, severity, predict(model, split, data.vocabulary)
        except FloatingPointError:
            raise UserError(f"its output is not finite under {name}") from None

    yield under(CLEAN, 0, test, clean.images)
    yield under(SHUFFLED, 0, with_other_images(test), clean.images)
    for corruption in (BLANK, *trial.corruptions):
        array, rows = read_grid(project.corrupted, wanted.key(corruption, trial))
        for index, severity in enumerate(severities(corruption, trial)):
            yield under(
                corruption,
                severity,
                test,
                Images(array[:, index], rows, device, clean.images.tuned),
            )


def _of_a_model(
    project: Project, plan: StudyPlan, run: Run, test: pd.DataFrame, device: torch.device
) -> Conditions:
    """Its replies are sentences, so they are scored as they read."""
    ask, trial = partial(Asker(project, run, device).predict, run.dataset), plan.corruptions
    yield CLEAN, 0, as_read(test, ask(test))
    yield SHUFFLED, 0, as_read(test, ask(with_other_images(test)))
    for corruption in (BLANK, *trial.corruptions):
        for severity in severities(corruption, trial):
            yield corruption, severity, as_read(test, ask(test, corruption, severity))


def _mean(scores: list[Score]) -> Score:
    by_image = np.mean([x.by_image for x in scores], 0)
    return Score(float(np.mean([x.mean for x in scores])), by_image, scores[0].shares)


def _trial_rows(project: Project, run: Run, limit: int | None) -> pd.DataFrame:
    """Return the test rows on at most `limit` images, evenly spaced."""
    test = part(scored_table(project, with_data(project, run), run.dataset), "test")
    names = np.array(sorted(set(test["image"])))
    count = min(limit or len(names), len(names))
    chosen = names[(2 * np.arange(count) + 1) * len(names) // (2 * count)]
    return test[test["image"].isin(chosen)].reset_index(drop=True)


def _grid_images(run: Run, test: pd.DataFrame) -> GridImages:
    assert run.data[0].grid is not None
    return GridImages(run.data[0].grid, tuple(sorted(set(test["image"]))))


def score_run(project: Project, plan: StudyPlan, run: Run) -> RobustnessScores:
    device = use_device(plan.execution, plan.execution.threads)
    test = _trial_rows(project, run, plan.corruptions.images)
    conditions = _of_a_model if run.kind == "model" else _of_a_network
    scores: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    corrupted: dict[str, list[Score]] = defaultdict(list)
    for name, severity, predicted in conditions(
        project, plan, with_data(project, run), test, device
    ):
        scores[name][severity] = score(test, predicted)
        for metric in ("accuracy", "iou"):
            if severity and metric in scores[name][severity]:
                by_image = clustered_score(test, predicted, metric)
                assert by_image is not None
                corrupted[metric].append(by_image)
    return RobustnessScores(
        corruptions=plan.corruptions,
        images=test["image"].nunique(),
        questions=len(test),
        commit=commit(),
        hardware=hardware(plan.execution, device),
        scores=scores,
        corrupted={metric: StoredScore.of(_mean(values)) for metric, values in corrupted.items()},
    )


def _score_one(project: Project, plan: StudyPlan, run: Run) -> None:
    record = RunFiles.of(project, run).finished_record()
    assert record is not None
    scores = score_run(project, plan, run)
    scores.made_from = trial_inputs(run, record)
    path = project.with_visibility(run.private).robustness(run.id)
    if RobustnessScores.fresh(path, scores.made_from):  # of another trial, which stays
        path = path.with_suffix(f".{digest(plan.corruptions.model_dump())}.json")
    scores.write(path)
    clean, corrupted = scores.at_severity(0, "accuracy"), scores.corrupted["accuracy"].mean
    say(f"{run.label}: accuracy {clean:.1f} clean, {corrupted:.1f} corrupted")


def _for_corrupting(execution: Execution) -> Execution:
    """Corrupting is a CPU's work, so on Slurm it waits for no GPU."""
    if execution.executor != "slurm":
        return execution
    return execution.model_copy(update={"workers": 1, "device": "cpu"})


def _encoding(
    project: Project, plan: StudyPlan, source: str, wanted: list[GridImages]
) -> list[Work]:
    """Return the calls that encode the missing corruptions: one here, or one for each on Slurm."""
    folder = SourceStatus.read(project.sources).folder(source)
    execution = _for_corrupting(plan.execution)
    encode = partial(encode_corrupted, wanted, folder, plan.corruptions, project.corrupted)
    if execution.executor != "slurm":
        return [partial(encode, execution)]
    lacking = {name for _, name in missing_corruptions(wanted, plan.corruptions, project.corrupted)}
    return [partial(encode, execution, only=name) for name in sorted(lacking)]


def run_trial(project: Project, plan: StudyPlan, runs: list[Run], status: Status) -> None:
    """Encode each source's corrupted images once, and then score its runs."""
    by_source: dict[str, list[Run]] = defaultdict(list)
    wanted: dict[str, dict[object, GridImages]] = defaultdict(dict)
    for run in runs:
        source = dataset_of(run.data[0].table).sources[0]
        try:
            test = _trial_rows(project, run, plan.corruptions.images)
            SourceStatus.so_far(project.sources).whole_folder(source)
            if grid := run.data[0].grid:
                require_planned_files(project, DataPlan.read(project.data_plan), grid)
                images = _grid_images(run, test)
                wanted[source][grid.key, images.images] = images
            by_source[source].append(run)
        except UserError as error:
            status.note(run.id, error)
    for source, pending in by_source.items():
        encoding = _encoding(project, plan, source, [*wanted[source].values()])
        failure = next(
            filter(None, [*offload(project, _for_corrupting(plan.execution), encoding)]), None
        )
        works = [] if failure else [partial(_score_one, project, plan, run) for run in pending]
        errors = offload(project, plan.execution, works, max(run.memory for run in pending))
        for run, problem in zip(pending, repeat(failure) if failure else errors, strict=False):
            if problem:
                status.note(run.id, problem)
