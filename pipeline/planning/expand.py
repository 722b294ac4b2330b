"""params.yaml to plans: every study becomes rows × datasets × seeds."""

from collections.abc import Callable
from functools import cache, partial

from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.params import Params, Profile, Row, Study
from pipeline.config.plan_files import DataPlan, Run, StudyPlan, with_members
from pipeline.config.registry import METRICS, network_of
from pipeline.config.settings import CEDO_REGIONS, GLOVE, Settings
from pipeline.datasets.catalogue import BUILT, Catalogue, Dataset, catalogue
from pipeline.datasets.download.sources import REGIONS, WORDS
from pipeline.datasets.prepared import dataset_of
from pipeline.datasets.readers.word_vectors import VQA_CE_WORDS, lacks_words
from pipeline.errors import UserError
from pipeline.planning.claim_rows import corruptible, row_datasets, testable
from pipeline.planning.conflicts import dataset_conflict
from pipeline.planning.cost import reference_minutes
from pipeline.planning.ensembles import Members, absent_ensembles
from pipeline.planning.figure_rows import drawable
from pipeline.planning.file_rows import PinFile, file_hash, file_runs, lacking_file, text_metrics
from pipeline.planning.fingerprint import folder_hash
from pipeline.planning.identity import generator_hash, make_ensemble, make_run, with_seed
from pipeline.planning.idle_settings import unread, unread_notices
from pipeline.planning.labels import assign_looks, base_row, method_settings, recipe, row_titles
from pipeline.planning.medical_encoders import pretraining_warnings
from pipeline.planning.merge import layered_settings, method_of, row_settings
from pipeline.planning.names import at, check_names, require
from pipeline.planning.only import narrow
from pipeline.planning.revision_hash import feature_stamps, revision_hash
from pipeline.planning.sweeps import swept_rows
from pipeline.planning.vector_files import PinnedVectors, read_vectors

Pin = Callable[[str], PinnedVectors]


class NothingToRun(UserError):
    """The profile and the chosen studies have no dataset in common."""


def _absence(row: Row, profile: str) -> str | None:
    if row.not_implemented:
        return f"not implemented: {row.not_implemented}"
    if row.profiles and profile not in row.profiles:
        return f"not run: it belongs to the {' and '.join(row.profiles)} profile"
    return None


def _with_claim_seeds(plans: list[StudyPlan], params: Params) -> None:
    """Add the further seeds to each row behind a claim, and to its twins in other studies.

    A study or a row that sets its own `seeds` has those alone.
    """
    profile = params.profiles[params.profile]

    def open_runs(plan: StudyPlan, rows: list[str]) -> list[Run]:
        study = params.studies[plan.name]
        rules = swept_rows(study)[0]
        firsts = plan.first_runs([] if study.seeds else [x for x in rows if not rules[x].seeds])
        return [x for x in firsts if x.settings.seeded and x.fold is None]

    further: dict[str, set[int]] = {}
    for plan in plans if profile.claim_seeds else ():
        seeds = {*(params.studies[plan.name].claim_seeds or profile.claim_seeds)} - {*profile.seeds}
        for run in filter(plan.claims_on, open_runs(plan, plan.rows)):
            further.setdefault(run.id, set()).update(seeds)
    for plan in plans:
        more = {(x.row, x.id): sorted(further.get(x.id, ())) for x in open_runs(plan, plan.rows)}
        plan.runs = [
            each
            for run in plan.runs
            for each in (run, *(with_seed(run, seed) for seed in more.get((run.row, run.id), ())))
        ]


def _vector_content(settings: Settings, pin: Pin) -> str:
    if not (name := settings.text.vectors):
        return ""
    found, width = pin(name), settings.text.embedding
    if found.width and width % found.width:
        raise UserError(
            f"the vectors of '{name}' have {found.width} values, and text.embedding is {width}; "
            f"set it to {found.width}, or to a multiple for several copies"
        )
    return found.content


