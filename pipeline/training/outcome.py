"""The result of training: each epoch's scores, and the selected epochs' predictions."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from pipeline.scoring.selection import ORACLE, held_out
from pipeline.store.digests import digest

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from pipeline.scoring.metrics import Predicted


class Result(BaseModel):
    """One epoch's scores and predictions on one test set, in the order of its rows.

    `choices` (uint16 indices into `answers`), `correct` (one byte a row), `boxes` (corners) and
    `probabilities` (of each chosen answer) are little-endian arrays, deflated and in base64. The
    last two are uint16, 65535 being 1. NumPy and pandas load only once they are packed or unpacked.
    """

    metrics: dict[str, float]
    answers: list[str]
    choices: str
    correct: str
    boxes: str | None = None
    probabilities: str | None = None
    as_typed: bool = False

    @classmethod
    def of(cls, truth: "pd.DataFrame", predicted: "Predicted") -> "Result":
        from pipeline.scoring.packing import packed_fields

        return cls(**packed_fields(truth, predicted))

    def predicted(self) -> "Predicted":
        from pipeline.scoring.packing import unpack_predicted

        predicted = unpack_predicted(self.answers, self.choices, self.boxes, self.probabilities)
        return predicted.scored_as_typed() if self.as_typed else predicted

    def is_correct(self) -> "np.ndarray":
        from pipeline.scoring.packing import unpack

        return unpack(self.correct, "?")

    @property
    def content(self) -> str:
        return digest([self.answers, self.choices, self.boxes])


class Outcome(BaseModel):
    """The result of training so far. Epochs count from 1.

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
    def untrained(cls, splits: Collection[str], results: dict[str, Result]) -> "Outcome":
        """Return the outcome of a run without training: every rule selects epoch 0."""
        rules = ["validation", "last", ORACLE] if "validation" in splits else ["last", ORACLE]
        return Outcome(selected=dict.fromkeys(rules, 0), results={0: results})

    def result(self, selection: str, dataset: str) -> Result | None:
        """Return the result, or None if the rule does not apply or the dataset was not scored."""
        return self.results.get(self.selected.get(selection, -1), {}).get(dataset)

    def held_out_result(self, dataset: str) -> Result:
        return self.results[self.selected[held_out(self.selected)]][dataset]

    def metrics(self, selection: str, dataset: str) -> dict[str, float]:
        result = self.result(selection, dataset)
        return result.metrics if result else {}
