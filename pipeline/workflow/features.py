"""Encoded images and text, word vectors and pre-trained weights, each made once for all runs."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import pandas as pd

from pipeline.config.common import CEDO_REGIONS, GLOVE, PIXELS
from pipeline.config.params import Execution
from pipeline.config.plan_files import DataPlan, SourceStatus, Status
from pipeline.config.refs import GridRef, PretrainRef, Ref, TableRef, TextRef, VectorsRef
from pipeline.config.registry import network_of
from pipeline.console import progress_bar, say
from pipeline.datasets.catalogue import dataset_of, glove_source
from pipeline.datasets.download.checks import image_names
from pipeline.datasets.download.sources import ALL_WORDS, REGIONS, SOURCES, WORDS
from pipeline.datasets.prepared import read_table
from pipeline.datasets.readers.regions import read_regions, region_files
from pipeline.datasets.readers.word_vectors import read_extracts, read_file
from pipeline.datasets.table import part
from pipeline.datasets.user.checked import pictures_digest
from pipeline.errors import Unavailable, UserError
from pipeline.features.arrays import is_whole, read_stored, write_grid, write_rows
from pipeline.features.pixels import grey_pixels
from pipeline.features.tokenizer import split_words
from pipeline.planning.estimates import grid_bytes
from pipeline.planning.pins import Inputs
from pipeline.runs.files import why_missing
from pipeline.store.digests import require_planned
from pipeline.store.documents import Made
from pipeline.store.files import require_room
from pipeline.store.project import Project
from pipeline.workflow.executors import Work, offload, offload_one

Item = TypeVar("Item")


def _tracked(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=label)


def _source_folder(project: Project, source: str) -> Path:
    return SourceStatus.so_far(project.sources).whole_folder(source)


def _table(project: Project, ref: TableRef) -> pd.DataFrame:
    if error := why_missing(project, ref, ref.dataset):
        raise error
    return read_table(project, ref)


def _images(project: Project, plan: DataPlan, source: str) -> list[str]:
    if source not in plan.user_datasets:
        return image_names(SOURCES[source], _source_folder(project, source))
    whole_tables = (ref for ref in plan.tables if not ref.for_search)
    ref = next(ref for ref in whole_tables if dataset_of(ref).sources[0] == source)
    return sorted(set(_table(project, ref)["image"]))


def _region_files(project: Project, grid: GridRef) -> list[Path]:
    if grid.features.regions == CEDO_REGIONS:
        path = _source_folder(project, REGIONS[grid.source])
    else:
        path = _source_folder(project, grid.source) / str(grid.features.regions)
    if not (files := region_files(path)):
        raise UserError(f"features.regions: there is no TSV or ZIP file at {path}")
    return files


def _encode_images(project: Project, plan: DataPlan, grids: list[GridRef]) -> None:
    """Store the features of `grids`, which differ only in their size."""
    grid, features = grids[0], grids[0].features
    folder = _source_folder(project, grid.source)
    names = _images(project, plan, grid.source)
    if features.regions:
        files = _region_files(project, grid)
        say(f"Reading the regions of {len(names):,} images of {grid.source}")
        rows = read_regions(files, names)
    elif features.encoder == PIXELS:
        rows = enumerate(grey_pixels(folder / name, features) for name in names)
    else:
        from pipeline.features.encoder import open_encoder, write_grids
        from pipeline.training.machine import use_device

        encoder = open_encoder(features, use_device(plan.execution))
        say(f"Encoding {len(names):,} images of {grid.source} with {features.name}")
        return write_grids(encoder, folder, names, project, grids)
    rows = _tracked(rows, grid.source, len(names))
    write_rows(grid.folder(project), grid.key, names, rows, grid.made_from)


def _encode_text(project: Project, plan: DataPlan, ref: TextRef) -> None:
    table = _table(project, ref.table)
    from pipeline.features.text_encoder import TextEncoder
    from pipeline.training.machine import use_device

    texts = sorted({*table["question"], *part(table, "train")["answer"]})
    encoder = TextEncoder(ref.encoder, ref.length, use_device(plan.execution))
    say(f"Encoding {len(texts):,} questions and answers of {ref.table.dataset} with {ref.encoder}")
    write_grid(ref.folder(project), ref.key, texts, encoder.encode_all(texts), ref.made_from)


def _pick_vectors(project: Project, ref: VectorsRef) -> None:
    words = set(split_words(_table(project, ref.table)["question"].unique()))
    if ref.file == GLOVE and glove_source(ref.table) == ALL_WORDS:
        vectors = read_file(_source_folder(project, ALL_WORDS) / SOURCES[ALL_WORDS].unpacked, words)
    elif ref.file == GLOVE:
        vectors = read_extracts(_source_folder(project, WORDS))
    elif (path := project.root / Path(ref.file).expanduser()).is_file():
        vectors = read_file(path, words)
    else:
        raise Unavailable(f"the word vectors {path} are not here")
    if not (covered := len(words & vectors.keys())):
        raise UserError(f"'{ref.file}' has a vector for none of its questions' words")
    say(f"{ref.table.dataset}: {covered:,} of {len(words):,} words have a vector in {ref.file}")
    rows = enumerate(vectors.values())
    write_rows(ref.folder(project), ref.key, list(vectors), rows, ref.made_from, "<f4")


def require_planned_files(project: Project, plan: DataPlan, ref: Ref) -> None:
    """Hash the user's images, model folders, regions or word vectors behind `ref` again."""
    inputs = Inputs(project)
    if isinstance(ref, VectorsRef):
        require_planned({ref.file: ref.content}, {ref.file: inputs.vectors(ref.file)})
    if isinstance(ref, TextRef):
        require_planned(ref.made_from, {"model/text": inputs.model(ref.encoder)})
    if isinstance(ref, GridRef):
        features, source, folder = ref.features, ref.source, None
        now = {f"model/image {n}": inputs.model(x) for n, x in enumerate(features.models, 1)}
        if pinned := plan.user_datasets.get(source):
            images = _source_folder(project, source), _images(project, plan, source)
            now[f"images/{source}"], folder = pictures_digest(*images), Path(pinned.entry.images)
        if features.regions:
            now[f"regions/{source}"] = inputs.regions(features.regions, source, folder, ref.private)
        require_planned(ref.made_from, now)


