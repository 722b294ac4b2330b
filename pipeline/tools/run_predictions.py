"""A run's predictions in the layout that `score` reads: from its record, or for a new table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.plan_files import Run
from pipeline.config.user_datasets import UserDataset
from pipeline.console import progress_bar
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.table import BOX, CHOICES, ID, PATIENT, part
from pipeline.datasets.user.answers import ALL_ANSWERS, choice_cells
from pipeline.datasets.user.images import (
    embedded_folder,
    has_embedded_images,
    image_root,
    inspect_images,
)
from pipeline.datasets.user.own import MAX_CHARACTERS
from pipeline.datasets.user.rows import CHOICE_COLUMNS, LIST_SEPARATOR, check_texts
from pipeline.datasets.user.tables import ColumnSpec, read_table
from pipeline.errors import UserError
from pipeline.runs.files import RunFiles, scored_table
from pipeline.scoring.prediction_files import PREDICTED_BOX, PROBABILITY, SIZE, Paired
from pipeline.scoring.questions import PARAMS
from pipeline.tools.finding import find_run, with_inputs

if TYPE_CHECKING:
    from pipeline.tools.predictor import Predictor

_COPIED = ["image", "question", "answer", ALL_ANSWERS, "split", "answer_type", *BOX, ID, PATIENT]


def recorded_predictions(
    root: Path, profile: str | None, name: str, rule: str | None = None
) -> tuple[Run, Paired]:
    """Return a run and its test predictions, at the held-out epoch or the one `rule` selects."""
    named = find_run(root, profile, name)
    if RunFiles.of(named.project, named.run).finished_record():
        named = with_inputs(named, tables_only=True)
    run = named.run
    if (record := RunFiles.of(named.project, run).finished_record()) is None:
        raise UserError(f"{run.label} has no finished record; `dvc repro` trains it.")
    result = record.result(rule, run.dataset) if rule else record.held_out_result(run.dataset)
    if result is None:
        raise UserError(f"{run.label} has only the rules {', '.join(record.selected)}.")
    test = part(scored_table(named.project, run, run.dataset), "test")
    user_dataset = dataset_of(run.data[0].table).user_dataset
    labels = user_dataset.entry.labels if user_dataset else None
    return run, Paired(test, result.predicted(), name, labels)


def run_to_compare(name: str, profile: str | None) -> tuple[Run, Paired]:
    """Return `recorded_predictions` for an argument that is no file, and say so in any error."""
    if not PARAMS.exists():
        raise UserError(f"{name} is no file, and there is no project here whose run it could be.")
    try:
        return recorded_predictions(Path(), profile, name)
    except UserError as error:
        raise UserError(f"{name} is no file, so it is taken for a run: {error}") from None


def _copied(row: dict[str, str], choices: str) -> dict[str, str]:
    """Return the row's known columns as typed, with its lists in the form that `score` reads."""
    line = {name: row[name] for name in _COPIED if name in row}
    if LIST_SEPARATOR in row.get("answer", ""):
        answers = row["answer"].split(LIST_SEPARATOR)
        line |= {"answer": answers[0], ALL_ANSWERS: "\t".join(filter(None, answers))}
    return line | {CHOICES: choices} if choices else line


def predict_table(predictor: "Predictor", dataset: UserDataset) -> list[dict[str, Any]]:
    """Answer every row. Without `dataset.images`, the images are in the table or beside it."""
    optional = [*_COPIED[2:], CHOICES, *CHOICE_COLUMNS]
    spec = ColumnSpec(_COPIED[:2], optional, images=embedded_folder(dataset))
    rows, errors = read_table(dataset, spec)
    folder = image_root(dataset)
    if not (dataset.images or has_embedded_images(rows, dataset)):
        folder = Path(errors.files[0]).parent
    check_texts(rows, spec.required, errors, MAX_CHARACTERS)
    images, _ = inspect_images(rows, folder, errors)
    for number, question in rows["question"].items():
        if question and (problem := predictor.too_long(question)):
            errors.add(number, problem)
    errors.raise_any()
    questions = list(zip(rows.to_dict("index").items(), images, choice_cells(rows), strict=True))
    lines = []
    with progress_bar() as bar:
        for (number, row), image, choices in bar.track(questions):
            best = predictor.predict(folder / image, row["question"], top=1)
            line: dict[str, Any] = {"row": errors.locate(number)[1], **_copied(row, choices)}
            line |= {"prediction": best.answer, PROBABILITY: round(best.answers[0][1], 4)}
            if best.box:
                values = [*(round(x, 2) for x in best.box), *best.size]
                line |= zip([*PREDICTED_BOX, *SIZE], values, strict=True)
            lines.append(line)
    return lines
