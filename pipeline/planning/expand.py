"""params.yaml to plans: every study becomes rows × datasets × seeds."""

from pipeline.config.own import Pinned
from pipeline.config.params import Params, Profile, Row, Study
from pipeline.config.plan import DataPlan, Run, StudyPlan
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import BUILT, Catalogue, catalogue
from pipeline.datasets.prepared import dataset_of
from pipeline.errors import UserError
from pipeline.planning.claim_rows import sweepable, testable
from pipeline.planning.conflicts import dataset_conflict
from pipeline.planning.figure_rows import drawable
from pipeline.planning.fingerprint import folder_hash
from pipeline.planning.identity import generator_hash, make_run
from pipeline.planning.merge import layered_settings, row_settings
from pipeline.planning.names import at, check_names, require
from pipeline.planning.revision_hash import feature_stamps, revision_hash
from pipeline.planning.sweeps import swept_rows


class NothingToRun(UserError):
    """The profile and the chosen studies have no dataset in common."""


def _absence(row: Row, profile: str) -> str | None:
    if row.not_implemented:
        return f"not implemented: {row.not_implemented}"
    if row.profiles and profile not in row.profiles:
        return f"not run: it belongs to the {' and '.join(row.profiles)} profile"
    return None


def _with_claim_seeds(plans: list[StudyPlan], profile: Profile) -> None:
    """Add the further seeds to each row behind a claim, and to its twins in other studies."""
    claimed = {
        run.id
        for plan in plans
        for claim in plan.claims.values()
        for run in plan.first_runs([claim.row, claim.against])
        if not run.settings.prior
    }
    further = [seed for seed in profile.claim_seeds if seed not in profile.seeds]
    for plan in plans:
        runs = []
        for run in plan.runs:
            runs.append(run)
            if run.id in claimed:
                made_of = run.row, run.settings, run.dataset
                runs += [
                    make_run(*made_of, seed, profile, run.keep_weights, catalogue(plan.own))
                    for seed in further
                ]
        plan.runs = runs


def _settings(
    params: Params, study: Study, row: Row, dataset: str, datasets: Catalogue
) -> Settings:
    """On a user's table without boxes, a network that localises only answers."""
    settings = row_settings(params, params.profiles[params.profile], study, row, dataset)
    entry = datasets[dataset]
    if entry.own and not entry.boxes and NETWORKS[settings.network].boxes:
        settings = settings.model_copy(update={"boxes": False})
    if conflict := dataset_conflict(settings, dataset, datasets):
        raise UserError(conflict)
    return settings


def _plan_study(params: Params, name: str, own: dict[str, Pinned]) -> StudyPlan:
    profile, study, datasets = params.profiles[params.profile], params.studies[name], catalogue(own)
    unscaled = profile.model_copy(update={"methods": {}})
    left_out = [x for x in study.datasets if x not in profile.datasets and not datasets[x].own]
    with at(f"studies.{name}.sweeps"):
        rows, points = swept_rows(study)
    absent = {row: why for row in rows if (why := _absence(rows[row], params.profile))}
    runs: list[Run] = []
    present, scaled = {}, {}
    for row_name, row in rows.items():
        for dataset in () if row_name in absent else row.datasets or study.datasets:
            with at(f"studies.{name}.rows.{row_name}"):
                settings = present[row_name] = _settings(params, study, row, dataset, datasets)
            published = layered_settings(params, unscaled, study, row, dataset)
            for seed in () if dataset in left_out else [0] if settings.prior else profile.seeds:
                keep = row_name in params.keep_weights
                runs.append(make_run(row_name, settings, dataset, seed, profile, keep, datasets))
                scaled[runs[-1].id] = published.unlike(settings)
    figures, warnings = drawable(study.figures, present)
    claims, untestable = testable(study, rows)
    return StudyPlan(
        name=name,
        title=study.title or name,
        runs=runs,
        left_out=left_out,
        reuse=params.reuse,
        execution=params.execution,
        rows=list(rows),
        absent=absent,
        points=points,
        columns=study.columns,
        figures=figures,
        warnings=warnings + untestable,
        claims=claims,
        sweep=profile.robustness,
        sweep_code=revision_hash(["robustness"]),
        scaled=scaled,
        own={x: own[x] for x in own if x in study.datasets or x + BUILT in study.datasets},
    )


def _choose_swept(plan: StudyPlan, study: Study) -> None:
    rows, warnings = sweepable(study, {run.row: run.settings for run in plan.runs})
    datasets = study.robustness.datasets or study.datasets
    plan.swept = [run.id for run in plan.runs if run.row in rows and run.dataset in datasets]
    plan.warnings += warnings if plan.runs else []


def plan_studies(params: Params, own: dict[str, Pinned] | None = None) -> list[StudyPlan]:
    """One plan for every study. Mistakes are refused in all of them, whatever `only` says."""
    check_names(params)
    plans = [_plan_study(params, name, own or {}) for name in params.studies]
    _with_claim_seeds(plans, params.profiles[params.profile])
    for plan in plans:
        if plan.name not in params.chosen:
            plan.runs = []
        _choose_swept(plan, params.studies[plan.name])
    require("keep_weights", "row", params.keep_weights, {x for plan in plans for x in plan.rows})
    runs = [run for plan in plans for run in plan.runs]
    # Whichever study trains a run first must keep the weights that another one wants.
    kept = {run.id for plan in plans for run in plan.first_runs(plan.figures.mapped)}
    kept |= {run for plan in plans for run in plan.swept}
    kept |= {run.id for run in runs if run.keep_weights}
    for run in runs:
        run.keep_weights = run.id in kept
    if not runs:
        raise NothingToRun(
            f"params.yaml: the {params.profile} profile has no dataset of the chosen studies"
        )
    return plans


def plan_data(params: Params, studies: list[StudyPlan]) -> DataPlan:
    refs = [ref for study in studies for run in study.runs for ref in run.data]
    tables = {ref.table.key: ref.table for ref in refs}
    grids = {ref.grid.key: ref.grid for ref in refs if ref.grid}
    texts = {ref.text.key: ref.text for ref in refs if ref.text}
    pretrainings = {ref.pretraining.key: ref.pretraining for ref in refs if ref.pretraining}
    synthetic = params.profiles[params.profile].synthetic
    return DataPlan(
        synthetic=synthetic,
        download=params.download,
        device=params.execution.device,
        sources=sorted({name for table in tables.values() for name in dataset_of(table).sources}),
        own={dataset_of(x).sources[0]: x.own for x in tables.values() if x.own},
        tables=[tables[key] for key in sorted(tables)],
        grids=[grids[key] for key in sorted(grids)],
        texts=[texts[key] for key in sorted(texts)],
        pretrainings=[pretrainings[key] for key in sorted(pretrainings)],
        code={
            "generator": generator_hash(synthetic) if synthetic else "",
            "readers": folder_hash("datasets"),
            **feature_stamps(),
        },
    )