def _settings(
    params: Params, study: Study, row: Row, dataset: str, datasets: Catalogue
) -> Settings:
    """On a user's table without boxes, a network that localises only answers."""
    settings = row_settings(params, params.profiles[params.profile], study, row, dataset)
    entry = datasets[dataset]
    if entry.own and not entry.boxes and network_of(settings).boxes:
        settings = settings.model_copy(update={"boxes": False})
    window = entry.own.entry.window if entry.own and settings.single.trained else None
    if window and not settings.features.window:
        features = settings.features.model_copy(update={"window": window})
        settings = settings.model_copy(update={"features": features})
    if conflict := dataset_conflict(settings.single, dataset, datasets):
        raise UserError(conflict)
    return settings


def _seeds(settings: Settings, asked: list[int], profile: Profile, dataset: Dataset) -> list[int]:
    """A cross-validated dataset has one seed a fold. A control needs no more than one."""
    folds = list(range(dataset.folds))
    return folds or [0] if not settings.seeded else asked or folds or profile.seeds


def _run(
    params: Params,
    study: Study,
    rows: dict[str, Row],
    datasets: Catalogue,
    pin: Pin,
    dataset: str,
    row: str,
    settings: Settings,
    seed: int,
) -> Run:
    if settings.ensemble:
        settings_of = partial(_settings, params, study, dataset=dataset, datasets=datasets)
        member = partial(_run, params, study, rows, datasets, pin, dataset)
        members = Members(rows, dataset, datasets[dataset].folds, settings_of, member)
        return make_ensemble(row, settings, seed, members.of(row, seed))
    profile, keep = params.profiles[params.profile], row in params.keep_weights
    vectors = _vector_content(settings, pin)
    return make_run(row, settings, dataset, seed, profile, keep, datasets, vectors)


def _plan_study(
    params: Params,
    name: str,
    own: dict[str, PinnedDataset],
    pin: Pin,
    methods: dict[str, Settings],
    files: PinFile,
) -> StudyPlan:
    profile, study, datasets = params.profiles[params.profile], params.studies[name], catalogue(own)
    unscaled = profile.model_copy(update={"methods": {}})
    left_out = [x for x in study.all_datasets if x not in profile.datasets and not datasets[x].own]
    with at(f"studies.{name}.sweeps"):
        rows, points = swept_rows(study)
    absent = {
        name: why
        for name, row in rows.items()
        if (why := _absence(row, params.profile) or lacking_file(row, files))
    }
    absent = absent_ensembles(rows, absent)
    claims, untestable = testable(study, rows)
    require(f"studies.{name}.base", "row", filter(None, [study.base]), rows)
    runs: list[Run] = []
    present, scaled, idle = {}, {}, {}
    for row_name, row in rows.items():
        if row.predictions:
            if row_name not in absent:
                runs += file_runs(params, row_name, row, left_out, datasets, files)
                present[row_name] = Settings(made_elsewhere=row_name)
            continue
        by_dataset = {}
        control = methods.get(row.method or "", row).prior is not None
        wanted = row_datasets(study, row_name, row, claims.values(), control)
        for dataset in () if row_name in absent else wanted:
            with at(f"studies.{name}.rows.{row_name}"):
                settings = present[row_name] = _settings(params, study, row, dataset, datasets)
                seeds = _seeds(settings, row.seeds or study.seeds, profile, datasets[dataset])
                make = partial(_run, params, study, rows, datasets, pin, dataset, row_name)
                # One that the profile leaves out is still made, so that its mistakes show.
                made = [make(settings, x) for x in (seeds[:1] if dataset in left_out else seeds)]
            by_dataset[dataset] = settings
            published = layered_settings(params, unscaled, study, row, dataset)
            made_of = recipe(settings, method_of(study, row, dataset), methods)
            for run in () if dataset in left_out else made:
                runs.append(run.model_copy(update=made_of))
                scaled[run.id] = published.unlike(settings)
        if found := unread(study, row, by_dataset, datasets):
            idle[row_name] = found
    scored = {x for name in study.all_datasets for x in (name, *datasets[name].also_scored)}
    figures, warnings = drawable(study.figures, present)
    if any(lacks_words(run.data[0].vectors) for run in runs):
        warnings.append(f"settings: {VQA_CE_WORDS}.")
    warnings += pretraining_warnings(runs)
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
        notices=[
            *unread_notices(idle),
            *(f"rows.{x}: {why}" for x, why in absent.items() if why.endswith("is not here")),
        ],
        unread={row: found.remark for row, found in idle.items()},
        metrics=METRICS | text_metrics(study, runs) | params.metrics,
        own={x: own[x] for x in own if {x, x + BUILT} & scored},
        titles=row_titles(params, study, points),
        timed_at_full_size=study.timed_at_full_size and not profile.synthetic,
    )


