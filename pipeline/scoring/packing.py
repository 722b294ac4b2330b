"""Predictions and other arrays as short text, for JSON files."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

from pipeline.scoring.metrics import Predicted, is_right, score

_STEPS = 2**16 - 1


def pack(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes(), 9)).decode()


def unpack(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)


def _pack_shares(shares: np.ndarray | None) -> str | None:
    return None if shares is None else pack((shares * _STEPS).round().astype("<u2"))


def packed_fields(truth: pd.DataFrame, predicted: Predicted) -> dict[str, Any]:
    """Return the fields of a `Result`."""
    as_typed = predicted.typed is not None
    choices, answers = pd.factorize(predicted.typed if as_typed else predicted.as_written)
    return {
        "metrics": score(truth, predicted),
        "answers": list(answers),
        "choices": pack(choices.astype("<u2")),
        "correct": pack(is_right(truth, predicted)),
        "boxes": _pack_shares(predicted.boxes),
        "probabilities": _pack_shares(predicted.probabilities),
        "as_typed": as_typed,
    }


def unpack_predicted(
    answers: list[str], choices: str, boxes: str | None, probabilities: str | None
) -> Predicted:
    return Predicted.from_written(
        np.array(answers, dtype=object)[unpack(choices, "<u2")],
        unpack(boxes, "<u2").reshape(-1, 4) / _STEPS if boxes else None,
        unpack(probabilities, "<u2") / _STEPS if probabilities else None,
    )
