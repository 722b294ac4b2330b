"""measure: the counts, maps and timings that the studies' figures and columns ask for."""

from pipeline.config.plan import ReportPlan, Run, Status, StudyPlan
from pipeline.console import say
from pipeline.datasets.prepared import read_table
from pipeline.errors import UserError
from pipeline.files import sha256
from pipeline.project import Project
from pipeline.training.counts import count_details
from pipeline.training.extras import Details, Timing
from pipeline.training.record import Record
from pipeline.training.store import RunFiles
from pipeline.training.study import missing_data, read_inputs


def _record(project: Project, run: Run) -> Record | None:
    record = Record.find(RunFiles.of(project, run).record)
    return record if record and record.state == "finished" else None


def _with_data(project: Project, run: Run) -> Run:
    """The run without its further test sets, which may be absent."""
    if reason := missing_data(run, read_inputs(project)).get(run.dataset):
        raise UserError(f"{run.dataset} is unavailable: {reason}")
    return run.model_copy(update={"data": run.data[:1]})


def _detail(project: Project, plan: StudyPlan, run: Run, record: Record) -> None:
    path = project.details(run.id)
    details = Details.find(path)
    if details is None or details.finished != record.finished:
        table = read_table(project.prepared, _with_data(project, run).data[0].table)
        details = count_details(record, table)
        details.write(path)
    if run.row in plan.figures.mapped and not details.maps:
        from pipeline.training.maps import sample_maps, trained_model

        model, data = trained_model(project, _with_data(project, run), plan.execution)
        details.maps = sample_maps(run, model, data)
        details.write(path)


def _time(project: Project, plan: StudyPlan, dataset: str) -> None:
    runs = [x for x in plan.first_runs(plan.rows) if x.dataset == dataset and not x.settings.prior]
    finished = {run.id: record.finished for run in runs if (record := _record(project, run))}
    path = project.timing(plan.name, dataset)
    timing = Timing.find(path)
    if finished and (timing is None or timing.runs != finished):
        from pipeline.bench.side_by_side import time_runs

        ready = [_with_data(project, run) for run in runs if run.id in finished]
        say(f"{plan.name}: timing {len(ready)} rows on {dataset}")
        time_runs(project, ready, finished, plan.execution).write(path)


def run(project: Project) -> None:
    """Problems are keyed by run, or by study and dataset for a timing."""
    status = Status()
    for name in ReportPlan.read(project.report_plan).studies:
        plan = StudyPlan.read(project.study_plan(name))
        for shown in plan.first_runs(plan.figures.mapped + plan.figures.counted):
            try:
                if record := _record(project, shown):
                    _detail(project, plan, shown, record)
            except UserError as error:
                status.problems[shown.id] = str(error)
        for dataset in dict.fromkeys(x.dataset for x in plan.runs if "timing" in plan.columns):
            try:
                _time(project, plan, dataset)
            except UserError as error:
                status.problems[f"{name}/{dataset}"] = str(error)
    for folder in ("details", "timings"):  # their hashes tell DVC when the report is out of date
        for path in sorted((project.reports / folder).glob("*.json")):
            status.ready[f"{folder}/{path.name}"] = sha256(path)[:12]
    status.write(project.measured)
