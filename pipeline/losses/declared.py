"""When a run has each of the shared losses. The last one on the answer serves all others."""

from pipeline.config.components import Component

_CHOICE = ("answers.loss", "answers.smoothing")

COMPONENTS = {
    "loss/binary": Component(
        "pipeline.losses.binary:BinaryLoss",
        revision=1,
        used=lambda settings, _: settings.answers.loss == "binary",
        reads=_CHOICE,
        answers=True,
    ),
    "loss/smoothed": Component(
        "pipeline.losses.answer:SmoothedLoss",
        revision=1,
        used=lambda settings, _: settings.answers.smoothing,
        reads=_CHOICE,
        answers=True,
    ),
    "loss/soft_answer": Component(
        "pipeline.losses.answer:SoftAnswerLoss",
        revision=1,
        used=lambda settings, _: settings.answers.soft,
        reads=_CHOICE,
        answers=True,
    ),
    "loss/answer": Component(
        "pipeline.losses.answer:AnswerLoss",
        revision=1,
        used=lambda *_: True,
        reads=_CHOICE,
        answers=True,
    ),
    "loss/boxes": Component(
        "pipeline.losses.boxes:BoxLoss",
        revision=1,
        used=lambda settings, network: network.boxes and settings.boxes,
    ),
}
