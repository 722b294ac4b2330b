"""Measuring one run, one study's step times or one table. What is fresh is left as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.params import Execution
from pipeline.config.plan_files import AddedMetric, Run, SourceStatus, Status, StudyPlan
from pipeline.config.refs import TableRef
from pipeline.console import say
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import PIXELS, part
from pipeline.errors import Unavailable, UserError
from pipeline.runs.capacity import too_large
from pipeline.runs.files import RunFiles, scored_table, with_data
from pipeline.runs.measurements import (
    CONFUSIONS,
    AddedScores,
    Counts,
    Details,
    Evidence,
    MetricScores,
    StoredScore,
    added_metric,
    audited_from,
    measured_from,
    metric_inputs,
    runs_to_time,
    score_key,
    timed_from,
    under_rule,
)
from pipeline.runs.privacy import has_private_runs, public_view
from pipeline.runs.record import Record
from pipeline.scoring.audit import Audit, audit
from pipeline.scoring.free_text import as_read
from pipeline.scoring.intervals import accuracy_by, clustered_score, group_count
from pipeline.scoring.scores import added_score
from pipeline.store.digests import digest, require_planned
from pipeline.store.project import Project
from pipeline.user_code import add_folder
from pipeline.workflow.executors import local_gpus, offload_one

RARITY = {"1 to 5": (1, 5), "6 to 20": (6, 20), "over 20": (21, np.inf)}


def _counts(rows: pd.DataFrame) -> Counts:
    return {
        str(kind): group["answer"].value_counts().to_dict()
        for kind, group in rows.groupby("question_type")
    }


def _dlr(train: pd.DataFrame) -> list[tuple[float, int]]:
    import torch

    from pipeline.methods.cedo.dlr import dlr_weights

    counts = pd.crosstab(train["question_type"], train["answer"]).to_numpy()
    weights = dlr_weights(torch.tensor(counts, dtype=torch.float64)).numpy().round(6)
    rows = pd.Series(counts.flatten()).groupby(weights.flatten()).sum()
    return list(rows[rows > 0].items())


def count_details(record: Record, table: pd.DataFrame) -> Details:
    """`by_rarity` leaves out yes and no, which would fill a whole group by themselves."""
    train, test = part(table, "train"), part(table, "test")
    result = record.held_out_result(record.dataset)
    seen = test["answer"].map(train["answer"].value_counts())
    counted = seen.where(~test["answer"].isin(["yes", "no"]))
    groups = {name: counted.between(*limits).to_numpy() for name, limits in RARITY.items()}
    marked = test.assign(said=result.predicted().answers, right=result.is_correct())
    types = marked.groupby("question_type")["right"].agg(["sum", "size"])
    mistakes = marked[~marked["right"]].groupby(["answer", "said"]).size().nlargest(CONFUSIONS)
    return Details(
        labels={"train": _counts(train), "test": _counts(test)},
        predicted=_counts(test.assign(answer=marked["said"])),
        by_rarity={
            name: (int(result.is_correct()[rows].sum()), int(rows.sum()))
            for name, rows in groups.items()
        },
        dlr=_dlr(train) if record.settings["dlr"]["enabled"] else [],
        by_type={kind: (right, total) for kind, right, total in types.itertuples()},
        confusions=[(truth, said, count) for (truth, said), count in mistakes.items()],
    )


def _test_rows(project: Project, run: Run, dataset: str) -> pd.DataFrame:
    return part(scored_table(project, run, dataset), "test")


def _require_planned_metric(metric: str | AddedMetric) -> None:
    if isinstance(metric, AddedMetric):
        name = metric.function
        require_planned({name: metric.code}, {name: added_metric(name).code})


def add_scores(project: Project, plan: StudyPlan, run: Run, record: Record) -> None:
    """Score the stored predictions, so that a new metric retrains nothing."""
    added = AddedScores.of(project, run, record)
    missing = [metric for metric in plan.metrics.values() if added.scores(metric) is None]
    if not missing:
        return
    datasets = RunFiles.of(project, run).fresh_datasets(record)
    tests = {name: _test_rows(project, run, name) for name in datasets}
    for metric in missing:
        _require_planned_metric(metric)
        scores: dict[int, dict[str, float]] = {epoch: {} for epoch in record.results}
        for epoch, results in record.results.items():
            for name, test in tests.items():
                value = added_score(metric.function, test, results[name].predicted())
                if value is not None:
                    scores[epoch][name] = value
        added.metrics[metric.function] = MetricScores(
            made_from=metric_inputs(metric), scores=scores
        )
        added.write(project.with_visibility(run.private).added_scores(run.id))


def _compared(plan: StudyPlan, run: Run, record: Record) -> list[tuple[str, str | AddedMetric]]:
    """Each rule and metric by which a table or a claim sets the run against another."""
    names = sorted({x.metric for x in plan.claims_on(run) if not x.corrupted} - {"step_ms"})
    pairs = [under_rule(record, name, oracle=False) for name in ("accuracy", "iou")]
    pairs += [under_rule(record, name, oracle) for name in names for oracle in (False, True)]
    return [
        (rule, plan.metrics.get(x, x))
        for rule, x in dict.fromkeys(pairs)
        if rule in record.selected
    ]


def add_evidence(project: Project, plan: StudyPlan, run: Run, record: Record) -> None:
    """Split the compared metrics by image, and the accuracy by the study's `by` columns too."""
    evidence = Evidence.of(project, run, record)
    for dataset in RunFiles.of(project, run).fresh_datasets(record):
        built_in = record.held_out_result(dataset).metrics
        wanted = [
            (rule, metric)
            for rule, metric in _compared(plan, run, record)
            if not evidence.stored(dataset, rule, metric)
            and (isinstance(metric, AddedMetric) or metric in built_in)
        ]
        columns = [name for name in plan.by if name not in evidence.by.get(dataset, {})]
        if not (wanted or columns):
            continue
        test = _test_rows(project, run, dataset)
        for rule, metric in wanted:
            _require_planned_metric(metric)
            predicted = record.results[record.selected[rule]][dataset].predicted()
            function = metric if isinstance(metric, str) else partial(added_score, metric.function)
            if score := clustered_score(test, predicted, function):
                stored = evidence.scores[score_key(dataset, rule, metric)] = StoredScore.of(score)
                stored.made_from = metric_inputs(metric)
        for column in columns:
            said = record.held_out_result(dataset).predicted()
            groups = accuracy_by(test, as_read(test, said) if run.kind == "model" else said, column)
            scores = {value: StoredScore.of(*found) for value, found in groups.items()}
            evidence.by.setdefault(dataset, {})[column] = scores
        if patients := group_count(test):
            evidence.patients[dataset] = patients
        evidence.write(project.with_visibility(run.private).evidence(run.id))


