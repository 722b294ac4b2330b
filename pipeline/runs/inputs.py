"""Whether a run's tables and features are there, and reading its tables."""

from typing import TYPE_CHECKING

from pipeline.config.plan_files import Run, Status, with_members
from pipeline.config.refs import Ref, TableRef
from pipeline.errors import Unavailable, UserError
from pipeline.project import Project

if TYPE_CHECKING:
    import pandas as pd


def why_missing(project: Project, ref: Ref, dataset: str) -> UserError | None:
    if ref.is_made(project):
        return None
    status = Status.so_far(project.status(ref.stage))
    subject = f"{dataset} is" if isinstance(ref, TableRef) else f"the features for {dataset} are"
    if ref.key not in status.problems:
        return Unavailable(f"{subject} unavailable: it has not been prepared; run `dvc repro`")
    error = status.error(ref.key)
    return type(error)(f"{subject} unavailable: {error}")


def missing_data(project: Project, run: Run) -> dict[str, UserError]:
    """Why each of the run's datasets that is not ready is not. The earliest stage's cause wins."""
    errors: dict[str, UserError] = {}
    for each in with_members([run]):
        for data in each.data:
            for ref in data.refs:
                if error := why_missing(project, ref, data.table.dataset):
                    errors.setdefault(data.table.dataset, error)
    return errors


def with_data(project: Project, run: Run) -> Run:
    """The run with those of its further test sets that are ready. Its own dataset must be."""
    missing = missing_data(project, run)
    if run.dataset in missing:
        raise missing[run.dataset]
    return run.scored_on(name for name in run.scored if name not in missing)


def run_tables(project: Project, run: Run) -> dict[str, "pd.DataFrame"]:
    from pipeline.datasets.prepared import read_table

    return {data.table.dataset: read_table(project, data.table) for data in run.data}


def scored_table(project: Project, run: Run, dataset: str) -> "pd.DataFrame":
    """The whole table. A fresh record's predictions follow its test rows."""
    from pipeline.datasets.prepared import read_table

    ref = run.data[run.scored.index(dataset)].table
    if error := why_missing(project, ref, dataset):
        raise error
    return read_table(project, ref)
