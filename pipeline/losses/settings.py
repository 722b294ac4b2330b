"""The settings that the shared losses read."""

from collections.abc import Iterator
from typing import Literal

from pipeline.config.specs import Part


class AnswerChoice(Part):
    loss: Literal["cross_entropy", "binary"]
    soft: bool
    smoothing: float


class AnswerSettings(Part):
    answers: AnswerChoice

    def problems(self) -> Iterator[str]:
        if self.answers.smoothing and (self.answers.soft or self.answers.loss == "binary"):
            yield "answers.smoothing goes only with the plain cross-entropy"


class BoxSettings(Part):
    boxes: bool
