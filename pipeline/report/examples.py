"""cases.html: test questions with their images, true answers and boxes, and each row's.

It shows dataset images, so git ignores it and its folder. Each study's questions on each dataset
are a script of their own, which the page loads when they are chosen.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.report.rendering import render
from pipeline.results.questions import TestSet, prepared_test_sets
from pipeline.results.study import StudyResults, size_of
from pipeline.store.digests import digest, sha256
from pipeline.store.documents import Document, Made
from pipeline.store.files import atomic, make_way, remove, write_text
from pipeline.store.project import Project

PAGE, FOLDER = "cases.html", "cases"
THUMBNAIL_PIXELS, MOST_QUESTIONS = 320, 2000


def _thumbnails(folder: Path, test: TestSet, names: list[str]) -> dict[str, str]:
    """Their folder is named by the images' digest, so one that exists is up to date."""
    inner = test.images_digest
    files = {name: f"{inner}/{digest(name)}.jpg" for name in names}
    for name, file in files.items():
        if not (folder / file).exists():
            picture = test.open_image(name)
            picture.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
            with atomic(folder / file, listed=False, durable=False) as scratch:
                picture.save(scratch, "jpeg", quality=80)
    return files


def _answers(test: TestSet, row: str, kept: np.ndarray) -> dict[str, Any]:
    predictions = test.predictions(row).iloc[kept]
    places = {int(question): place for place, question in enumerate(kept)}
    choices, answers = pd.factorize(predictions["answer"])
    return {
        "name": test.study.row_name(row),
        "seed": test.seed(row),
        "answers": [answer[:300] for answer in answers],
        "choices": choices.tolist(),
        "right": predictions["correct"].astype(int).tolist(),
        "boxes": predictions["box"].tolist() if "box" in predictions else None,
        "maps": {places[question]: each for question, each in test.maps(row).items()},
    }


def _questions(test: TestSet, folder: Path) -> dict[str, Any]:
    """Past `MOST_QUESTIONS`, so many evenly spaced ones, and those that have a map."""
    questions = test.questions()
    spaced = np.linspace(0, len(questions) - 1, min(len(questions), MOST_QUESTIONS)).round()
    kept = np.union1d(spaced, [x for row in test.runs for x in test.maps(row)]).astype(int)
    shown = questions.iloc[kept]
    files = _thumbnails(folder, test, sorted(set(shown["image"])))
    return {
        "total": len(questions),
        "numbers": (kept + 1).tolist(),
        "images": [f"{FOLDER}/{files[name]}" for name in shown["image"]],
        "questions": shown["question"].tolist(),
        "answers": shown["answer"].tolist(),
        "boxes": shown["box"].tolist() if "box" in shown else None,
        "rows": [_answers(test, row, kept) for row in test.shown_rows],
    }


def _script(test: TestSet, folder: Path, code: str) -> Path:
    script = folder / f"{test.study.name}.{test.table.dataset}.js"
    note = script.with_suffix(".json")
    inputs = test.made_from | {"code": code, "order": digest(test.shown_rows)}
    if not (Made.fresh(note, inputs) and script.exists()):
        make_way(note)
        write_text(
            script, f"show({json.dumps(_questions(test, folder), separators=(',', ':'))});\n"
        )
        Made(made_from=inputs).write(note)
    return script


def _title(test: TestSet) -> str:
    data, fold = test.study.data[test.table.dataset], test.table.fold
    title = data.title + ("" if fold is None else f", fold {fold}")
    return f"{title}: {test.study.title} ({size_of([test.study])})"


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


def write_examples(project: Project, studies: list[StudyResults], code: str) -> bool:
    """Write the page for the datasets that are prepared here, and say whether there are any."""
    folder, titles = project.reports / FOLDER, dict[str, str]()
    tests = [test for study in studies for test in prepared_test_sets(study)]
    if tests:
        write_text(folder / ".gitignore", "*\n", listed=False)
    for test in sorted(tests, key=lambda test: len(test.runs) == 1):
        titles[f"{FOLDER}/{_script(test, folder, code).name}"] = _title(test)
    for script in folder.glob("*.js"):
        if f"{FOLDER}/{script.name}" not in titles:
            remove(script.with_suffix(".json"))
            remove(script)
    _replace_page(project.reports / PAGE, render("cases.html", sets=titles) if titles else None)
    return bool(titles)
