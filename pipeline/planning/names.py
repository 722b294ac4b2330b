"""Checking that every name in params.yaml refers to something."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.params import Params, study_of
from pipeline.config.review import TEXT_METRICS, ClaimMetric
from pipeline.datasets.catalogue import BUILT, DATASETS, catalogue
from pipeline.datasets.download.sources import SOURCES
from pipeline.errors import UserError, unknown
from pipeline.planning.merge import lineage


@contextmanager
def at(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"params.yaml: {key}: {error}") from None


def require(key: str, kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise UserError(f"params.yaml: {key}: {unknown(kind, name, valid)}")


def check_names(params: Params) -> None:
    for name in params.datasets:
        if name in DATASETS or name in SOURCES or name.endswith(BUILT):
            raise UserError(f"params.yaml: datasets.{name}: that name is taken; choose another")
    datasets = catalogue({name: PinnedDataset.unread(x) for name, x in params.datasets.items()})
    for name, entry in params.datasets.items():
        for key in ("test_for", "also_scored"):
            require(f"datasets.{name}.{key}", "dataset", getattr(entry, key), {*datasets} - {name})
    built_in = get_args(ClaimMetric)
    listings = {f"studies.{name}.metrics": x.metrics for name, x in params.studies.items()}
    for key, listed in ({"metrics": params.metrics} | listings).items():
        if taken := sorted(set(listed) & set(built_in)):
            raise UserError(f"params.yaml: {key}: '{taken[0]}' is built in; choose another name")
    require("profile", "profile", [params.profile], params.profiles)
    require("only", "study", map(study_of, params.only), params.studies)
    for name in params.methods:
        with at(f"methods.{name}.extends"):
            lineage(params, name)
    for name, profile in params.profiles.items():
        require(f"profiles.{name}.datasets", "dataset", profile.datasets, datasets)
        require(f"profiles.{name}.methods", "method", profile.methods, params.methods)
    for name, study in params.studies.items():
        require(f"studies.{name}.datasets", "dataset", study.datasets, datasets)
        require(f"studies.{name}.claim_datasets", "dataset", study.claim_datasets, datasets)
        metrics = [*built_in, *TEXT_METRICS, *params.metrics, *study.metrics]
        for text, claim in study.claims.items():
            require(f"studies.{name}.claims.{text}.datasets", "dataset", claim.datasets, datasets)
            require(f"studies.{name}.claims.{text}.metric", "metric", [claim.metric], metrics)
        key = f"studies.{name}.robustness.datasets"
        require(key, "dataset", study.robustness.datasets, study.all_datasets)
        for row_name, row in study.rows.items():
            key = f"studies.{name}.rows.{row_name}"
            require(f"{key}.profiles", "profile", row.profiles, params.profiles)
            require(f"{key}.datasets", "dataset", row.datasets, study.datasets)
            require(f"{key}.predictions", "dataset", row.predictions, study.all_datasets)
            require(f"{key}.per_dataset", "dataset", row.per_dataset, study.all_datasets)
        for dataset in study.all_datasets:
            if both := {*datasets[dataset].also_scored} & {*study.all_datasets}:
                raise UserError(
                    f"params.yaml: studies.{name}.datasets: {min(both)} is a test set for "
                    f"{dataset}, so train on it in another study"
                )
            if datasets[dataset].test_only:
                raise UserError(
                    f"params.yaml: studies.{name}.datasets: {dataset} is only a test set"
                )
