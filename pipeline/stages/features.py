"""features: encode each source's images, and each table's text, once for each encoder."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from pipeline.config.plan_files import (
    DataPlan,
    GridRef,
    SourceStatus,
    Status,
    TableRef,
    TextRef,
    VectorsRef,
)
from pipeline.config.settings import CEDO_REGIONS, GLOVE, PIXELS
from pipeline.console import progress_bar, say
from pipeline.datasets.download.checks import image_names
from pipeline.datasets.download.sources import REGIONS, SOURCES, WORDS
from pipeline.datasets.prepared import dataset_of, read_table
from pipeline.datasets.readers.regions import read_regions, region_files
from pipeline.datasets.readers.word_vectors import (
    VQA_CE_WORDS,
    lacks_words,
    read_extracts,
    read_file,
)
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.features.arrays import is_whole, write_grid, write_rows
from pipeline.features.pixels import grey_pixels
from pipeline.features.tokenizer import split_words
from pipeline.files import digest
from pipeline.project import Project
from pipeline.runs.offload import offload

Item = TypeVar("Item")
_STAMPS = {"transformers": "transformer", "open_clip": "open_clip"}
Job = tuple[str, partial[None]]
"""A hash of what the stored features depend on, and the call that makes them."""


class _Pending(NamedTuple):
    key: str
    name: str
    stamp: str
    make: partial[None]


def _tracked(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=label)


def _images(project: Project, plan: DataPlan, source: str, folder: Path) -> list[str]:
    if source not in plan.own:
        return image_names(SOURCES[source], folder)
    ready = Status.read(project.prepared_status).ready
    for ref in plan.tables:
        if ref.key in ready and dataset_of(ref).sources[0] == source:
            return sorted(set(read_table(project.prepared, ref)["image"]))
    raise UserError("its table could not be prepared")


def _regions(project: Project, grid: GridRef, folder: Path) -> Path:
    if grid.features.regions == CEDO_REGIONS:
        return _source_folder(project, REGIONS[grid.source])
    return folder / str(grid.features.regions)


def _encode(project: Project, plan: DataPlan, folder: Path, *grids: GridRef) -> None:
    """Several `grids` differ only in their side."""
    grid, features = grids[0], grids[0].features
    names = _images(project, plan, grid.source, folder)
    if features.regions:
        say(f"Reading the regions of {len(names):,} images of {grid.source}")
        rows = read_regions(region_files(_regions(project, grid, folder)), names)
    elif features.encoder == PIXELS:
        rows = enumerate(grey_pixels(folder / x, features.size, features.window) for x in names)
    else:
        from pipeline.features.encoder import open_encoder
        from pipeline.features.grids import write_grids
        from pipeline.training.machine import use_device

        encoder = open_encoder(features, use_device(plan.device))
        say(f"Encoding {len(names):,} images of {grid.source} with {features.name}")
        sides = {x.key: x.features.grid for x in grids}
        return write_grids(encoder, folder, names, project.features, sides)
    write_rows(project.features, grid.key, names, _tracked(rows, grid.source, len(names)))


def _encode_text(project: Project, ref: TextRef, device: str) -> None:
    from pipeline.features.text_encoder import TextEncoder
    from pipeline.features.weights_hash import weights_hash
    from pipeline.training.machine import use_device

    table = read_table(project.prepared, ref.table)
    texts = sorted({*table["question"], *part(table, "train")["answer"]})
    encoder = TextEncoder(ref.encoder, ref.length, use_device(device))
    say(f"Encoding {len(texts):,} questions and answers of {ref.table.dataset} with {ref.encoder}")
    write_grid(
        project.features, ref.key, texts, encoder.encode_all(texts), weights_hash(encoder.model)
    )


def _pick_vectors(project: Project, ref: VectorsRef, path: Path) -> None:
    words = set(split_words(read_table(project.prepared, ref.table)["question"].unique()))
    found = read_extracts(path) if ref.file == GLOVE else read_file(path, words)
    if not (covered := len(words & found.keys())):
        raise UserError(f"'{ref.file}' has a vector for none of its questions' words")
    say(f"{ref.table.dataset}: {covered:,} of {len(words):,} words have a vector in {ref.file}")
    write_rows(
        project.features, ref.key, list(found), enumerate(found.values()), ref.content, "<f4"
    )


def _source_folder(project: Project, source: str) -> Path:
    sources = SourceStatus.read(project.sources)
    if source not in sources.ready:
        raise UserError(sources.problems[source])
    return Path(sources.folders[source])


def _table_hash(project: Project, ref: TableRef) -> str:
    tables = Status.read(project.prepared_status)
    if ref.key not in tables.ready:
        raise UserError(tables.problems[ref.key])
    return tables.ready[ref.key]


def _grid_job(project: Project, plan: DataPlan, grid: GridRef) -> Job:
    folder, sources = _source_folder(project, grid.source), SourceStatus.read(project.sources)
    stamp: list[object] = [sources.ready[grid.source], plan.code["encoder"]]
    if grid.features.regions:
        if not (files := region_files(path := _regions(project, grid, folder))):
            raise UserError(f"features.regions: there is no TSV or ZIP file at {path}")
        stamp += [plan.code["regions"], [(file.name, file.stat().st_size) for file in files]]
    elif grid.features.encoder == PIXELS:
        stamp.append(plan.code["pixels"])
    else:
        libraries = sorted({x.library for x in grid.features.towers} - {"timm"})
        stamp += [plan.code[_STAMPS[name]] for name in libraries]
    return digest(stamp), partial(_encode, project, plan, folder, grid)


def _text_job(project: Project, plan: DataPlan, ref: TextRef) -> Job:
    stamp = digest([_table_hash(project, ref.table), plan.code["text_encoder"]])
    return stamp, partial(_encode_text, project, ref, plan.device)


def _vectors_job(project: Project, plan: DataPlan, ref: VectorsRef) -> Job:
    if lacks_words(ref):
        raise UserError(VQA_CE_WORDS)
    if ref.file == GLOVE:
        path = _source_folder(project, WORDS)
    elif not (path := project.root / Path(ref.file).expanduser()).is_file():
        raise UserError(f"the word vectors {path} are not here")
    stamp = digest([_table_hash(project, ref.table), plan.code["vectors"]])
    return stamp, partial(_pick_vectors, project, ref, path)


def _note(status: Status, key: str, name: str, problem: str) -> None:
    status.problems[key] = problem
    say(f"No features for {name}: {problem}")


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    made = Status.so_far(project.features_status).ready
    # Grids that this plan does not need stay listed, so that `only` never costs an encoding.
    status = Status(
        ready={key: stamp for key, stamp in made.items() if is_whole(project.features, key)}
    )
    jobs = [(x.key, x.source, partial(_grid_job, project, plan, x)) for x in plan.grids]
    jobs += [(x.key, x.table.dataset, partial(_text_job, project, plan, x)) for x in plan.texts]
    jobs += [
        (x.key, x.table.dataset, partial(_vectors_job, project, plan, x)) for x in plan.vectors
    ]
    passes = {x.key: (x.source, x.features.unpooled) for x in plan.grids}
    pending: dict[object, list[_Pending]] = {}
    for key, name, job in jobs:
        try:
            stamp, make = job()
        except UserError as error:
            if key not in status.ready:  # one made earlier still holds without its source
                _note(status, key, name, str(error))
            continue
        if status.ready.get(key) != stamp:
            status.ready.pop(key, None)
            pending.setdefault(passes.get(key, key), []).append(_Pending(key, name, stamp, make))
    # Grids that share a pass are further arguments to the first one's call.
    works = [partial(x.make, *(y.make.args[-1] for y in more)) for x, *more in pending.values()]
    for group, problem in zip(
        pending.values(), offload(project, plan.execution, works), strict=True
    ):
        for key, name, stamp, _ in group:
            if problem:
                _note(status, key, name, problem)
            else:
                status.ready[key] = stamp
        status.write(project.features_status)
    status.write(project.features_status)