def _add_maps(project: Project, run: Run, execution: Execution, path: Path) -> None:
    from pipeline.runs.weights import trained_model
    from pipeline.training.machine import use_device
    from pipeline.workflow.inspecting import sample_maps

    details, device = Details.read(path), use_device(execution, execution.threads)
    details.maps = sample_maps(run, *trained_model(project, run, device))
    details.write(path)


def add_details(
    project: Project, plan: StudyPlan, run: Run, record: Record, with_maps: bool
) -> None:
    path, details = (
        project.with_visibility(run.private).details(run.id),
        Details.of(project, run, record),
    )
    if details is None:
        details = count_details(record, scored_table(project, run, run.dataset))
        details.made_from = measured_from(run, record)
        details.write(path)
    if with_maps and run.row in plan.figures.mapped and not details.maps:
        work = partial(_add_maps, project, with_data(project, run), plan.execution, path)
        offload_one(project, plan.execution, work, run.memory)


def _add_flops(project: Project, run: Run, record: Record) -> None:
    from pipeline.workflow.inspecting import count_flops

    add_folder(project.root)
    evidence = Evidence.of(project, run, record)
    evidence.flops = count_flops(project, with_data(project, run))
    evidence.write(project.with_visibility(run.private).evidence(run.id))


def add_flops(project: Project, plan: StudyPlan, run: Run, record: Record) -> None:
    if run.settings.trained and Evidence.of(project, run, record).flops is None:
        with_data(project, run)
        offload_one(project, plan.execution, partial(_add_flops, project, run, record), run.memory)


