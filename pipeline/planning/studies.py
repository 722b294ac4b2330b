"""Studies as plans: rows × datasets × seeds, narrowed by `only`, and the data that they need."""

from collections.abc import Collection, Iterator

from pipeline.config.common import CEDO_REGIONS, GLOVE
from pipeline.config.layers import sweep_rows
from pipeline.config.loading import recipes
from pipeline.config.params import Params
from pipeline.config.plan_files import (
    Absence,
    AddedMetric,
    DataPlan,
    Run,
    StudyPlan,
    SweepPoint,
    with_members,
)
from pipeline.config.registry import pretrained_models
from pipeline.config.selectors import Selector
from pipeline.config.settings import Settings
from pipeline.config.studies import TEXT_METRICS, Claim, Row, Study
from pipeline.config.user_datasets import PinnedDataset
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT, catalogue, dataset_of, glove_source
from pipeline.datasets.download.sources import REGIONS
from pipeline.errors import UserError, unknown
from pipeline.planning.checks import (
    NoSuchRun,
    at,
    check_names,
    drawable,
    pretraining_warnings,
    require,
    require_columns,
    require_methods_read,
    require_read,
)
from pipeline.planning.naming import DataRefs, generator_name, with_seed
from pipeline.planning.pins import Inputs
from pipeline.planning.rows import Longest, Planner, RowPlanner
from pipeline.planning.search import tune
from pipeline.runs.ensembles import rows_lacking_a_member
from pipeline.runs.measurements import added_metric


class NothingToRun(UserError):
    """The profile and the chosen studies have no dataset in common."""


def left_out_by_profile(params: Params, study: str, row: str) -> bool:
    """A profile's `leaves_out` names studies, and rows as `study:row`. `only` brings them back."""
    names = {study, str(Selector(study, row))}
    in_only = {str(Selector(x.study, x.row)) for x in params.selectors} | set(params.only)
    return bool(names & set(params.profiles[params.profile].leaves_out)) and not names & in_only


def _why_none(selector: Selector, plan: StudyPlan, profile: str) -> str:
    row, dataset = selector.row, selector.dataset
    if row is not None and row not in plan.rows:
        return unknown("row", row, plan.rows)
    if row in plan.absent:
        return str(plan.absent[row])
    runs = [run for run in plan.runs if row in (None, run.row)]
    if dataset in plan.left_out or not runs:
        return f"the {profile} profile leaves out {dataset or 'its datasets'}"
    if dataset is not None and dataset not in (datasets := {run.dataset for run in runs}):
        return unknown("dataset", dataset, datasets)
    seeds = sorted({run.seed for run in runs if dataset in (None, run.dataset)})
    return (
        f"it has no seed '{selector.seed}', only {', '.join(map(str, seeds))}; "
        f"for others, set studies.{plan.name}.seeds"
    )


def _on_request(params: Params, study: str) -> list[str]:
    """The datasets on which a packaged study runs only if `only` asks. A user's own always run."""
    if study not in recipes()["studies"] or params.states("studies", study, "datasets"):
        return []
    return params.profiles[params.profile].on_request


def narrow(plan: StudyPlan, params: Params) -> None:
    """Leave only the chosen runs in `plan.runs`. An entry of `only` must choose some.

    A dataset that runs on request is chosen by its name, or by naming a study that has no other.
    """
    named = [selector for selector in params.selectors if selector.study == plan.name]
    for selector in named:
        if selector != Selector(plan.name) and not any(
            map(selector.selects, map(plan.selector, plan.runs))
        ):
            raise NoSuchRun(f"{selector}: {_why_none(selector, plan, params.profile)}")
    usual = {run.dataset for run in plan.runs} - set(_on_request(params, plan.name))
    plan.on_request = sorted({run.dataset for run in plan.runs} - usual) if usual else []
    selectors = named + [x for x in params.group_selectors if x.study == plan.name]
    if not params.only and usual and plan.name in params.listed:
        selectors = [Selector(plan.name)]

    def is_chosen(run: Run) -> bool:
        asking = [x for x in selectors if x.dataset or run.dataset not in plan.on_request]
        return any(selector.selects(plan.selector(run)) for selector in asking)

    if len(chosen := [*filter(is_chosen, plan.runs)]) < len(plan.runs):
        plan.all_runs, plan.runs = plan.runs, chosen


