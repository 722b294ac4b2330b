"""Names for tables, feature grids and runs: hashes of what each is made of.

None needs the data itself, so a clone without it still finds the committed records. A user's own
dataset has its hashes pinned for that.
"""

from pipeline.config.params import Profile, Synthetic
from pipeline.config.plan_files import (
    DataRef,
    GridRef,
    PretrainRef,
    Run,
    TableRef,
    TextRef,
    VectorsRef,
)
from pipeline.config.registry import network_of, own_components, revision, users_classes
from pipeline.config.settings import PIXELS, CpSplit, Settings
from pipeline.datasets.catalogue import DATASETS, Catalogue, Dataset
from pipeline.datasets.download.sources import SOURCES
from pipeline.files import digest
from pipeline.planning.fingerprint import module_hashes, source_hashes
from pipeline.planning.revision_hash import revision_hash
from pipeline.planning.sizes import memory_bytes
from pipeline.planning.vector_files import read_vectors


def generator_hash(synthetic: Synthetic) -> str:
    return digest([synthetic.changed(), revision_hash(["generator"])])


def _source(name: str, profile: Profile) -> object:
    return generator_hash(profile.synthetic) if profile.synthetic else SOURCES[name].identity


def _data(
    dataset: str, settings: Settings, profile: Profile, entry: Dataset, content: str, seed: int
) -> DataRef:
    rule = settings.cp_split if entry.built else CpSplit()
    own = entry.own
    sources = [own.pictures, own.rows] if own else [_source(x, profile) for x in entry.sources]
    fold = seed % entry.folds if entry.folds else None
    table = TableRef(
        key=f"{dataset}-{digest([sources, rule.changed(), *[fold] * (fold is not None)])}",
        dataset=dataset,
        cp_split=rule,
        own=own,
        fold=fold,
    )
    images, features = entry.sources[0], settings.features
    features = features.unpooled if features.finetune else features  # training pools its grid
    grid = GridRef(
        key=f"{images}-{digest([sources[0], features.changed()])}", source=images, features=features
    )
    text = None
    if encoder := settings.text.encoder:
        key = f"{dataset}-text-{digest([table.key, encoder, settings.text.length])}"
        text = TextRef(key=key, table=table, encoder=encoder, length=settings.text.length)
    vectors = None
    if file := settings.text.vectors:
        key = f"{dataset}-words-{digest([table.key, content])}"
        vectors = VectorsRef(key=key, table=table, file=file, content=content)
    return DataRef(table=table, grid=grid if settings.trained else None, text=text, vectors=vectors)


def _pretraining(data: DataRef, settings: Settings) -> PretrainRef | None:
    if data.grid is None or "mevf" not in network_of(settings).parts:
        return None
    made_of = [data.table.key, data.grid.key, settings.mevf.changed()]
    key = f"{data.table.dataset}-{digest([made_of, revision_hash(['pretraining/mevf'])])}"
    return PretrainRef(key=key, table=data.table, grid=data.grid, mevf=settings.mevf)


def _encoders(settings: Settings) -> list[str]:
    features = settings.features
    if not settings.trained:
        return []
    if features.regions or features.encoder == PIXELS:
        image = ["regions" if features.regions else PIXELS]
    else:
        image = [*dict.fromkeys(x.library for x in features.towers)]
    text, tuned = settings.text, ["tuned"] * bool(features.finetune)
    return [*image, *tuned, *["text"] * bool(text.encoder), *["vectors"] * bool(text.vectors)]


def shared_components(entry: Dataset, settings: Settings) -> list[str]:
    """What bears on a run's results, but is no part of its name."""
    readers = [entry.reader.partition(":")[0].rpartition(".")[2], *["cp"] * entry.built]
    readers += ["folds"] * bool(entry.folds)
    return [
        *("loop", "tokenizer", "metrics"),
        *(f"reader/{name}" for name in readers),
        *(f"encoder/{name}" for name in _encoders(settings)),
    ]


def shared_code(
    dataset: str, settings: Settings | None = None, datasets: Catalogue = DATASETS
) -> str:
    return revision_hash(shared_components(datasets[dataset], settings or Settings()))


def _own_code(settings: Settings) -> str:
    modules, classes = own_components(settings), users_classes(settings)
    revised = [name for name in modules if revision(name)]
    in_package = [modules[name] for name in modules if name not in (*revised, *classes)]
    sources = module_hashes(in_package, ["models", "objectives", "methods", "layers", "losses"])
    for name, kind in classes.items():
        sources |= source_hashes(name, kind)
    return revision_hash(revised, sources)


def _name(settings: Settings, seed: int, data: DataRef, own_code: str) -> str:
    changed = settings.changed()
    if data.vectors:  # by their content, wherever they lie
        changed["text"]["vectors"] = data.vectors.content
    return digest([changed, seed, data.table.key, own_code])


def with_seed(run: Run, seed: int) -> Run:
    """Not for a run on a fold, whose table goes with its seed."""
    members = [with_seed(x, x.seed + (seed - run.seed) * x.seed_step) for x in run.members]
    name = _name(run.settings, seed, run.data[0], run.own_code)
    name = _joint_name(members, run.own_code) if members else name
    return run.model_copy(update={"id": name, "seed": seed, "members": members})


def _joint_name(members: list[Run], own_code: str) -> str:
    return digest([sorted(x.id for x in members), own_code])


def make_ensemble(row: str, settings: Settings, seed: int, members: list[Run]) -> Run:
    first, own_code = members[0], revision_hash(["ensemble"])
    return Run(
        id=_joint_name(members, own_code),
        row=row,
        seed=seed,
        settings=settings.model_copy(update={"cp_split": first.settings.cp_split}),
        data=[DataRef(table=ref.table, grid=None) for ref in first.data],
        synthetic=first.synthetic,
        own_code=own_code,
        shared_code=digest(sorted({x.shared_code for x in members})),
        keep_weights=False,
        memory=max(x.memory for x in members),
        members=members,
    )


def make_run(
    row: str,
    settings: Settings,
    dataset: str,
    seed: int,
    profile: Profile,
    keep: bool,
    datasets: Catalogue = DATASETS,
    vectors: str | None = None,
) -> Run:
    """`vectors` is the hash of the word vectors' content, if it is known already."""
    if vectors is None:
        vectors = read_vectors(settings.text.vectors).content if settings.text.vectors else ""
    scored = [
        dataset,
        *(
            name
            for name in datasets[dataset].also_scored
            if name in profile.datasets or datasets[name].own or datasets[dataset].own
        ),
    ]
    data = [_data(name, settings, profile, datasets[name], vectors, seed) for name in scored]
    data[0].pretraining = _pretraining(data[0], settings)
    settings = settings.model_copy(update={"cp_split": data[0].table.cp_split})
    own_code = _own_code(settings)
    return Run(
        id=_name(settings, seed, data[0], own_code),
        row=row,
        seed=seed,
        settings=settings,
        data=data,
        synthetic=profile.synthetic is not None and not datasets[dataset].own,
        own_code=own_code,
        shared_code=shared_code(dataset, settings, datasets),
        keep_weights=keep,
        memory=memory_bytes(settings),
    )
