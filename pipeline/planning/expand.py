"""params.yaml to plans: every study becomes rows × datasets × seeds."""

from pipeline.config.common import CEDO_REGIONS, GLOVE
from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.params import Params
from pipeline.config.plan_files import DataPlan, Run, StudyPlan, with_members
from pipeline.config.registry import pretrained_models
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, Study
from pipeline.datasets.catalogue import BUILT, catalogue, dataset_of
from pipeline.datasets.download.sources import REGIONS, WORDS
from pipeline.errors import UserError
from pipeline.planning.claim_rows import add_claim_seeds, corruptible, row_datasets, testable
from pipeline.planning.columns import require_columns
from pipeline.planning.data_refs import DataRefs, generator_name
from pipeline.planning.ensembles import absent_ensembles
from pipeline.planning.figure_rows import drawable
from pipeline.planning.file_rows import file_runs, lacking_file
from pipeline.planning.fitting import Longest
from pipeline.planning.idle_settings import require_no_lost_edits, require_read
from pipeline.planning.labels import assign_looks, base_row, row_titles
from pipeline.planning.merge import method_of
from pipeline.planning.metrics import added_metrics, require_one_function_a_name
from pipeline.planning.names import at, check_names, require
from pipeline.planning.only import left_out_by_profile, narrow
from pipeline.planning.pins import Inputs
from pipeline.planning.rows import Planner, StudyRows
from pipeline.planning.sweeps import sweep_rows
from pipeline.planning.warnings import pretraining_warnings, vector_warnings


class NothingToRun(UserError):
    """The profile and the chosen studies have no dataset in common."""


def _absence(planner: Planner, study: str, name: str, row: Row) -> str | None:
    """Why a row has no runs in this profile."""
    params = planner.params
    if row.not_implemented:
        return f"not implemented: {row.not_implemented}"
    if row.profiles and params.profile not in row.profiles:
        return f"not run: it belongs to the {' and '.join(row.profiles)} profile"
    if left_out_by_profile(params, study, name):
        return f"not run: the {params.profile} profile leaves it out"
    return lacking_file(row, planner.refs)


def _expand(planner: Planner, plan: StudyPlan, rows: dict[str, Row]) -> dict[str, Settings]:
    """Fill in the plan's runs, and return the settings of each row that is not absent."""
    study = planner.params.studies[plan.name]
    expanding = StudyRows(planner, study, rows, chosen=plan.name in planner.params.chosen)
    present = {}
    for name, row in rows.items():
        if name in plan.absent:
            continue
        if row.predictions:
            plan.runs += file_runs(name, row, plan.left_out, planner.refs)
            present[name] = Settings(made_elsewhere=name)
            continue
        control = planner.methods.get(row.method or "", row).prior is not None
        datasets = row_datasets(study, name, row, plan.claims.values(), control)
        with at(f"studies.{plan.name}.rows.{name}"):
            runs, present[name] = expanding.expand(name, datasets)
        plan.runs += runs
    plan.scaled = expanding.scaled
    if not plan.absent:
        with at(f"studies.{plan.name}.settings"):
            require_read([study.settings], expanding.read, "a row of this study")
    return present


def _plan_study(planner: Planner, name: str) -> StudyPlan:
    params, profile, datasets = planner.params, planner.profile, planner.refs.datasets
    study = params.studies[name]
    with at(f"studies.{name}.sweeps"):
        rows, points = sweep_rows(study)
    require(f"studies.{name}.base", "row", filter(None, [study.base]), rows)
    reasons = {key: _absence(planner, name, key, row) for key, row in rows.items()}
    claims, untestable = testable(study, rows)
    scored = {
        x for trained in study.all_datasets for x in (trained, *datasets[trained].also_scored)
    }
    own = {x.removesuffix(BUILT): pinned for x in sorted(scored) if (pinned := datasets[x].own)}
    plan = StudyPlan(
        name=name,
        title=study.title or name,
        runs=[],
        left_out=[x for x in study.all_datasets if planner.leaves_out(x)],
        reuse=params.reuse,
        execution=params.execution,
        datasets=study.all_datasets,
        rows=list(rows),
        absent=absent_ensembles(rows, {key: why for key, why in reasons.items() if why}),
        points=points,
        columns=study.columns,
        latex_columns=study.latex_columns,
        by=study.by,
        claims=claims,
        corruptions=profile.robustness,
        own=own,
        titles=row_titles(params, study, points),
        timed_at_full_size=study.timed_at_full_size and not profile.synthetic,
    )
    require_columns(name, study, datasets, set(params.metrics))
    present = _expand(planner, plan, rows)
    plan.figures, undrawn = drawable(study.figures, present, plan.absent)
    plan.warnings = undrawn + pretraining_warnings(plan.runs) + untestable
    plan.warnings += vector_warnings(plan.runs, datasets)
    plan.metrics = added_metrics(params, study, plan.runs)
    return plan


