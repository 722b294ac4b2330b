"""The tables and features of a run: their names, and the inputs that each is made from.

No name needs the data itself, so a clone without it still finds the committed records.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.common import PIXELS, CpSplit, Features
from pipeline.config.params import Synthetic
from pipeline.config.refs import DataRef, GridRef, PretrainRef, TableRef, TextRef, VectorsRef
from pipeline.config.registry import all_revisions, network_of
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import Catalogue, Dataset
from pipeline.datasets.download.sources import SOURCES
from pipeline.planning.pins import Inputs
from pipeline.store.digests import digest
from pipeline.store.freshness import MadeFrom


def revisions_of(components: Iterable[str]) -> MadeFrom:
    revisions = all_revisions()
    return {f"revision/{name}": str(revisions[name]) for name in components}


def generator_name(synthetic: Synthetic) -> str:
    return digest([synthetic.changed(), revisions_of(["generator"])])


def _readers(dataset: Dataset) -> list[str]:
    names = [dataset.reader.partition(":")[0].rpartition(".")[2]]
    if dataset.built:
        names.append("cp")
    if dataset.folds:
        names.append("folds")
    return [f"reader/{name}" for name in names]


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
    """Makes them for one profile."""

    datasets: Catalogue
    synthetic: Synthetic | None
    inputs: Inputs

    def identities(self, dataset: Dataset) -> list[object]:
        """What names each of its sources, that of the images first."""
        if dataset.own:
            return [dataset.own.pictures, dataset.own.rows]
        if self.synthetic:
            return [generator_name(self.synthetic) for _ in dataset.sources]
        return [SOURCES[name].identity for name in dataset.sources]

    def _images(self, dataset: Dataset) -> MadeFrom:
        source = dataset.sources[0]
        if dataset.own is None:
            return {f"source/{source}": self.inputs.source(source)}
        images = {f"images/{source}": dataset.own.pictures}
        return images | revisions_of(["encoder/deep_images"] if dataset.own.deep else [])

    def table(self, name: str, rule: CpSplit, seed: int) -> TableRef:
        dataset = self.datasets[name]
        rule = rule if dataset.built else CpSplit()
        fold = seed % dataset.folds if dataset.folds else None
        named_by = [self.identities(dataset), rule.changed()]
        made_from, labels = revisions_of(_readers(dataset)), {}
        if dataset.own:
            made_from[f"rows/{dataset.sources[0]}"] = dataset.own.rows
            labels[f"labels/{dataset.sources[0]}"] = dataset.own.labels
        else:
            made_from |= {f"source/{x}": self.inputs.source(x) for x in dataset.sources}
        return TableRef(
            key=f"{name}-{digest(named_by if fold is None else [*named_by, fold])}",
            private=dataset.private,
            made_from=made_from,
            labels=labels,
            dataset=name,
            cp_split=rule,
            own=dataset.own,
            fold=fold,
            changed_priors=dataset.changed_priors,
        )

    def grid(self, name: str, features: Features) -> GridRef:
        dataset = self.datasets[name]
        source = dataset.sources[0]
        if features.finetune:  # training pools its grid
            features = features.unpooled
        made_from = self._images(dataset) | revisions_of(_encoders(features))
        if dataset.own and not features.regions:
            levels = features.levels or dataset.own.levels
            window = features.window or dataset.own.entry.window
            features = features.model_copy(update={"levels": levels, "window": window})
            made_from[f"window/{source}"] = digest(window)  # a test set's is in no run's name
        for place, model in enumerate(features.models, 1):
            made_from[f"model/image {place}"] = self.inputs.model(model)
        if features.regions:
            folder = Path(dataset.own.entry.images) if dataset.own else None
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

    def of(self, dataset: str, settings: Settings, seed: int) -> DataRef:
        data = DataRef(table=self.table(dataset, settings.cp_split, seed))
        if settings.trained:
            data.grid = self.grid(dataset, settings.features)
        if settings.text.encoder:
            data.text = self.text(data.table, settings.text.encoder, settings.text.length)
        if settings.text.vectors:
            data.vectors = self.vectors(data.table, settings.text.vectors)
        return data
