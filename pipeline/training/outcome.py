"""What training finds: each epoch's scores, and the selected epochs' predictions."""

import base64
import zlib
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.datasets.table import sizes
from pipeline.evaluation.metrics import Predicted, is_right, score
from pipeline.evaluation.selection import ORACLE, held_out

_STEPS = 2**16 - 1


def pack(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes(), 9)).decode()


def unpack(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)


def _pack_shares(shares: np.ndarray | None) -> str | None:
    return None if shares is None else pack((shares * _STEPS).round().astype("<u2"))


class Result(BaseModel):
    """One epoch's scores and predictions on one test set, in the order of its rows.

    `choices` (uint16 indices into `answers`), `correct` (one byte a row), `boxes` (corners) and
    `probabilities` (of each chosen answer) are little-endian arrays, deflated and in base64. The
    last two are uint16, 65535 being 1.
    """

    metrics: dict[str, float]
    answers: list[str]
    choices: str
    correct: str
    boxes: str | None = None
    probabilities: str | None = None
    as_typed: bool = False

    @classmethod
    def of(cls, truth: pd.DataFrame, predicted: Predicted) -> Self:
        as_typed = predicted.typed is not None
        choices, answers = pd.factorize(predicted.typed if as_typed else predicted.answers)
        return cls(
            metrics=score(truth, predicted),
            answers=list(answers),
            choices=pack(choices.astype("<u2")),
            correct=pack(is_right(truth, predicted)),
            boxes=_pack_shares(predicted.boxes),
            probabilities=_pack_shares(predicted.probabilities),
            as_typed=as_typed,
        )

    def predicted(self) -> Predicted:
        answers = np.array(self.answers, dtype=object)[unpack(self.choices, "<u2")]
        boxes = unpack(self.boxes, "<u2").reshape(-1, 4) / _STEPS if self.boxes else None
        probabilities = unpack(self.probabilities, "<u2") / _STEPS if self.probabilities else None
        predicted = Predicted(answers, boxes, probabilities)
        return predicted.scored_as_typed() if self.as_typed else predicted

    def is_correct(self) -> np.ndarray:
        return unpack(self.correct, "?")


class Outcome(BaseModel):
    """What training has found so far. Epochs count from 1.

    Attributes:
        cpu_seconds: Unlike `seconds`, it leaves out the time that a busy machine gave to others.
        history: One value an epoch for each logged name.
        selected: The epoch that each selection rule chooses. Empty if the run diverged.
        results: By epoch and scored dataset, for the selected epochs.
    """

    state: Literal["finished", "diverged"] = "finished"
    seconds: float = 0
    cpu_seconds: float = 0
    facts: dict[str, float] = Field(default_factory=dict)
    history: dict[str, list[float]] = Field(default_factory=dict)
    selected: dict[str, int] = Field(default_factory=dict)
    results: dict[int, dict[str, Result]] = Field(default_factory=dict)

    @classmethod
    def untrained(cls, table: pd.DataFrame, results: dict[str, Result]) -> "Outcome":
        """There is nothing to select, so every rule gives the same results, at epoch 0."""
        rules = ["validation"] * ("validation" in sizes(table)) + ["last", ORACLE]
        return Outcome(selected=dict.fromkeys(rules, 0), results={0: results})

    def result(self, selection: str, dataset: str) -> Result | None:
        """None where the rule does not apply, or the dataset was not scored."""
        return self.results.get(self.selected.get(selection, -1), {}).get(dataset)

    def held_out_result(self, dataset: str) -> Result:
        return self.results[self.selected[held_out(self.selected)]][dataset]

    def metrics(self, selection: str, dataset: str) -> dict[str, float]:
        result = self.result(selection, dataset)
        return result.metrics if result else {}
