"""Carrying what was measured on a run, a study or a table over to today's names and inputs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pipeline.config.params import Params
from pipeline.config.plan_files import AddedMetric, Run
from pipeline.config.refs import TableRef
from pipeline.config.review import TEXT_METRICS
from pipeline.datasets.table import PATIENT
from pipeline.errors import UserError
from pipeline.evaluation.audit import Audit
from pipeline.measurement.added_scores import AddedScores
from pipeline.measurement.details import Details
from pipeline.measurement.evidence import Evidence, code_of, score_key
from pipeline.measurement.made_from import audited_from, measured_from
from pipeline.measurement.robustness.scores import RobustnessScores, trial_inputs
from pipeline.measurement.timings import Timing, timed_from
from pipeline.migrations import first_names
from pipeline.migrations.carrying import carry
from pipeline.migrations.formats import CODE, FINISHED, is_unplaced
from pipeline.migrations.placing import Placer, at_first_revisions
from pipeline.migrations.recognising import is_first_releases
from pipeline.planning.fingerprint import source_hashes
from pipeline.planning.metrics import added_metric
from pipeline.planning.planned import timed_runs
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.digests import digest
from pipeline.store.documents import Made
from pipeline.store.ownership import is_ours

Kind = TypeVar("Kind", bound=Made)

_OF_A_RUN: dict[str, type[Made]] = {
    "details": Details,
    "evidence": Evidence,
    "added": AddedScores,
    "robustness": RobustnessScores,
}


def _unplaced(
    project: Project, folder: str, name: str, kind: type[Kind]
) -> Iterator[tuple[Path, Kind]]:
    """`name` may be a pattern."""
    for reports in dict.fromkeys([project.reports, project.side(True).reports]):
        for path in sorted((reports / folder).glob(f"{name}.json")):
            if is_first_releases(path) or is_ours(path):
                document = kind.read(path)
                if is_unplaced(document.made_from):
                    yield path, document


def _users_metrics(params: Params, code: str) -> dict[str, AddedMetric]:
    """By name, if all are as they were. Those for sentences have been revised since."""
    *names, expected = code.split()
    functions = TEXT_METRICS | params.metrics
    for study in params.studies.values():
        functions |= study.metrics
    if not set(names) <= set(functions):
        return {}
    sentences = first_names.code_name(["free_text"])
    users = [name for name in names if functions[name] not in TEXT_METRICS.values()]
    try:
        sources = [
            (functions[x], source_hashes(functions[x], "metric") if x in users else sentences)
            for x in names
        ]
    except UserError:
        return {}
    return {x: added_metric(functions[x]) for x in users} if digest(sources) == expected else {}


def _name_by_function(params: Params, document: Made) -> None:
    """Added metrics were known by name. One whose code has changed is scored again."""
    if isinstance(document, AddedScores):
        by_name, document.metrics = document.metrics, {}
        for name, scores in by_name.items():
            if metric := _users_metrics(params, scores.made_from[CODE]).get(name):
                scores.made_from = code_of(metric)
                document.metrics[metric.function] = scores
    if isinstance(document, Evidence):
        for key in [key for key, score in document.scores.items() if score.made_from]:
            score, (dataset, rule, name) = document.scores.pop(key), key.split("/")
            if metric := _users_metrics(params, score.made_from[CODE]).get(name):
                score.made_from = code_of(metric)
                document.scores[score_key(dataset, rule, metric)] = score


def _has_patients(table: TableRef) -> bool:
    """Intervals and audits now go by them."""
    return table.own is not None and PATIENT in table.own.columns


def _place(params: Params, document: Made, run: Run, record: Record) -> None:
    """It stays stale if it describes another record, or if it would be measured otherwise now."""
    if document.made_from[FINISHED] != record.finished:
        return
    by_image = isinstance(document, Evidence | RobustnessScores)
    if by_image and any(_has_patients(data.table) for data in run.data):
        return
    inputs = measured_from(run, record)
    if isinstance(document, RobustnessScores):
        if document.made_from[CODE] != first_names.code_name(["robustness"]):
            return
        inputs = trial_inputs(run, record, document.corruptions)
    document.made_from = at_first_revisions(inputs)
    _name_by_function(params, document)


def carry_measurements(
    placer: Placer, old: Record, side: Project, placed: tuple[Run, Record] | None = None
) -> None:
    """They follow their record to `side`, and to its new name if it has one."""
    name = placed[0].id if placed else old.id
    for folder, kind in _OF_A_RUN.items():
        for path, document in _unplaced(placer.project, folder, old.id, kind):
            if placed:
                _place(placer.params, document, *placed)
            carry(document, path, side.reports / folder / f"{name}.json")


def carry_timings(placer: Placer, renamed: dict[str, str]) -> None:
    for path, timing in _unplaced(placer.project, "timings", "*", Timing):
        study, _, dataset = path.stem.partition(".")
        plans = [plan for plan in placer.studies if plan.name == study]
        runs = [x for plan in plans for x in timed_runs(plan) if x.dataset == dataset]
        same_runs = {renamed.get(x) for x in timing.milliseconds} == {run.id for run in runs}
        if runs and same_runs and timing.steps and timing.full_size == plans[0].timed_at_full_size:
            timing.made_from = at_first_revisions(timed_from(runs))
            timing.milliseconds = {renamed[x]: ms for x, ms in timing.milliseconds.items()}
            timing.steps = {renamed[x]: steps for x, steps in timing.steps.items()}
        carry(timing, path, placer.project.side(placer.is_private(dataset)).timing(study, dataset))


def carry_audits(placer: Placer) -> None:
    audits = list(_unplaced(placer.project, "audits", "*", Audit))
    planned_tables = (run.data[0].table for plan in placer.studies for run in plan.runs)
    tables = {first_names.table_key(x, placer.refs): x for x in planned_tables} if audits else {}
    for path, audit in audits:
        key, table = path.stem, tables.get(path.stem)
        side = placer.project.side(placer.is_private(key.rpartition("-")[0]))
        if table and not _has_patients(table):
            key, audit.made_from = table.key, at_first_revisions(audited_from(table))
        carry(audit, path, side.audit(key))
