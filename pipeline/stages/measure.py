"""measure: what the report needs from the data and the weights, beyond the runs' records."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run, Status, StudyPlan, TableRef
from pipeline.config.registry import TEXT_METRICS
from pipeline.console import say
from pipeline.datasets.prepared import read_table
from pipeline.errors import UserError
from pipeline.evaluation.added import added_scores
from pipeline.evaluation.audit import Audit, audit
from pipeline.files import digest, sha256
from pipeline.measurement.added_scores import AddedScores, with_added
from pipeline.measurement.counts import count_details
from pipeline.measurement.details import Details
from pipeline.measurement.evidence import Evidence, stored_score, wanted_scores
from pipeline.measurement.timings import Timing
from pipeline.planning.fingerprint import source_hashes
from pipeline.planning.merge import at_full_size
from pipeline.planning.revision_hash import revision_hash
from pipeline.planning.sizes import memory_bytes
from pipeline.project import Project
from pipeline.runs.capacity import too_large
from pipeline.runs.offload import offload_one
from pipeline.runs.record import Record
from pipeline.runs.study import chosen_plans, finished_record, scored_rows, whole_plans, with_data


def _detail(project: Project, plan: StudyPlan, run: Run, record: Record) -> None:
    path = project.details(run.id)
    details = Details.find(path)
    if details is None or details.finished != record.finished or not details.by_type:
        maps = details.maps if details and details.finished == record.finished else []
        table = read_table(project.prepared, with_data(project, run).data[0].table)
        details = count_details(record, table).model_copy(update={"maps": maps})
        details.write(path)
    if run.row in plan.figures.mapped and not details.maps:
        work = partial(_add_maps, project, with_data(project, run), plan.execution)
        offload_one(project, plan.execution, work, run.memory)


def _add_maps(project: Project, run: Run, execution: Execution) -> None:
    from pipeline.measurement.maps import sample_maps
    from pipeline.runs.weights import trained_model

    details = Details.read(path := project.details(run.id))
    details.maps = sample_maps(run, *trained_model(project, run, execution))
    details.write(path)


def _gather(project: Project, plan: StudyPlan, run: Run, record: Record, metrics: set[str]) -> None:
    """Split the claimed metrics by image."""
    evidence = Evidence.find(path := project.evidence(run.id))
    if evidence is None or evidence.finished != record.finished:
        evidence = Evidence(finished=record.finished)
    if metrics & {*plan.metrics} and evidence.added != (added := _metric_code(plan)):
        stale = tuple(f"/{name}" for name in {*plan.metrics, *evidence.added})
        evidence.scores = {key: x for key, x in evidence.scores.items() if not key.endswith(stale)}
        evidence.added = added
    for dataset in (name for name in run.scored if name in record.data):
        if keys := [
            x for x in wanted_scores(record, dataset, sorted(metrics)) if x not in evidence.scores
        ]:
            test = scored_rows(project, run, record, dataset)
            evidence.scores |= {key: stored_score(record, key, test, plan.metrics) for key in keys}
            evidence.write(path)


def _metric_code(plan: StudyPlan) -> list[str]:
    ours = {code: revision_hash(["free_text"]) for code in TEXT_METRICS.values()}
    sources = [(x, ours.get(x) or source_hashes(x, "metric")) for x in plan.metrics.values()]
    return [*plan.metrics, digest(sources)]


def _add_metrics(project: Project, plan: StudyPlan, run: Run, record: Record) -> Record:
    """Score the stored predictions, so that a new metric retrains nothing."""
    made_of = [record.finished, *_metric_code(plan)]
    found = AddedScores.find(path := project.added_scores(run.id))
    if found is None or found.made_of != made_of:
        tests = {x: scored_rows(project, run, record, x) for x in run.scored if x in record.data}
        scores = {
            epoch: {x: added_scores(tests[x], results[x].predicted(), plan.metrics) for x in tests}
            for epoch, results in record.results.items()
        }
        AddedScores(made_of=made_of, scores=scores).write(path)
    return with_added(record, path, plan.metrics)


def _time(project: Project, plan: StudyPlan, dataset: str) -> None:
    runs = [x for x in plan.figure_runs(plan.rows) if x.dataset == dataset and x.settings.trained]
    finished = {x.id: record.finished for x in runs if (record := finished_record(project, x))}
    path = project.timing(plan.name, dataset)
    timing, wanted = Timing.find(path), (finished, plan.timed_at_full_size)
    if finished and not (timing and timing.steps and (timing.runs, timing.full_size) == wanted):
        ready = [with_data(project, run) for run in runs if run.id in finished]
        for run in ready if plan.timed_at_full_size else ():
            run.settings = at_full_size(run.settings, plan.scaled.get(run.id, {}))
        memory = sum(memory_bytes(run.settings) for run in ready)
        if plan.execution.executor == "local" and (cause := too_large(memory)):
            raise UserError(cause)
        say(f"{plan.name}: timing {len(ready)} rows on {dataset}")
        offload_one(
            project,
            plan.execution,
            partial(_write_times, project, ready, finished, plan, path),
            memory,
        )


def _write_times(
    project: Project, runs: list[Run], finished: dict[str, str], plan: StudyPlan, path: Path
) -> None:
    from pipeline.measurement.side_by_side import time_runs

    timing = time_runs(project, runs, finished, plan.execution)
    timing.full_size = plan.timed_at_full_size
    timing.write(path)


def _audit(project: Project, tables: list[TableRef]) -> None:
    ready = Status.so_far(project.prepared_status).ready
    for ref in (ref for ref in tables if ref.key in ready):
        found = Audit.find(path := project.audit(ref.key))
        if found is None or found.hash != ready[ref.key]:
            table = read_table(project.prepared, ref)
            if (table["split"] == "train").any():
                audit(table).write(path)


@contextmanager
def _noting(status: Status, key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        status.problems[key] = str(error)


def _measure(project: Project, plan: StudyPlan, chosen: set[str], status: Status) -> None:
    """`plan` is whole, since a chosen run may also stand in a study that `only` leaves out."""
    runs = [planned for planned in plan.runs if planned.id in chosen]
    shown = plan.figure_runs(plan.figures.mapped + plan.figures.counted)
    for planned in runs:
        metrics = {claim.metric for claim in plan.claims_on(planned) if not claim.corrupted}
        if (planned in shown or metrics or plan.metrics) and (
            record := finished_record(project, planned)
        ):
            with _noting(status, planned.id):
                if plan.metrics:
                    record = _add_metrics(project, plan, planned, record)
            with _noting(status, planned.id):
                _gather(project, plan, planned, record, metrics)
                if planned in shown:
                    _detail(project, plan, planned, record)
    for dataset in dict.fromkeys(x.dataset for x in runs if plan.timed):
        with _noting(status, f"{plan.name}/{dataset}"):
            _time(project, plan, dataset)


def _with_all_metrics(plans: list[StudyPlan]) -> list[StudyPlan]:
    """A run has one file of added scores, so studies that have any get those of all."""
    metrics = {name: code for plan in plans for name, code in plan.metrics.items()}
    return [
        plan.model_copy(update={"metrics": metrics}) if plan.metrics else plan for plan in plans
    ]


def run(project: Project) -> None:
    """Problems are keyed by run, or by study and dataset for a timing."""
    status = Status()
    plans = chosen_plans(project)
    chosen = {planned.id for plan in plans for planned in plan.runs}
    for plan in _with_all_metrics(whole_plans(project)):
        _measure(project, plan, chosen, status)
    tables = {x.data[0].table.key: x.data[0].table for plan in plans for x in plan.runs}
    _audit(project, list(tables.values()))
    # Their hashes tell DVC when the report is out of date.
    for folder in ("details", "timings", "evidence", "audits", "added"):
        for path in sorted((project.reports / folder).glob("*.json")):
            status.ready[f"{folder}/{path.name}"] = sha256(path)[:12]
    status.write(project.measured)