def testable(study: Study, rows: Collection[str]) -> tuple[dict[str, Claim], list[str]]:
    """The claims whose rows exist, and a warning for each other one.

    As with figures, removing a row never stops the tables.
    """
    claims, warnings = {}, []
    for text, claim in study.claims.items():
        if lacking := [name for name in (claim.row, claim.against) if name not in rows]:
            warnings.append(f"claims leaves out '{text}': {unknown('row', lacking[0], rows)}")
        else:
            datasets = claim.datasets or study.claim_datasets
            claims[text] = claim.model_copy(update={"datasets": datasets})
    return claims, warnings


def row_datasets(
    study: Study, name: str, row: Row, claims: Collection[Claim], control: bool
) -> list[str]:
    """The row's own, and its claims' further ones. A control, which is free, gets all of those."""
    asked = [x for x in claims if control or name in (x.row, x.against)]
    further = (x for claim in asked for x in claim.datasets if x not in study.datasets)
    return list(dict.fromkeys([*(row.datasets or study.datasets), *further]))


def _open_runs(plan: StudyPlan, study: Study) -> list[Run]:
    """The first runs of the rows that may get further seeds: those that do not set their own."""
    if study.seeds:
        return []
    rows = [name for name, row in sweep_rows(study)[0].items() if not row.seeds]
    return [run for run in plan.first_runs(rows) if run.settings.seeded and run.fold is None]


def add_claim_seeds(plans: list[StudyPlan], params: Params, further: dict[str, set[int]]) -> None:
    """Add more seeds to each row behind a claim, and to the same run in other studies.

    `further` collects those seeds, by the name of the row's first run.
    """
    profile = params.profiles[params.profile]
    if not profile.claim_seeds:
        return
    open_runs = {plan.name: _open_runs(plan, params.studies[plan.name]) for plan in plans}
    for plan in plans:
        seeds = set(params.studies[plan.name].claim_seeds or profile.claim_seeds)
        for run in filter(plan.claims_on, open_runs[plan.name]):
            further.setdefault(run.id, set()).update(seeds - set(profile.seeds))
    for plan in plans:
        opened, runs = {(run.row, run.id) for run in open_runs[plan.name]}, []
        for run in plan.runs:
            runs.append(run)
            if (run.row, run.id) in opened:
                runs += [with_seed(run, seed) for seed in sorted(further.get(run.id, ()))]
        plan.runs = runs


def corruptible(
    study: Study, rows: dict[str, Settings], absent: Collection[str]
) -> tuple[list[str], list[str]]:
    """The robustness rows that read pictures, and a warning for each other one."""
    kept, warnings = [], []
    for name in study.robustness.rows:
        if name in absent:
            continue
        if name not in rows:
            warnings.append(f"robustness leaves out the {unknown('row', name, rows)}")
        elif rows[name].ensemble:
            warnings.append(f"robustness leaves out '{name}', an ensemble; name its members.")
        elif not (rows[name].trained or rows[name].model) or rows[name].features.regions:
            warnings.append(f"robustness leaves out '{name}', since it reads no pictures.")
        else:
            kept.append(name)
    return kept, warnings


_FOR_SENTENCES = ("accuracy_read", "word_recall_open", "word_f1_open", "bleu_1_open")


def added_metrics(params: Params, study: Study, runs: list[Run]) -> dict[str, AddedMetric]:
    """Those for sentences that a claim names or a generative model needs, then the user's."""
    wanted = {claim.metric for claim in study.claims.values()}
    if any(run.kind in ("file", "model") for run in runs):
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


