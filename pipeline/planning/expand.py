"""params.yaml to plans: every study becomes rows × datasets × seeds."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from pipeline.config.params import Params
from pipeline.config.plan import DataPlan, Run, StudyPlan
from pipeline.config.registry import NETWORKS
from pipeline.datasets.catalogue import DATASETS
from pipeline.errors import UserError, unknown
from pipeline.planning.fingerprint import code_hash, folder_hash
from pipeline.planning.identity import generator_hash, make_run
from pipeline.planning.merge import lineage, row_settings


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"params.yaml: {key}: {error}") from None


def _require(key: str, kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise UserError(f"params.yaml: {key}: {unknown(kind, name, valid)}")


def _check_names(params: Params) -> None:
    _require("profile", "profile", [params.profile], params.profiles)
    _require("only", "study", params.only, params.studies)
    rows = {row for study in params.studies.values() for row in study.rows}
    _require("keep_weights", "row", params.keep_weights, rows)
    for name in params.methods:
        with _at(f"methods.{name}.extends"):
            lineage(params, name)
    for name, profile in params.profiles.items():
        _require(f"profiles.{name}.datasets", "dataset", profile.datasets, DATASETS)
        _require(f"profiles.{name}.methods", "method", profile.methods, params.methods)
    for name, study in params.studies.items():
        _require(f"studies.{name}.datasets", "dataset", study.datasets, DATASETS)
        for dataset in study.datasets:
            if DATASETS[dataset].test_only:
                raise UserError(
                    f"params.yaml: studies.{name}.datasets: {dataset} is only a test set"
                )


def _runs(params: Params, name: str) -> Iterator[Run]:
    profile, study = params.profiles[params.profile], params.studies[name]
    for row_name, row in study.rows.items():
        with _at(f"studies.{name}.rows.{row_name}"):
            settings = row_settings(params, profile, study, row)
            for dataset in study.datasets:
                if NETWORKS[settings.network].boxes and not DATASETS[dataset].boxes:
                    raise UserError(f"'{settings.network}' learns boxes, and {dataset} has none")
        keep = row_name in params.keep_weights
        for dataset in (dataset for dataset in study.datasets if dataset in profile.datasets):
            for seed in [0] if settings.prior else profile.seeds:
                yield make_run(row_name, settings, dataset, seed, profile, keep)


def plan_studies(params: Params) -> list[StudyPlan]:
    """One plan for every study. Mistakes are refused in all of them, whatever `only` says."""
    _check_names(params)
    profile = params.profiles[params.profile]
    plans = []
    for name, study in params.studies.items():
        runs = list(_runs(params, name))
        plans.append(
            StudyPlan(
                name=name,
                title=study.title or name,
                runs=runs if name in (params.only or params.studies) else [],
                left_out=[dataset for dataset in study.datasets if dataset not in profile.datasets],
                reuse=params.reuse,
                execution=params.execution,
            )
        )
    if not any(plan.runs for plan in plans):
        raise UserError(
            f"params.yaml: the {params.profile} profile has no dataset of the chosen studies"
        )
    return plans


def plan_data(params: Params, studies: list[StudyPlan]) -> DataPlan:
    refs = [ref for study in studies for run in study.runs for ref in run.data]
    tables = {ref.table.key: ref.table for ref in refs}
    grids = {ref.grid.key: ref.grid for ref in refs if ref.grid}
    synthetic = params.profiles[params.profile].synthetic
    return DataPlan(
        synthetic=synthetic,
        download=params.download,
        device=params.execution.device,
        sources=sorted(
            {name for table in tables.values() for name in DATASETS[table.dataset].sources}
        ),
        tables=[tables[key] for key in sorted(tables)],
        grids=[grids[key] for key in sorted(grids)],
        code={
            "generator": generator_hash(synthetic) if synthetic else "",
            "readers": folder_hash("datasets"),
            "encoder": code_hash(["pipeline.features.encoder"], ["datasets", "features"]),
        },
    )
