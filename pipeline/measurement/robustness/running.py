"""The robustness trial for several runs: their corrupted images first, and then their scores."""

from collections import defaultdict
from functools import partial

import numpy as np

from pipeline.config.plan_files import Run, SourceStatus, Status, StudyPlan
from pipeline.console import say
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.measurement.robustness.corrupted_images import (
    GridImages,
    encode_corrupted,
    missing_corruptions,
)
from pipeline.measurement.robustness.scores import trial_inputs
from pipeline.project import Project
from pipeline.runs.inputs import scored_table, with_data
from pipeline.runs.offload import Work, offload
from pipeline.runs.store import RunFiles


def _test_images(project: Project, run: Run, most: int | None) -> GridImages:
    """`most` of them, evenly spaced."""
    grid = with_data(project, run).data[0].grid
    assert grid is not None
    SourceStatus.so_far(project.sources).folder(grid.source)
    names = sorted(set(part(scored_table(project, run, run.dataset), "test")["image"]))
    count = min(most or len(names), len(names))
    places = (2 * np.arange(count) + 1) * len(names) // (2 * count)
    return GridImages(grid, tuple(names[place] for place in places))


def _score_one(project: Project, plan: StudyPlan, run: Run, images: GridImages) -> None:
    from pipeline.measurement.robustness.trial import score_run

    record = RunFiles.of(project, run).finished_record()
    assert record is not None
    scores = score_run(project, with_data(project, run), images, plan.corruptions, plan.execution)
    scores.made_from = trial_inputs(run, record, plan.corruptions)
    scores.write(project.side(run.private).robustness(run.id))
    clean, corrupted = scores.at_severity(0, "accuracy"), scores.corrupted["accuracy"].mean
    say(f"{run.label}: accuracy {clean:.1f} clean, {corrupted:.1f} corrupted")


def _encoding(
    project: Project, plan: StudyPlan, source: str, wanted: list[GridImages]
) -> list[Work]:
    """On a cluster each corruption is a job with one worker. Here, one call has all the workers."""
    folder, execution = SourceStatus.read(project.sources).folder(source), plan.execution
    encode = partial(encode_corrupted, wanted, folder, plan.corruptions, project.corrupted)
    if execution.executor != "slurm":
        return [partial(encode, execution)]
    alone = execution.model_copy(update={"workers": 1})
    lacking = {name for _, name in missing_corruptions(wanted, plan.corruptions, project.corrupted)}
    return [partial(encode, alone, only=name) for name in sorted(lacking)]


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
        errors: list[UserError | None] = [*filter(None, offload(project, plan.execution, encoding))]
        if errors:
            errors = errors[:1] * len(pending)
        else:
            works = [partial(_score_one, project, plan, run, images) for run, images in pending]
            errors = list(
                offload(project, plan.execution, works, max(x.memory for x, _ in pending))
            )
        for (run, _), problem in zip(pending, errors, strict=True):
            if problem:
                status.note(run.id, problem)
