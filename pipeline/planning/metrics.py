"""The metrics that a study has beside the built-in ones."""

from pipeline.config.params import Params
from pipeline.config.plan_files import AddedMetric, Run, StudyPlan
from pipeline.config.review import TEXT_METRICS
from pipeline.config.studies import Study
from pipeline.errors import UserError
from pipeline.planning.data_refs import revisions_of
from pipeline.planning.fingerprint import source_hashes
from pipeline.store.digests import digest

_FOR_SENTENCES = ("accuracy_read", "word_recall_open", "word_f1_open", "bleu_1_open")


def added_metric(function: str) -> AddedMetric:
    if function in TEXT_METRICS.values():
        return AddedMetric(function=function, code=digest(revisions_of(["free_text"])))
    return AddedMetric(function=function, code=digest(source_hashes(function, "metric")))


def added_metrics(params: Params, study: Study, runs: list[Run]) -> dict[str, AddedMetric]:
    """Those for sentences that a claim names or a row from a file needs, then the user's."""
    wanted = {claim.metric for claim in study.claims.values()}
    if any(run.predictions for run in runs):
        wanted.update(_FOR_SENTENCES)
    functions = {name: function for name, function in TEXT_METRICS.items() if name in wanted}
    functions |= params.metrics | study.metrics
    return {name: added_metric(function) for name, function in functions.items()}


def require_one_function_a_name(params: Params, plans: list[StudyPlan]) -> None:
    """Studies share runs, and a run's scores are stored under their metrics' names."""
    functions = dict(params.metrics)
    for plan in plans:
        for name, metric in plan.metrics.items():
            if functions.setdefault(name, metric.function) != metric.function:
                raise UserError(
                    f"params.yaml: studies.{plan.name}.metrics: {functions[name]} and "
                    f"{metric.function} would both be called '{name}'; give one another name"
                )
