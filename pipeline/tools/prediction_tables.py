"""Tables of predictions, in the layout that `score` reads."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.own_datasets import TableFile
from pipeline.console import progress_bar, say
from pipeline.datasets.table import BOX, ID
from pipeline.datasets.user.answers import USUAL
from pipeline.datasets.user.own import check_texts, find_images, inspect_images
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.prediction_files import PREDICTED_BOX
from pipeline.datasets.user.sheets import SEVERAL
from pipeline.datasets.user.unpacking import embedded_folder, image_root
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runs.study import finished_record, scored_rows
from pipeline.tools.find_run import find_run
from pipeline.tools.named_datasets import with_images

if TYPE_CHECKING:
    from pipeline.tools.predictor import Predictor


def predict_table(
    predictor: "Predictor", file: TableFile, folder: Path | None
) -> list[dict[str, Any]]:
    """Each row with its number, its known columns as typed, and the prediction.

    `folder` may be a ZIP archive. Without it, the images are in the table or beside it.
    """
    dataset = with_images(file).model_copy(update={"images": str(folder or "")})
    optional = ["answer", "split", "answer_type", *BOX, ID]
    rows, findings = read_parts(
        file, ["image", "question"], optional, USUAL, embedded_folder(dataset)
    )
    folder = image_root(dataset)
    if not dataset.images and not (folder / next(iter(rows.values()))["image"]).is_file():
        folder = Path(findings.files[0]).parent
    if any(SEVERAL in row.get("answer", "") for row in rows.values()):
        say("Its lists of answers are left out; score the predictions with --against.")
        rows = {
            n: {name: x for name, x in row.items() if name != "answer"} for n, row in rows.items()
        }
    check_texts(rows, ["image", "question"], findings)
    images = find_images(rows, folder, findings)
    inspect_images(rows, images, folder, findings)
    findings.refuse_any()
    found = []
    with progress_bar() as bar:
        for (number, row), image in bar.track(list(zip(rows.items(), images, strict=True))):
            said = predictor.predict(folder / image, row["question"], top=1)
            line = {"row": findings.place(number)[1], **row, "prediction": said.answer}
            line["probability"] = round(said.answers[0][1], 4)
            if said.box:
                values = [*(round(x, 2) for x in said.box), *said.size]
                line |= zip([*PREDICTED_BOX, "width", "height"], values, strict=True)
            found.append(line)
    return found


def recorded_predictions(project: Project, name: str, rule: str | None) -> list[dict[str, Any]]:
    """What a run's record holds, beside the test questions. Boxes are on a 1 × 1 image."""
    run, _ = find_run(project, name)
    if (record := finished_record(project, run)) is None:
        raise UserError(f"{run.label} has no finished record; `dvc repro` trains it.")
    result = record.result(rule, run.dataset) if rule else record.held_out_result(run.dataset)
    if result is None:
        raise UserError(f"{run.label} has only the rules {', '.join(record.selected)}.")
    test, predicted = scored_rows(project, run, record, run.dataset), result.predicted()
    table = test[["image", "question", "answer", "answer_type"]].assign(
        prediction=predicted.answers
    )
    if predicted.boxes is not None:
        table[BOX], table[PREDICTED_BOX] = test[BOX].round(6), predicted.boxes.round(6)
        table[["width", "height"]] = 1
    return table.to_dict("records")
