"""Making the page of examples without `dvc repro`: it needs the images, but no features."""

from pathlib import Path

from pipeline.errors import UserError
from pipeline.planning.plan import plan_runs
from pipeline.planning.studies import plan_data
from pipeline.report.examples import PAGE, write_examples
from pipeline.results.study import by_visibility, load_studies
from pipeline.store.fingerprints import code_digest
from pipeline.workflow.sources import all_obtained, obtain
from pipeline.workflow.tables import make_tables


def make_examples(root: Path, profile: str | None) -> list[Path]:
    """The pages that were made: the public one, and perhaps a private one."""
    planned = plan_runs(root, profile)
    project = planned.project
    recorded = [
        x.run for study in load_studies(project, planned.studies) for x in study.stored if x.scored
    ]
    data = plan_data(planned.params, recorded, planned.inputs).model_copy(update={"models": {}})
    if not all_obtained(project, data) and obtain(project, data):
        planned = plan_runs(root, profile)
        keys = {table.key for table in data.tables}
        tables = {x.table.key: x.table for run in planned.all_runs for x in run.data}
        data.tables = [table for key, table in tables.items() if key in keys]
    for changed_priors in (False, True):
        make_tables(project, data, changed_priors)
    shown = by_visibility(project, load_studies(project, planned.studies))
    pages = [
        report.reports / PAGE
        for report, studies in shown.items()
        if write_examples(report, studies, code_digest())
    ]
    if not pages:
        raise UserError(f"The {project.profile} profile has no recorded run whose images are here.")
    return pages