def _absence(planner: Planner, study: str, name: str, row: Row) -> Absence | None:
    params, refs = planner.params, planner.refs
    if row.not_implemented:
        return Absence(reason="not implemented", cause=row.not_implemented)
    if row.profiles and params.profile not in row.profiles:
        cause = f"it belongs to the {' and '.join(row.profiles)} profile"
        return Absence(reason="other profile", cause=cause)
    if left_out_by_profile(params, study, name):
        return Absence(reason="other profile", cause=f"the {params.profile} profile leaves it out")
    for dataset, files in row.predictions.items():
        for file in files:
            if not refs.inputs.predictions(file, refs.datasets[dataset].private):
                return Absence(reason="missing file", cause=f"{file.label} is not here")
    return None


def _absent_rows(planner: Planner, study: str, rows: dict[str, Row]) -> dict[str, Absence]:
    absent = {name: x for name, row in rows.items() if (x := _absence(planner, study, name, row))}
    return absent | {
        name: Absence(reason="missing member", cause=f"it averages {member}, which is not")
        for name, member in rows_lacking_a_member(rows, absent).items()
    }


def _row_titles(params: Params, study: Study, points: dict[str, SweepPoint]) -> dict[str, str]:
    """Also of the rows that a sweep varies. A row that is named for its method takes its title."""
    titles = {}
    for name, row in (study.rows or {study.method or "": Row()}).items():
        method = params.methods.get(name) if name == (row.method or study.method) else None
        titles[name] = row.title or (method.title if method else "") or name
    for name, point in points.items():
        value = f"{point.key} = {point.value}"
        titles[name] = f"{titles[point.row]}, {value}" if study.rows else value
    return titles


def _expand(planner: Planner, plan: StudyPlan, rows: dict[str, Row]) -> dict[str, Settings]:
    """Fill in the plan's runs, and return the settings of each row that is not absent."""
    study = planner.params.studies[plan.name]
    expanding = RowPlanner(planner, study, rows, chosen=plan.name in planner.params.chosen)
    present, datasets = {}, {}
    for name, row in rows.items():
        if name not in plan.absent and not row.predictions:
            control = planner.methods.get(row.method or "", row).prior is not None
            datasets[name] = row_datasets(study, name, row, plan.claims.values(), control)
    if study.search and datasets:
        plan.trials = tune(expanding, plan.name, datasets)
    for name, row in rows.items():
        if name in datasets:
            with at(f"studies.{plan.name}.rows.{name}"):
                runs, present[name] = expanding.expand(name, datasets[name])
            plan.runs += runs
        elif name not in plan.absent:
            plan.runs += planner.file_runs(name, row)
            present[name] = Settings(made_elsewhere=name)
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
    claims, untestable = testable(study, rows)
    scored = {
        x for trained in study.all_datasets for x in (trained, *datasets[trained].also_scored)
    }
    user_datasets = {
        x.removesuffix(BUILT): pinned
        for x in sorted(scored)
        if (pinned := datasets[x].user_dataset)
    }
    plan = StudyPlan(
        name=name,
        title=study.title or name,
        paper=study.paper,
        published=study.published,
        runs=[],
        left_out=[x for x in study.all_datasets if planner.leaves_out(x)],
        reuse=params.reuse,
        execution=params.resolved_execution,
        datasets=study.all_datasets,
        rows=list(rows),
        absent=_absent_rows(planner, name, rows),
        points=points,
        columns=study.columns,
        by=study.by,
        claims=claims,
        corruptions=study.robustness.over(profile.robustness),
        user_datasets=user_datasets,
        titles=_row_titles(params, study, points),
        timed_at_full_size=study.timed_at_full_size and not profile.synthetic,
    )
    require_columns(name, study, datasets)
    present = _expand(planner, plan, rows)
    plan.figures, undrawn = drawable(study.figures, present, plan.absent)
    plan.warnings = undrawn + pretraining_warnings(plan.runs) + untestable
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


