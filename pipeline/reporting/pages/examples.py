"""cases.html: test questions with their images, true answers and boxes, and each row's.

It shows dataset images, so git ignores it and its folder. Each study's questions on each dataset
are a script of their own, which the page loads when they are chosen.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.plan_files import Run, SourceStatus
from pipeline.config.refs import TableRef
from pipeline.datasets.images import open_image
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import BOX, has_boxes, part
from pipeline.reporting.measured import Entry
from pipeline.reporting.pages.rendering import render
from pipeline.reporting.studies import Study, marked
from pipeline.store.digests import MadeFrom, digest, sha256
from pipeline.store.documents import Document, Made
from pipeline.store.files import atomic, make_way, remove, write_text
from pipeline.store.project import Project

PAGE = "cases.html"
FOLDER = "cases"
SIDE = 320
MOST_QUESTIONS = 2000


def _firsts(study: Study, dataset: str) -> list[Entry]:
    """Each row's first finished seed. Rows with another split than the first's are left out."""
    entries = [
        next((x for x in seeds if x.scored), None) for seeds in study.by_dataset[dataset].values()
    ]
    own = [entry for entry in entries if entry and entry.run.dataset == dataset]
    return [entry for entry in own if entry.run.data[0].table.key == own[0].run.data[0].table.key]


def _thumbnails(folder: Path, table: TableRef, images: Path, names: list[str]) -> dict[str, str]:
    """They are named by the digest of the source, so one that is there is fresh."""
    own = table.user_dataset
    sources = [content for key, content in table.made_from.items() if key.startswith("source/")]
    shades = (own.entry.window, own.levels) if own else (None, None)
    inner = digest([own.pictures if own else sources[:1], shades])
    files = {name: f"{inner}/{digest(name)}.jpg" for name in names}
    for name, file in files.items():
        if not (folder / file).exists():
            picture = open_image(images / name, *shades)
            picture.thumbnail((SIDE, SIDE))
            with atomic(folder / file, listed=False, durable=False) as scratch:
                picture.save(scratch, "jpeg", quality=80)
    return files


def _row(study: Study, entry: Entry, kept: np.ndarray) -> dict[str, Any]:
    assert entry.record is not None
    result = entry.record.held_out_result(entry.run.dataset)
    predicted = result.predicted().take(kept)
    places = {int(row): place for place, row in enumerate(kept)}
    maps = entry.details.maps if entry.details else []
    choices, answers = pd.factorize(predicted.answers)
    return {
        "name": study.name(entry.run.row),
        "seed": entry.run.seed,
        "answers": [answer[:300] for answer in answers],
        "choices": choices.tolist(),
        "right": result.is_correct()[kept].astype(int).tolist(),
        "boxes": None if predicted.boxes is None else predicted.boxes.round(3).tolist(),
        "maps": {places[each.row]: each.model_dump() for each in maps},
    }


def _questions(study: Study, entries: list[Entry], folder: Path, images: Path) -> dict[str, Any]:
    """Past `MOST_QUESTIONS`, so many evenly spaced, with those that have a map."""
    table = entries[0].run.data[0].table
    test = part(read_table(study.project, table), "test")
    mapped = [each.row for entry in entries if entry.details for each in entry.details.maps]
    spaced = np.linspace(0, len(test) - 1, min(len(test), MOST_QUESTIONS)).round()
    kept = np.union1d(spaced, mapped).astype(int)
    shown = test.iloc[kept]
    figures = study.plan.figures
    files = _thumbnails(folder, table, images, sorted(set(shown["image"])))
    first = [*figures.cases, *figures.mapped, *figures.failures[::-1], study.base(table.dataset)]
    entries = sorted(
        entries, key=lambda x: first.index(x.run.row) if x.run.row in first else len(first)
    )
    return {
        "total": len(test),
        "images": [f"{FOLDER}/{files[name]}" for name in shown["image"]],
        "questions": shown["question"].tolist(),
        "answers": shown["answer"].tolist(),
        "boxes": shown[BOX].round(3).to_numpy().tolist() if has_boxes(shown) else None,
        "rows": [_row(study, entry, kept) for entry in entries],
    }


def _inputs(study: Study, entries: list[Entry], code: str) -> MadeFrom:
    runs = [
        [study.name(x.run.row), x.record.content, len(x.details.maps) if x.details else 0]
        for x in entries
        if x.record
    ]
    table = entries[0].run.data[0].table
    shades = (
        table.user_dataset.model_dump(mode="json", include={"pictures", "levels", "entry"})
        if table.user_dataset
        else None
    )
    return table.inputs | {
        "code": code,
        "runs": digest([runs, shades, study.plan.figures.model_dump(), study.plan.base]),
    }


def _script(study: Study, entries: list[Entry], folder: Path, images: Path, code: str) -> Path:
    script = folder / f"{study.plan.name}.{entries[0].run.dataset}.js"
    note = script.with_suffix(".json")
    inputs = _inputs(study, entries, code)
    if not (Made.fresh(note, inputs) and script.exists()):
        make_way(note)
        questions = json.dumps(_questions(study, entries, folder, images), separators=(",", ":"))
        write_text(script, f"show({questions});\n")
        Made(made_from=inputs).write(note)
    return script


def _showable(project: Project, studies: list[Study]) -> Iterator[tuple[Study, list[Entry], Path]]:
    """Each study's rows on each dataset that is prepared here, with the folder of its images."""
    folders = SourceStatus.so_far(project.sources).folders
    for study in studies:
        for name in study.dataset_order:
            dataset = study.datasets[name]
            entries = _firsts(study, name)
            images = folders.get(dataset.sources[0]) if dataset.pictures else None
            if images and entries and entries[0].run.data[0].table.is_made(project):
                yield study, entries, Path(images)


def _title(study: Study, run: Run) -> str:
    title = study.title(run.dataset) + ("" if run.fold is None else f", fold {run.fold}")
    return f"{marked(title, study.generated(run.dataset))}: {study.plan.title}"


class _Written(Document):
    """The page's digest. It is kept in the ignored folder, since git has the report's own list."""

    content: str


def _replace_page(page: Path, text: str | None) -> None:
    note = page.parent / FOLDER / "page.json"
    written = _Written.find(note)
    if written and page.is_file() and sha256(page) == written.content:
        page.unlink()
    if text is not None:
        _Written(content=hashlib.sha256(text.encode()).hexdigest()).write(note)
        write_text(page, text, listed=False)


def write_examples(project: Project, studies: list[Study], code: str) -> bool:
    """Of the datasets that are prepared here. Says whether there is such a page."""
    folder = project.reports / FOLDER
    titles: dict[str, str] = {}
    single_rows_last = sorted(_showable(project, studies), key=lambda shown: len(shown[1]) == 1)
    for study, entries, images in single_rows_last:
        if not titles:
            write_text(folder / ".gitignore", "*\n", listed=False)
        script = _script(study, entries, folder, images, code)
        titles[f"{FOLDER}/{script.name}"] = _title(study, entries[0].run)
    for script in folder.glob("*.js"):
        if f"{FOLDER}/{script.name}" not in titles:
            remove(script.with_suffix(".json"))
            remove(script)
    _replace_page(project.reports / PAGE, render("cases.html", sets=titles) if titles else None)
    return bool(titles)
