"""A run's name: a digest of what it does.

That is the settings which it reads, its seed, its table, the revisions of its own components, and
the content of the user's code and model folders.
"""

from collections.abc import Collection

from pipeline.config.plan_files import Run
from pipeline.config.reading import without_unread
from pipeline.config.refs import DataRef
from pipeline.config.registry import naming_components, network_of, pretrained_models, users_classes
from pipeline.config.settings import Settings
from pipeline.planning.data_refs import DataRefs, revisions_of
from pipeline.planning.fingerprint import source_hashes
from pipeline.planning.pins import Inputs
from pipeline.store.digests import digest


def _named_by(settings: Settings, data: DataRef, inputs: Inputs) -> str:
    changed = settings.changed()
    if data.vectors:  # by their content, wherever they lie
        changed["text"]["vectors"] = data.vectors.content
    code: dict[str, str] = revisions_of(naming_components(settings))
    for name, kind in users_classes(settings).items():
        code |= source_hashes(name, kind)
    folders = [inputs.model(x) for x in pretrained_models(settings) if inputs.is_folder(x)]
    return digest([changed, data.table.key, code, folders])


def _shared_components(settings: Settings) -> list[str]:
    if settings.made_elsewhere:
        return ["metrics", "predictions"]
    return ["metrics", "loop", "tokenizer"] if settings.trained else ["metrics"]


def _scored(dataset: str, refs: DataRefs, listed: Collection[str]) -> list[str]:
    """A built-in further test set counts only if the profile lists it."""
    datasets = refs.datasets
    further = [
        name
        for name in datasets[dataset].also_scored
        if name in listed or datasets[name].own or datasets[dataset].own
    ]
    return [dataset, *further]


def make_run(
    row: str,
    settings: Settings,
    dataset: str,
    seed: int,
    refs: DataRefs,
    listed: Collection[str] = (),
) -> Run:
    """`listed` are the profile's datasets."""
    settings = without_unread(settings, refs.datasets[dataset].built)
    data = [refs.of(name, settings, seed) for name in _scored(dataset, refs, listed)]
    data[0].pretraining = refs.pretraining(data[0], settings)
    named_by, models = _named_by(settings, data[0], refs.inputs), {}
    if settings.trained:
        loaded = network_of(settings).settings.of(settings).pretrained_models()
        for place, name in enumerate(loaded, 1):
            models[f"model/network {place}"] = refs.inputs.model(name)
    return Run(
        id=digest([named_by, seed]),
        row=row,
        seed=seed,
        settings=settings,
        data=data,
        synthetic=refs.synthetic is not None and not refs.datasets[dataset].own,
        named_by=named_by,
        revisions=revisions_of(_shared_components(settings)),
        models=models,
    )


def _ensemble_name(members: list[Run]) -> str:
    return digest([sorted(member.id for member in members), revisions_of(["ensemble"])])


def make_ensemble(row: str, settings: Settings, seed: int, members: list[Run]) -> Run:
    first = members[0]
    settings = without_unread(settings).model_copy(update={"cp_split": first.settings.cp_split})
    return Run(
        id=_ensemble_name(members),
        row=row,
        seed=seed,
        settings=settings,
        data=[DataRef(table=data.table) for data in first.data],
        synthetic=first.synthetic,
        members=members,
    )


def with_seed(run: Run, seed: int) -> Run:
    """Not for a run on a fold, whose table goes with its seed."""
    members = [with_seed(x, x.seed + (seed - run.seed) * x.seed_step) for x in run.members]
    name = _ensemble_name(members) if members else digest([run.named_by, seed])
    return run.model_copy(update={"id": name, "seed": seed, "members": members})
