"""The names of a run and of its tables and features, and the inputs that each is made from.

A run's name is a digest of the settings that it reads, its seed, its table, the revisions of its
components, and the content of the user's code and model folders. No name needs the data itself, so
a clone without the data still finds the committed records.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.common import PIXELS, CpSplit, Features
from pipeline.config.params import Synthetic
from pipeline.config.plan_files import Run
from pipeline.config.refs import DataRef, GridRef, PretrainRef, TableRef, TextRef, VectorsRef
from pipeline.config.registry import (
    code_of,
    network_of,
    pretrained_models,
    revisions_of,
)
from pipeline.config.settings import Settings
from pipeline.config.used_settings import without_unread
from pipeline.datasets.catalogue import Catalogue, Dataset
from pipeline.datasets.download.sources import SOURCES
from pipeline.planning.pins import Inputs
from pipeline.runs.ensembles import ensemble_name
from pipeline.store.digests import MadeFrom, digest


def generator_name(synthetic: Synthetic) -> str:
    return digest([synthetic.changed(), revisions_of(["generator"])])


def _readers(dataset: Dataset) -> list[str]:
    names = [dataset.revision_key]
    if dataset.built:
        names.append("reader/cp")
    if dataset.folds:
        names.append("reader/folds")
    return names


def _encoders(features: Features) -> list[str]:
    if features.regions:
        return ["encoder/regions"]
    if features.encoder == PIXELS:
        return ["encoder/pixels"]
    names = [f"encoder/{tower.library}" for tower in features.towers]
    if features.finetune:
        names.append("encoder/tuned")
    return names


@dataclass(frozen=True)
class DataRefs:
    """Makes the references to one profile's tables and features."""

    datasets: Catalogue
    synthetic: Synthetic | None
    inputs: Inputs

    def identities(self, dataset: Dataset) -> list[object]:
        """What names each of its sources, that of the images first."""
        if dataset.user_dataset:
            return [dataset.user_dataset.pictures, dataset.user_dataset.rows]
        if self.synthetic:
            return [generator_name(self.synthetic) for _ in dataset.sources]
        return [SOURCES[name].identity for name in dataset.sources]

    def images(self, dataset: Dataset) -> MadeFrom:
        source = dataset.sources[0]
        if dataset.user_dataset is None:
            return {f"source/{source}": self.inputs.source(source)}
        images = {f"images/{source}": dataset.user_dataset.pictures}
        return images | revisions_of(["encoder/deep_images"] if dataset.user_dataset.deep else [])

    def table(self, name: str, rule: CpSplit, seed: int, for_search: bool = False) -> TableRef:
        dataset = self.datasets[name]
        rule = rule if dataset.built else CpSplit()
        fold = seed % dataset.folds if dataset.folds else None
        named_by = [self.identities(dataset), rule.changed()]
        made_from, labels = revisions_of(_readers(dataset)), {}
        if for_search:
            named_by.append(["search"])
            made_from |= revisions_of(["reader/search"])
        if dataset.user_dataset:
            made_from[f"rows/{dataset.sources[0]}"] = dataset.user_dataset.rows
            labels[f"labels/{dataset.sources[0]}"] = dataset.user_dataset.labels
        else:
            made_from |= {f"source/{x}": self.inputs.source(x) for x in dataset.sources}
        return TableRef(
            key=f"{name}-{digest(named_by if fold is None else [*named_by, fold])}",
            private=dataset.private,
            made_from=made_from,
            labels=labels,
            dataset=name,
            cp_split=rule,
            user_dataset=dataset.user_dataset,
            fold=fold,
            changed_priors=dataset.changed_priors,
            for_search=for_search,
        )

    def grid(self, name: str, features: Features) -> GridRef:
        dataset = self.datasets[name]
        source = dataset.sources[0]
        if features.finetune:  # training pools its grid
            features = features.unpooled
        made_from = self.images(dataset) | revisions_of(_encoders(features))
        if dataset.user_dataset and not features.regions:
            levels = features.levels or dataset.user_dataset.levels
            window = features.window or dataset.user_dataset.entry.window
            features = features.model_copy(update={"levels": levels, "window": window})
            made_from[f"window/{source}"] = digest(window)  # a test set's is in no run's name
        for place, model in enumerate(features.models, 1):
            made_from[f"model/image {place}"] = self.inputs.model(model)
        if features.regions:
            folder = Path(dataset.user_dataset.entry.images) if dataset.user_dataset else None
            content = self.inputs.regions(features.regions, source, folder, dataset.private)
            made_from[f"regions/{source}"] = content
        return GridRef(
            key=f"{source}-{digest([self.identities(dataset)[0], features.changed()])}",
            private=dataset.private,
            made_from=made_from,
            source=source,
            features=features,
        )

    def text(self, table: TableRef, encoder: str, length: int) -> TextRef:
        model = {"model/text": self.inputs.model(encoder)}
        return TextRef(
            key=f"{table.dataset}-text-{digest([table.key, encoder, length])}",
            private=table.private,
            made_from=table.made_from | model | revisions_of(["encoder/text"]),
            table=table,
            encoder=encoder,
            length=length,
        )

    def vectors(self, table: TableRef, file: str) -> VectorsRef:
        content = self.inputs.vectors(file)
        return VectorsRef(
            key=f"{table.dataset}-words-{digest([table.key, content])}",
            private=table.private,
            made_from=table.made_from | revisions_of(["encoder/vectors"]),
            table=table,
            file=file,
            content=content,
        )

    def pretraining(self, data: DataRef, settings: Settings) -> PretrainRef | None:
        if data.grid is None or (step := network_of(settings).pretraining) is None:
            return None
        values = step.settings.of(settings).model_dump(mode="json")
        named_by = [data.table.key, data.grid.key, values, revisions_of([step.name])]
        return PretrainRef(
            key=f"{data.table.dataset}-{digest(named_by)}",
            private=data.table.private,
            made_from=data.table.made_from | data.grid.made_from,
            table=data.table,
            grid=data.grid,
            settings=settings,
        )

    def of(self, dataset: str, settings: Settings, seed: int, for_search: bool) -> DataRef:
        data = DataRef(table=self.table(dataset, settings.cp_split, seed, for_search))
        if settings.trained:
            data.grid = self.grid(dataset, settings.features)
        if settings.text.encoder:
            data.text = self.text(data.table, settings.text.encoder, settings.text.length)
        if settings.text.vectors:
            data.vectors = self.vectors(data.table, settings.text.vectors)
        return data


