"""robustness: the chosen runs on corrupted, shuffled and blank test images."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.config.plan_files import DataPlan, Run, SourceStatus, Status, StudyPlan
from pipeline.console import say
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.files import digest, sha256
from pipeline.measurement.robustness.corrupted_images import (
    GridImages,
    encode_corrupted,
    missing_corruptions,
)
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.project import Project
from pipeline.runs.offload import Work, offload
from pipeline.runs.record import Record
from pipeline.runs.study import chosen_plans, finished_record, with_data

Pending = tuple[Run, Record, GridImages]


def _wanted(project: Project, run: Run, most: int | None) -> GridImages:
    ref, sources = run.data[0], SourceStatus.read(project.sources)
    assert ref.grid is not None
    if ref.grid.source not in sources.ready:
        raise UserError(f"its images are unavailable: {sources.problems[ref.grid.source]}")
    names = sorted(set(part(read_table(project.prepared, ref.table), "test")["image"]))
    count = min(most or len(names), len(names))
    chosen = tuple(names[place] for place in (2 * np.arange(count) + 1) * len(names) // (2 * count))
    made = Status.read(project.features_status).ready[ref.grid.key]
    return GridImages(
        ref.grid, chosen, digest([made, DataPlan.read(project.data_plan).code["corruptions"]])
    )


def _score_one(
    project: Project, plan: StudyPlan, run: Run, record: Record, images: GridImages
) -> None:
    from pipeline.measurement.robustness.trial import score_run

    scores = score_run(project, run, record, images, plan.sweep, plan.execution)
    scores.code = plan.sweep_code
    scores.write(project.swept(run.id))
    clean, corrupted = scores.at_severity(0, "accuracy"), scores.corrupted["accuracy"].mean
    say(f"{run.label}: accuracy {clean:.1f} clean, {corrupted:.1f} corrupted")


def _encoding(
    project: Project, plan: StudyPlan, source: str, wanted: list[GridImages]
) -> list[Work]:
    """On a cluster each corruption is a job with one worker. Here, one call has all the workers."""
    folder, execution = Path(SourceStatus.read(project.sources).folders[source]), plan.execution
    encode = partial(encode_corrupted, wanted, folder, plan.sweep, project.corrupted)
    if execution.executor != "slurm":
        return [partial(encode, execution)]
    alone = execution.model_copy(update={"workers": 1})
    lacking = {name for _, name in missing_corruptions(wanted, plan.sweep, project.corrupted)}
    return [partial(encode, alone, only=name) for name in sorted(lacking)]


def _score(
    project: Project, plan: StudyPlan, source: str, runs: list[Pending], status: Status
) -> None:
    wanted = [*{(x.grid.key, x.images): x for _, _, x in runs}.values()]
    encoding = _encoding(project, plan, source, wanted)
    if problem := next(filter(None, offload(project, plan.execution, encoding)), None):
        status.problems |= {planned.id: problem for planned, _, _ in runs}
        return
    works = [partial(_score_one, project, plan, *pending) for pending in runs]
    problems = offload(project, plan.execution, works, max(x.memory for x, _, _ in runs))
    status.problems |= {x.id: why for (x, _, _), why in zip(runs, problems, strict=True) if why}


def run(project: Project) -> None:
    """Problems are keyed by run. Every study's plan has the same corruptions and execution."""
    plans = chosen_plans(project)
    runs = {x.id: x for plan in plans for x in plan.runs if x.id in plan.swept}
    status, by_source = Status(), defaultdict(list)
    for planned in runs.values():
        record = finished_record(project, planned)
        try:
            if record and not RobustnessScores.settled(project, record, plans[0]):
                ready = with_data(project, planned)
                wanted = _wanted(project, ready, plans[0].sweep.images)
                by_source[wanted.grid.source].append((ready, record, wanted))
        except UserError as error:
            status.problems[planned.id] = str(error)
    for source, pending in by_source.items():
        _score(project, plans[0], source, pending, status)
    for name in runs:  # their hashes tell DVC when the report is out of date
        if project.swept(name).exists():
            status.ready[name] = sha256(project.swept(name))[:12]
    status.write(project.robustness_status)
