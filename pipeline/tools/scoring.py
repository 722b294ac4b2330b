"""Our metrics for any model's predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pipeline.config.own_datasets import TableFile
from pipeline.config.registry import METRICS
from pipeline.console import say
from pipeline.datasets.table import BOX, fold
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.own import answer_types, check_boxes, check_texts, stated_splits
from pipeline.datasets.user.sheets import Rows, read_sheet
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers
from pipeline.errors import UserError
from pipeline.evaluation.added import added_scores
from pipeline.evaluation.metrics import Predicted, score

PREDICTED_BOX = [f"pred_{name}" for name in BOX]
_GEOMETRY = [*BOX, *PREDICTED_BOX, "width", "height"]


def _scored(rows: Rows, file: TableFile) -> Rows:
    """All rows or, where a split column tells test rows from others, the test rows."""
    if any(row.get("split") for row in rows.values()):
        findings = Findings(file.table)
        splits = dict(zip(rows, stated_splits(rows, file, findings), strict=True))
        findings.refuse_any()
        if {"train", "validation"} == set(splits.values()):
            raise UserError(
                f"{file.table} has train and validation rows, and no test rows to score."
            )
        if {"test"} < set(splits.values()):
            rows = {number: row for number, row in rows.items() if splits[number] == "test"}
            say(f"Scoring only the {len(rows):,} test rows, of {len(splits):,}.")
    if empty := sum(not row["prediction"] for row in rows.values()):
        say(f"{empty:,} rows have no prediction, and count as wrong.")
    return rows


def _boxes(rows: Rows, findings: Findings) -> np.ndarray:
    """(rows, 8): the true and the predicted box, scaled to 0..1."""
    boxes, size = np.split(read_numbers(rows, _GEOMETRY, findings), [8], 1)
    check_boxes(rows, boxes[:, :4], size, findings)
    for number, sides in zip(rows, size, strict=True):
        if (sides <= 0).any():
            findings.add(number, "width and height must be above 0")
    findings.refuse_any()
    if (np.abs(boxes[:, 4:]) <= 1).all() and boxes[:, 4:].any() and boxes[:, :4].max() > 2:
        raise UserError(f"{findings.file}: every predicted box lies within 0..1; give pixels.")
    return boxes / np.tile(size, 4)


def score_table(file: TableFile, metrics: Mapping[str, str] = METRICS) -> dict[str, float]:
    """In percent, by the names that results.csv uses."""
    optional = ["image", "question", "split", "answer_type", *_GEOMETRY]
    rows = _scored(read_sheet(file, ["answer", "prediction"], optional), file)
    findings = Findings(file.table)
    present = [name for name in ("image", "question") if any(x.get(name) for x in rows.values())]
    check_texts(rows, ["answer", *present], findings)
    cells = pd.DataFrame(list(rows.values())).reindex(
        columns=["answer", "prediction", *optional[:4]], fill_value=""
    )
    truth = cells.assign(answer=cells["answer"].map(fold), answer_type=answer_types(rows, file))
    boxes = None
    if has_columns(file.table, rows, PREDICTED_BOX) and has_columns(file.table, rows, _GEOMETRY):
        truth[BOX], boxes = np.split(_boxes(rows, findings), 2, 1)
    findings.refuse_any()
    predicted = Predicted(cells["prediction"].map(fold).to_numpy(dtype=object), boxes)
    return score(truth, predicted) | added_scores(truth, predicted, metrics)