def _choose_corrupted(plan: StudyPlan, study: Study) -> None:
    rows, warnings = corruptible(study, {run.row: run.settings for run in plan.runs})
    datasets = study.robustness.datasets or study.datasets
    runs = (run for run in plan.runs if run.row in rows and run.dataset in datasets)
    plan.swept = [run.id for run in runs if run.seed in (study.robustness.seeds or [run.seed])]
    plan.warnings += warnings if plan.runs else []


def plan_studies(
    params: Params,
    own: dict[str, PinnedDataset] | None = None,
    vectors: Pin = read_vectors,
    files: PinFile = file_hash,
) -> list[StudyPlan]:
    """One plan for every study. Mistakes are refused in all of them, whatever `only` says."""
    check_names(params)
    pin, methods = cache(vectors), method_settings(params)
    plans = [_plan_study(params, name, own or {}, pin, methods, files) for name in params.studies]
    _with_claim_seeds(plans, params)
    assign_looks(plans)
    for plan in plans:
        plan.base = base_row(params.studies[plan.name], plan)
        _choose_corrupted(plan, params.studies[plan.name])
    require("keep_weights", "row", params.keep_weights, {x for plan in plans for x in plan.rows})
    runs = [run for plan in plans for run in plan.runs]
    # Whichever study trains a run first must keep the weights that another one wants.
    kept = {run.id for plan in plans for run in plan.figure_runs(plan.figures.mapped)}
    kept |= {run for plan in plans for run in plan.swept}
    kept |= {run.id for run in runs if run.keep_weights}
    kept |= {member.id for run in runs for member in run.members}
    for run in with_members(runs):
        run.keep_weights = run.id in kept
        run.minutes = reference_minutes(run, params.profiles[params.profile].synthetic)
    for plan in plans:
        narrow(plan, params)
    if not any(plan.runs for plan in plans):
        raise NothingToRun(
            f"params.yaml: the {params.profile} profile has no dataset of the chosen studies"
        )
    return plans


def plan_data(params: Params, studies: list[StudyPlan]) -> DataPlan:
    refs = [ref for study in studies for run in with_members(study.runs) for ref in run.data]
    tables = {ref.table.key: ref.table for ref in refs}
    grids = {ref.grid.key: ref.grid for ref in refs if ref.grid}
    texts = {ref.text.key: ref.text for ref in refs if ref.text}
    pretrainings = {ref.pretraining.key: ref.pretraining for ref in refs if ref.pretraining}
    vectors = {ref.vectors.key: ref.vectors for ref in refs if ref.vectors}
    sources = {name for table in tables.values() for name in dataset_of(table).sources}
    sources |= {WORDS for ref in vectors.values() if ref.file == GLOVE}
    sources |= {REGIONS[x.source] for x in grids.values() if x.features.regions == CEDO_REGIONS}
    synthetic = params.profiles[params.profile].synthetic
    return DataPlan(
        synthetic=synthetic,
        download=params.download,
        device=params.execution.device,
        execution=params.execution,
        sources=sorted(sources),
        own={dataset_of(x).sources[0]: x.own for x in tables.values() if x.own},
        tables=[tables[key] for key in sorted(tables)],
        grids=[grids[key] for key in sorted(grids)],
        texts=[texts[key] for key in sorted(texts)],
        pretrainings=[pretrainings[key] for key in sorted(pretrainings)],
        vectors=[vectors[key] for key in sorted(vectors)],
        code={
            "generator": generator_hash(synthetic) if synthetic else "",
            "readers": folder_hash("datasets"),
            **feature_stamps(),
        },
    )
