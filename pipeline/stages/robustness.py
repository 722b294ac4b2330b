"""robustness: the chosen runs on corrupted, shuffled and blank test images."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pipeline.config.plan_files import DataPlan, Run, SourceStatus, Status, StudyPlan
from pipeline.console import say
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.files import digest, sha256
from pipeline.measurement.robustness.corrupted_images import GridImages, encode_corrupted
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.project import Project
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


def _score(
    project: Project, plan: StudyPlan, source: str, runs: list[Pending], status: Status
) -> None:
    from pipeline.measurement.robustness.trial import score_run

    folder = Path(SourceStatus.read(project.sources).folders[source])
    wanted = {(x.grid.key, x.images): x for _, _, x in runs}.values()
    try:
        encode_corrupted(wanted, folder, plan.sweep, project.corrupted, plan.execution)
    except UserError as error:
        status.problems |= {planned.id: str(error) for planned, _, _ in runs}
        return
    for planned, record, images in runs:
        try:
            scores = score_run(project, planned, record, images, plan.sweep, plan.execution)
        except UserError as error:
            status.problems[planned.id] = str(error)
            continue
        scores.code = plan.sweep_code
        scores.write(project.swept(planned.id))
        clean, corrupted = scores.at_severity(0, "accuracy"), scores.corrupted["accuracy"].mean
        say(f"{planned.label}: accuracy {clean:.1f} clean, {corrupted:.1f} corrupted")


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