def _named_by(settings: Settings, data: DataRef, code: MadeFrom, inputs: Inputs) -> str:
    changed = settings.changed()
    if data.vectors:  # by their content, wherever they lie
        changed["text"]["vectors"] = data.vectors.content
    folders = [inputs.model(x) for x in pretrained_models(settings) if inputs.is_folder(x)]
    if settings.model:  # a server's address is no part of what it replies
        changed = settings.asking | {"blind": settings.blind, "boxes": settings.boxes}
        folders = [inputs.model(x) for x in pretrained_models(settings)]
    return digest([changed, data.table.key, code, folders])


def _shared_components(settings: Settings) -> list[str]:
    if settings.made_elsewhere or settings.model:
        return ["metrics", "predictions"]
    return ["metrics", "loop", "tokenizer"] if settings.trained else ["metrics"]


def _scored(dataset: str, refs: DataRefs, listed: Collection[str]) -> list[str]:
    """A built-in further test set counts only if the profile lists it."""
    datasets = refs.datasets
    further = [
        name
        for name in datasets[dataset].also_scored
        if name in listed or datasets[name].user_dataset or datasets[dataset].user_dataset
    ]
    return [dataset, *further]


def make_run(
    row: str,
    settings: Settings,
    dataset: str,
    seed: int,
    refs: DataRefs,
    listed: Collection[str] = (),
    trial: int = 0,
) -> Run:
    """`listed` are the profile's datasets. A `trial` of a search has no test set at all."""
    settings = without_unread(settings, refs.datasets[dataset].built)
    scored = [dataset] if trial else _scored(dataset, refs, listed)
    data = [refs.of(name, settings, seed, for_search=bool(trial)) for name in scored]
    data[0].pretraining = refs.pretraining(data[0], settings)
    code = code_of(settings, refs.inputs.file)
    named_by, models = _named_by(settings, data[0], code, refs.inputs), {}
    if settings.trained:
        loaded = network_of(settings).settings.of(settings).pretrained_models()
        for place, name in enumerate(loaded, 1):
            models[f"model/network {place}"] = refs.inputs.model(name)
    if settings.model:
        models = (
            {} if settings.endpoint else {"model/generative": refs.inputs.model(settings.model)}
        )
        for each in data:
            models |= refs.images(refs.datasets[each.table.dataset])
    return Run(
        id=digest([named_by, seed]),
        row=row,
        seed=seed,
        settings=settings,
        data=data,
        synthetic=refs.synthetic is not None and not refs.datasets[dataset].user_dataset,
        named_by=named_by,
        code=code,
        revisions=revisions_of(_shared_components(settings)),
        loaded=models,
        trial=trial,
    )


def awaiting(run: Run, trials: list[str]) -> Run:
    """A placeholder for the run that the trials will choose. No record ever has its name."""
    placeholder = run.model_copy(update={"named_by": digest(trials), "awaits": trials})
    return with_seed(placeholder, run.seed)


def with_seed(run: Run, seed: int) -> Run:
    """The same run with another seed. A run on a fold has none, since its seed is its fold."""
    members = [with_seed(x, x.seed + (seed - run.seed) * x.seed_step) for x in run.members]
    name = ensemble_name(members) if members else digest([run.named_by, seed])
    return run.model_copy(update={"id": name, "seed": seed, "members": members})
