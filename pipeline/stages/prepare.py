"""prepare: one table of samples for each dataset."""

from pipeline.config.plan_files import DataPlan, SourceStatus, Status
from pipeline.console import say
from pipeline.datasets.prepared import dataset_of, make_table, read_table, table_path, write_table
from pipeline.datasets.table import sizes, table_hash
from pipeline.errors import UserError
from pipeline.project import Project


def run(project: Project) -> None:
    plan, sources = DataPlan.read(project.data_plan), SourceStatus.read(project.sources)
    status = Status()
    for ref in plan.tables:
        problems = [sources.problems[x] for x in dataset_of(ref).sources if x in sources.problems]
        try:
            if not problems:
                write_table(project.prepared, ref, make_table(ref, sources.folders))
            elif not table_path(project.prepared, ref).exists():  # one made earlier still holds
                raise UserError(problems[0])
        except UserError as error:
            status.problems[ref.key] = str(error)
            continue
        table = read_table(project.prepared, ref)
        status.ready[ref.key] = table_hash(table)
        say(
            f"{ref.dataset}{'' if ref.fold is None else f', fold {ref.fold}'}: "
            + ", ".join(f"{count:,} {split}" for split, count in sizes(table).items())
        )
    status.write(project.prepared_status)
