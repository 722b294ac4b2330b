"""The shared losses' settings, and when a run has each. It has one loss on the answer."""

from collections.abc import Iterator
from typing import Literal

from pipeline import losses
from pipeline.config.specs import Component, MethodSpec, Part, any_network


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


SPEC = MethodSpec(
    components=(
        Component(
            "loss/binary",
            lambda: losses.BinaryLoss,
            AnswerSettings,
            used=lambda settings: settings.answers.loss == "binary",
            fits=any_network,
            answers=True,
        ),
        Component(
            "loss/smoothed",
            lambda: losses.AnswerLoss,
            AnswerSettings,
            used=lambda settings: settings.answers.smoothing,
            fits=any_network,
            answers=True,
        ),
        Component(
            "loss/soft_answer",
            lambda: losses.SoftAnswerLoss,
            AnswerSettings,
            used=lambda settings: settings.answers.soft,
            fits=any_network,
            answers=True,
        ),
        Component(
            "loss/answer", lambda: losses.AnswerLoss, AnswerSettings, fits=any_network, answers=True
        ),
        Component(
            "loss/boxes",
            lambda: losses.BoxLoss,
            BoxSettings,
            used=lambda settings: settings.boxes,
            fits=lambda network: network.boxes,
        ),
    )
)
