"""A trained model's predictions for a table of questions, in the layout that `score` reads."""

from pathlib import Path
from typing import Any

from pipeline.config.user_datasets import UserDataset
from pipeline.console import progress_bar
from pipeline.datasets.table import BOX, CHOICES, ID, PATIENT
from pipeline.datasets.user.answers import ALL_ANSWERS
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.choices import choices_of
from pipeline.datasets.user.headers import CHOICE_COLUMNS
from pipeline.datasets.user.own import check_texts
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.row_images import find_images, holds_images, inspect_images
from pipeline.datasets.user.sheets import Wanted
from pipeline.datasets.user.unpacking import embedded_folder, image_root
from pipeline.scoring.prediction_files import PREDICTED_BOX, PROBABILITY, SIZE
from pipeline.tools.predictor import Predictor

_COPIED = ["image", "question", "answer", ALL_ANSWERS, "split", "answer_type", *BOX, ID, PATIENT]


def _copied(row: dict[str, str]) -> dict[str, str]:
    """The row's known columns as typed, with its lists in the form that `score` reads."""
    line = {name: row[name] for name in _COPIED if name in row}
    if SEVERAL in row.get("answer", ""):
        answers = row["answer"].split(SEVERAL)
        line |= {"answer": answers[0], ALL_ANSWERS: "\t".join(filter(None, answers))}
    if choices := choices_of(row):
        line[CHOICES] = "\t".join(choices)
    return line


def predict_table(predictor: Predictor, dataset: UserDataset) -> list[dict[str, Any]]:
    """Without `dataset.images`, the images are in the table or beside it."""
    wanted = Wanted(
        _COPIED[:2], [*_COPIED[2:], CHOICES, *CHOICE_COLUMNS], images=embedded_folder(dataset)
    )
    rows, findings = read_parts(dataset, wanted)
    folder = image_root(dataset)
    if not dataset.images and not holds_images(rows, folder):
        folder = Path(findings.files[0]).parent
    check_texts(rows, wanted.required, findings)
    images = find_images(rows, folder, findings)
    inspect_images(rows, images, folder, findings)
    for number, row in rows.items():
        if row["question"] and (problem := predictor.too_long(row["question"])):
            findings.add(number, problem)
    findings.refuse_any()
    lines = []
    with progress_bar() as bar:
        for (number, row), image in bar.track(list(zip(rows.items(), images, strict=True))):
            said = predictor.predict(folder / image, row["question"], top=1)
            line: dict[str, Any] = {"row": findings.place(number)[1], **_copied(row)}
            line |= {"prediction": said.answer, PROBABILITY: round(said.answers[0][1], 4)}
            if said.box:
                values = [*(round(x, 2) for x in said.box), *said.size]
                line |= zip([*PREDICTED_BOX, *SIZE], values, strict=True)
            lines.append(line)
    return lines