def _write_times(project: Project, plan: StudyPlan, runs: list[Run], path: Path) -> None:
    from pipeline.workflow.inspecting import time_runs

    timing = time_runs(project, [with_data(project, run) for run in runs], plan.execution)
    timing.made_from, timing.full_size = timed_from(runs), plan.timed_at_full_size
    timing.write(path)


def time_rows(project: Project, plan: StudyPlan, dataset: str) -> None:
    if not (runs := runs_to_time(project, plan, dataset)):
        return
    for run in runs:
        with_data(project, run)
    memory = sum(run.memory for run in runs)
    if plan.execution.executor == "local" and (
        cause := too_large(runs, local_gpus(plan.execution))
    ):
        raise Unavailable(cause)
    say(f"{plan.name}: timing {len(runs)} rows on {dataset}")
    path = project.with_visibility(runs[0].private).timing(plan.name, dataset)
    if path.exists():  # it may hold other rows' times, from another machine
        path = path.with_suffix(f".{digest([run.id for run in runs])}.json")
    offload_one(project, plan.execution, partial(_write_times, project, plan, runs, path), memory)


def audit_table(project: Project, ref: TableRef) -> None:
    """Images are compared by their pixels wherever those can be had."""
    dataset, path = dataset_of(ref), project.with_visibility(ref.private).audit(ref.key)
    folder = SourceStatus.so_far(project.sources).whole.get(dataset.sources[0])
    has_images = bool(folder and dataset.pictures)
    stored = Audit.fresh(path, audited_from(ref))
    if (stored and (stored.images_compared_by == "pixels" or not has_images)) or not ref.is_made(
        project
    ):
        return
    table = read_table(project, ref)
    if has_images and PIXELS not in table:
        from pipeline.datasets.images import pixel_digests

        table[PIXELS] = pixel_digests(Path(str(folder)), table["image"])
    found = audit(table)
    found.made_from = audited_from(ref)
    found.write(path)


@contextmanager
def _noting(status: Status, key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        status.note(key, error)


def _measure(project: Project, plan: StudyPlan, chosen: set[str], status: Status) -> None:
    """Any record gets what its table allows. Only the `chosen` runs load weights or are timed."""
    drawn = plan.figure_runs(plan.figures.mapped + plan.figures.counted)
    costed = plan.first_runs(plan.rows) if "cost" in plan.columns else []
    for run in plan.runs:
        if record := RunFiles.of(project, run).finished_record():
            with _noting(status, run.id):
                add_scores(project, plan, run, record)
            with _noting(status, run.id):
                add_evidence(project, plan, run, record)
                if run in drawn:
                    add_details(project, plan, run, record, with_maps=run.id in chosen)
                if run in costed and run.id in chosen:
                    add_flops(project, plan, run, record)
    for dataset in dict.fromkeys(run.dataset for run in plan.timed_runs if run.id in chosen):
        with _noting(status, f"{plan.name}/{dataset}"):
            time_rows(project, plan, dataset)


def measure_studies(project: Project, plans: list[StudyPlan], chosen: set[str]) -> Status:
    """The status's problems are keyed by run or, for a timing, by study and dataset."""
    status = Status()
    for plan in plans:
        _measure(project, plan, chosen, status)
        if has_private_runs(plan):
            _measure(project, public_view(plan), set(), status)
    tables = {run.data[0].table.key: run.data[0].table for plan in plans for run in plan.runs}
    for table in tables.values():
        audit_table(project, table)
    return status
