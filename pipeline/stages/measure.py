"""measure: what the report needs from the data and the weights, beyond the runs' records."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.config.plan_files import Status, StudyPlan, chosen_plans, whole_plans
from pipeline.errors import UserError
from pipeline.measurement.measuring import (
    add_details,
    add_evidence,
    add_scores,
    audit_table,
    time_rows,
)
from pipeline.measurement.needs import measurement_digests
from pipeline.project import Project
from pipeline.runs.privacy import has_private_runs, public_view
from pipeline.runs.store import RunFiles


@contextmanager
def _noting(status: Status, key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        status.note(key, error)


def _measure(project: Project, plan: StudyPlan, chosen: set[str], status: Status) -> None:
    """Any record gets what its table allows. Only the `chosen` runs load weights or are timed."""
    drawn = plan.figure_runs(plan.figures.mapped + plan.figures.counted)
    for run in plan.runs:
        if record := RunFiles.of(project, run).finished_record():
            with _noting(status, run.id):
                add_scores(project, plan, run, record)
            with _noting(status, run.id):
                add_evidence(project, plan, run, record)
                if run in drawn:
                    add_details(project, plan, run, record, with_maps=run.id in chosen)
    for dataset in dict.fromkeys(run.dataset for run in plan.timed_runs if run.id in chosen):
        with _noting(status, f"{plan.name}/{dataset}"):
            time_rows(project, plan, dataset)


def run(project: Project) -> None:
    """Problems are keyed by run, or by study and dataset for a timing."""
    status, plans = Status(), whole_plans(project)
    chosen = {planned.id for plan in chosen_plans(project) for planned in plan.runs}
    for plan in plans:
        _measure(project, plan, chosen, status)
        if has_private_runs(plan):
            _measure(project, public_view(plan), set(), status)
    for table in {
        x.data[0].table.key: x.data[0].table for plan in plans for x in plan.runs
    }.values():
        audit_table(project, table)
    status.ready = measurement_digests(project, "measure")
    status.write(project.status("measure"))
