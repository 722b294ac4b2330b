"""The metrics that a study has beside the built-in ones."""

from pipeline.config.params import Params
from pipeline.config.plan_files import AddedMetric, Run
from pipeline.config.review import TEXT_METRICS
from pipeline.config.studies import Study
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