def _as_planned(project: Project, plan: DataPlan, refs: list[Ref], work: Work) -> None:
    """Keep what `work` makes only if its files were the planned ones, before it and after it."""
    require_planned_files(project, plan, refs[0])
    require_room(
        refs[0].folder(project), sum(grid_bytes(plan, x) for x in refs if isinstance(x, GridRef))
    )
    work()
    try:
        require_planned_files(project, plan, refs[0])
    except UserError:
        for ref in refs:
            ref.clear(project)
        raise


def make_features(project: Project, plan: DataPlan) -> Status:
    def is_missing(ref: Ref) -> bool:
        return not (ref.is_made(project) and is_whole(ref.folder(project), ref.key))

    project.features.mkdir(parents=True, exist_ok=True)
    passes: dict[object, list[GridRef]] = {}
    for grid in filter(is_missing, plan.grids):
        passes.setdefault((grid.source, grid.features.unpooled), []).append(grid)
    jobs: list[tuple[str, list[Ref], Work]] = []
    for grids in passes.values():
        jobs.append((grids[0].source, [*grids], partial(_encode_images, project, plan, grids)))
    for text in filter(is_missing, plan.texts):
        jobs.append((text.table.dataset, [text], partial(_encode_text, project, plan, text)))
    for vectors in filter(is_missing, plan.vectors):
        jobs.append((vectors.table.dataset, [vectors], partial(_pick_vectors, project, vectors)))
    status = Status()
    errors = offload(
        project,
        plan.execution,
        [partial(_as_planned, project, plan, refs, work) for _, refs, work in jobs],
    )
    for (name, refs, _), error in zip(jobs, errors, strict=True):
        if error:
            say(f"No features for {name}: {error}")
            for ref in refs:
                status.note(ref.key, error)
    return status


def _pretrain(project: Project, ref: PretrainRef, execution: Execution) -> None:
    from pipeline.training.checkpoint import save_tensors
    from pipeline.training.data import Images
    from pipeline.training.machine import use_device

    step = network_of(ref.settings).pretraining
    assert step is not None
    train = part(read_table(project, ref.table), "train")
    # One thread, so that the weights are the same whatever the number of cores.
    images = Images(*read_stored(project, ref.grid), use_device(execution, threads=1))
    features = images.take(train["image"].drop_duplicates().map(images.rows).to_numpy(copy=True))
    say(f"Pre-training {ref.settings.network} on {len(features):,} images of {ref.table.dataset}")
    weights, losses = step.code()(train, features, step.settings.of(ref.settings))
    ref.clear(project)
    save_tensors(ref.path(project), weights, {"losses": losses})
    Made(made_from=ref.made_from).write(ref.note_path(project))
    for name, values in losses.items():
        say(f"  {name} loss: {fmean(values[:10]):.3g} at first, {fmean(values[-10:]):.3g} at last")


def make_pretrained(project: Project, plan: DataPlan) -> Status:
    status = Status()
    project.pretrained.mkdir(parents=True, exist_ok=True)
    for ref in plan.pretrainings:
        if not (ref.table.is_made(project) and ref.grid.is_made(project)):
            continue  # `train` names the missing data
        try:
            if not ref.is_made(project):
                work = partial(_pretrain, project, ref, plan.execution)
                offload_one(project, plan.execution, work)
        except UserError as error:
            status.note(ref.key, error)
            say(f"{ref.settings.network} cannot be pre-trained on {ref.table.dataset}: {error}")
    return status