def _choose_corrupted(plan: StudyPlan, study: Study) -> None:
    rows, warnings = corruptible(study, {run.row: run.settings for run in plan.runs}, plan.absent)
    datasets, seeds = study.robustness.datasets or study.datasets, study.robustness.seeds
    for run in plan.runs:
        if run.row in rows and run.dataset in datasets and (run.seed in seeds or not seeds):
            plan.corrupted.append(run.id)
    if plan.runs:
        plan.warnings += warnings


def _keep_weights(plans: list[StudyPlan], rows: list[str]) -> None:
    """Whichever study trains a run first must keep the weights that another one wants."""
    kept = set()
    for plan in plans:
        asked_for = with_members(run for run in plan.runs if run.row in rows)
        plan.pushed = [run.id for run in asked_for if run.settings.trained and not run.private]
        kept |= {run.id for run in asked_for} | set(plan.corrupted)
        kept |= {run.id for run in plan.figure_runs(plan.figures.mapped)}
        kept |= {member.id for run in plan.runs for member in run.members}
    for run in with_members(run for plan in plans for run in plan.runs):
        run.keep_weights = run.id in kept and run.settings.trained


def _chosen_methods(params: Params, plans: list[StudyPlan]) -> set[str]:
    methods = set()
    for plan in plans:
        study = params.studies[plan.name]
        rows = sweep_rows(study)[0]
        for run in with_members(plan.runs):
            if not run.predictions:
                methods.add(method_of(study, rows[run.row], run.dataset))
    return methods & set(params.methods)


def plan_studies(
    params: Params,
    own: dict[str, PinnedDataset] | None = None,
    inputs: Inputs | None = None,
    longest: Longest = lambda *_: 0,
) -> list[StudyPlan]:
    """One plan for every study. Mistakes are refused in all of them, whatever `only` says."""
    check_names(params)
    synthetic = params.profiles[params.profile].synthetic
    planner = Planner(
        params, DataRefs(catalogue(own or {}), synthetic, inputs or Inputs()), longest
    )
    plans = [_plan_study(planner, name) for name in params.studies]
    require_one_function_a_name(params, plans)
    add_claim_seeds(plans, params)
    assign_looks(plans)
    for plan in plans:
        plan.base = base_row(params.studies[plan.name], plan)
        _choose_corrupted(plan, params.studies[plan.name])
    rows = {row for plan in plans for row in plan.rows}
    require("keep_weights", "row", params.keep_weights, {*params.methods, *rows})
    _keep_weights(plans, params.keep_weights)
    for plan in plans:
        narrow(plan, params)
    if not any(plan.runs for plan in plans):
        raise NothingToRun(
            f"params.yaml: the {params.profile} profile has no dataset of the chosen studies"
        )
    require_no_lost_edits(params, planner.read, _chosen_methods(params, plans))
    return plans


def _hub_models(runs: list[Run], inputs: Inputs) -> dict[str, list[str]]:
    sources: dict[str, set[str]] = {}
    for run in runs:
        for name in pretrained_models(run.settings):
            if not inputs.is_folder(name):
                sources.setdefault(name, set()).add(dataset_of(run.data[0].table).sources[0])
    return {name: sorted(sources[name]) for name in sorted(sources)}


def plan_data(params: Params, runs: list[Run], inputs: Inputs | None = None) -> DataPlan:
    """What `runs` need before they can be trained."""
    runs = with_members(runs)
    data = [each for run in runs for each in run.data]
    tables = {x.table.key: x.table for x in data}
    grids = {x.grid.key: x.grid for x in data if x.grid}
    texts = {x.text.key: x.text for x in data if x.text}
    pretrainings = {x.pretraining.key: x.pretraining for x in data if x.pretraining}
    vectors = {x.vectors.key: x.vectors for x in data if x.vectors}
    sources = {name for table in tables.values() for name in dataset_of(table).sources}
    sources |= {WORDS for ref in vectors.values() if ref.file == GLOVE}
    sources |= {REGIONS[x.source] for x in grids.values() if x.features.regions == CEDO_REGIONS}
    synthetic = params.profiles[params.profile].synthetic
    return DataPlan(
        synthetic=synthetic,
        generator=generator_name(synthetic) if synthetic else "",
        download=params.download,
        execution=params.execution,
        sources=sorted(sources),
        models=_hub_models(runs, inputs or Inputs()),
        own={dataset_of(x).sources[0]: x.own for x in tables.values() if x.own},
        tables=[tables[key] for key in sorted(tables)],
        grids=[grids[key] for key in sorted(grids)],
        texts=[texts[key] for key in sorted(texts)],
        pretrainings=[pretrainings[key] for key in sorted(pretrainings)],
        vectors=[vectors[key] for key in sorted(vectors)],
    )