def _run_names(plans: list[StudyPlan]) -> set[str]:
    return {run.id for plan in plans for run in with_members(plan.distinct_runs)}


def _plan_unlisted(planner: Planner) -> Iterator[StudyPlan]:
    """The user's changes to a method need not suit a study that they did not ask for."""
    for name in planner.params.studies:
        if name not in planner.params.listed:
            try:
                yield _plan_study(planner, name)
            except UserError as error:
                say(f"The report leaves out {name}, which cannot be planned: {error}")


def plan_studies(
    params: Params,
    user_datasets: dict[str, PinnedDataset] | None = None,
    inputs: Inputs | None = None,
    longest: Longest = lambda *_: 0,
    recorded: Collection[str] = (),
) -> list[StudyPlan]:
    """One plan for each listed study. Mistakes are refused in all, whatever `only` says.

    If some `recorded` run belongs only to a packaged study that is not listed, those studies get
    plans too. They choose no run, and keep their results in the report.
    """
    check_names(params)
    synthetic = params.profiles[params.profile].synthetic
    refs = DataRefs(catalogue(user_datasets or {}), synthetic, inputs or Inputs())
    planner = Planner(params, refs, longest)
    plans = [_plan_study(planner, name) for name in params.listed]
    further_seeds: dict[str, set[int]] = {}
    add_claim_seeds(plans, params, further_seeds)
    if unexplained := set(recorded) - _run_names(plans):
        unlisted = list(_plan_unlisted(planner))
        add_claim_seeds(unlisted, params, further_seeds)
        if unexplained & _run_names(unlisted):
            plans = sorted(plans + unlisted, key=lambda x: list(params.studies).index(x.name))
    require_one_function_a_name(params, plans)
    for plan in plans:
        study = params.studies[plan.name]
        unchanged = (run.row for run in plan.runs if run.method == study.method and not run.changes)
        if study.search:  # which changes the rows' settings, but must not change the base
            unchanged = (
                name
                for name, row in study.rows.items()
                if name in plan.rows
                and row.method in (None, study.method)
                and not row.stated()
                and study.method
            )
        plan.base = study.base or next(unchanged, None)
        _choose_corrupted(plan, study)
    rows = {row for plan in plans for row in plan.rows}
    rows |= {row for study in params.studies.values() for row in study.rows}
    require("keep_weights", "row", params.keep_weights, {*params.methods, *rows})
    _keep_weights(plans, params.keep_weights)
    for plan in plans:
        narrow(plan, params)
    if not any(plan.runs for plan in plans):
        raise NothingToRun(
            f"params.yaml: the {params.profile} profile has no dataset of the chosen studies"
            if params.listed
            else "params.yaml: `studies` lists no study; add one, such as `cedo_cp: {}`"
        )
    require_methods_read(params, planner.read)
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
    sources |= {glove_source(ref.table) for ref in vectors.values() if ref.file == GLOVE}
    sources |= {REGIONS[x.source] for x in grids.values() if x.features.regions == CEDO_REGIONS}
    synthetic = params.profiles[params.profile].synthetic
    return DataPlan(
        synthetic=synthetic,
        generator=generator_name(synthetic) if synthetic else "",
        download=params.download,
        execution=params.resolved_execution,
        sources=sorted(sources),
        models=_hub_models(runs, inputs or Inputs()),
        user_datasets={
            dataset_of(x).sources[0]: x.user_dataset for x in tables.values() if x.user_dataset
        },
        tables=[tables[key] for key in sorted(tables)],
        grids=[grids[key] for key in sorted(grids)],
        texts=[texts[key] for key in sorted(texts)],
        pretrainings=[pretrainings[key] for key in sorted(pretrainings)],
        vectors=[vectors[key] for key in sorted(vectors)],
    )
