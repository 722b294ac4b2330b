"""One table of samples for each dataset."""

from pipeline.config.plan_files import DataPlan, SourceStatus, Status
from pipeline.config.refs import TableRef
from pipeline.console import say
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.prepared import make_table, read_table, write_table
from pipeline.datasets.table import sizes
from pipeline.errors import UserError
from pipeline.store.project import Project


def _is_current(project: Project, ref: TableRef) -> bool:
    try:
        return ref.is_made(project) and len(read_table(project, ref)) > 0
    except UserError:
        return False


def _make(project: Project, ref: TableRef, sources: SourceStatus) -> None:
    folders = {name: str(sources.folder(name)) for name in dataset_of(ref).sources}
    table = make_table(ref, folders)
    write_table(project, ref, table)
    name = ref.dataset if ref.fold is None else f"{ref.dataset}, fold {ref.fold}"
    if not ref.for_search:
        say(f"{name}: " + ", ".join(f"{count:,} {split}" for split, count in sizes(table).items()))


def make_tables(project: Project, plan: DataPlan, changed_priors: bool) -> Status:
    """Make the missing tables: the CP splits if `changed_priors`, or else all the others."""
    sources = SourceStatus.so_far(project.sources)
    status = Status()
    (project.cp_splits if changed_priors else project.prepared).mkdir(parents=True, exist_ok=True)
    for ref in plan.tables:
        if ref.changed_priors != changed_priors:
            continue
        try:
            if not _is_current(project, ref):
                _make(project, ref, sources)
        except UserError as error:
            status.note(ref.key, error)
    return status
