"""The robustness trial: each run's held-out model on corrupted, shuffled and blank test images."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from pipeline.config.params import Execution
from pipeline.config.plan_files import DataPlan, Run, SourceStatus, Status, StudyPlan
from pipeline.config.studies import Corruptions
from pipeline.console import say
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.features.arrays import read_grid
from pipeline.features.corruptions import BLANK
from pipeline.runs.files import RunFiles, scored_table, with_data
from pipeline.runs.measurements import CLEAN, SHUFFLED, RobustnessScores, StoredScore, trial_inputs
from pipeline.runs.origin import commit, hardware
from pipeline.runs.weights import trained_model
from pipeline.scoring.intervals import Score, clustered_score
from pipeline.scoring.metrics import score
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


def _conditions(
    project: Project, wanted: GridImages, trial: Corruptions, test: pd.DataFrame, clean: Images
) -> Iterator[tuple[str, int, pd.DataFrame, Images]]:
    yield CLEAN, 0, test, clean
    yield SHUFFLED, 0, with_other_images(test), clean
    for corruption in (BLANK, *trial.corruptions):
        array, rows = read_grid(project.corrupted, wanted.key(corruption, trial))
        for index, severity in enumerate(severities(corruption, trial)):
            images = Images(array[:, index], rows, clean.device, clean.tuned)
            yield corruption, severity, test, images


def _mean(scores: list[Score]) -> Score:
    by_image = np.mean([x.by_image for x in scores], 0)
    return Score(float(np.mean([x.mean for x in scores])), by_image, scores[0].shares)


def score_run(
    project: Project, run: Run, wanted: GridImages, trial: Corruptions, execution: Execution
) -> RobustnessScores:
    device = use_device(execution, execution.threads)
    model, data = trained_model(project, run, device)
    clean = data.tests[run.dataset]
    test = clean.table[clean.table["image"].isin(wanted.images)].reset_index(drop=True)
    scores: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    corrupted: dict[str, list[Score]] = defaultdict(list)
    for name, severity, rows, images in _conditions(project, wanted, trial, test, clean.images):
        split = Split(rows, data.vocabulary, images, clean.stand_in, text=clean.text)
        try:
            predicted = predict(model, split, data.vocabulary)
        except FloatingPointError:
            raise UserError(f"its output is not finite under {name}") from None
        scores[name][severity] = score(test, predicted)
        for metric in ("accuracy", "iou"):
            if severity and metric in scores[name][severity]:
                by_image = clustered_score(test, predicted, metric)
                assert by_image is not None
                corrupted[metric].append(by_image)
    return RobustnessScores(
        corruptions=trial,
        images=len(wanted.images),
        questions=len(test),
        commit=commit(),
        hardware=hardware(execution, device),
        scores=scores,
        corrupted={metric: StoredScore.of(_mean(values)) for metric, values in corrupted.items()},
    )


def _test_images(project: Project, run: Run, limit: int | None) -> GridImages:
    """Choose at most `limit` of the run's test images, evenly spaced."""
    grid = with_data(project, run).data[0].grid
    assert grid is not None
    SourceStatus.so_far(project.sources).whole_folder(grid.source)
    require_planned_files(project, DataPlan.read(project.data_plan), grid)
    names = sorted(set(part(scored_table(project, run, run.dataset), "test")["image"]))
    count = min(limit or len(names), len(names))
    indices = (2 * np.arange(count) + 1) * len(names) // (2 * count)
    return GridImages(grid, tuple(names[index] for index in indices))


def _score_one(project: Project, plan: StudyPlan, run: Run, images: GridImages) -> None:
    record = RunFiles.of(project, run).finished_record()
    assert record is not None
    scores = score_run(project, with_data(project, run), images, plan.corruptions, plan.execution)
    scores.made_from = trial_inputs(run, record)
    path = project.with_visibility(run.private).robustness(run.id)
    if RobustnessScores.fresh(path, trial_inputs(run, record)):  # of another trial, which stays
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
    by_source: dict[str, list[tuple[Run, GridImages]]] = defaultdict(list)
    for run in runs:
        try:
            images = _test_images(project, run, plan.corruptions.images)
            by_source[images.grid.source].append((run, images))
        except UserError as error:
            status.note(run.id, error)
    for source, pending in by_source.items():
        wanted = list({(images.grid.key, images.images): images for _, images in pending}.values())
        encoding = _encoding(project, plan, source, wanted)
        errors: list[UserError | None] = [
            *filter(None, offload(project, _for_corrupting(plan.execution), encoding))
        ]
        if errors:
            errors = errors[:1] * len(pending)
        else:
            works = [partial(_score_one, project, plan, run, images) for run, images in pending]
            memory = max(run.memory for run, _ in pending)
            errors = list(offload(project, plan.execution, works, memory))
        for (run, _), problem in zip(pending, errors, strict=True):
            if problem:
                status.note(run.id, problem)
