"""When a run has each shared loss. Of those on the answer, it has the first that applies."""

from pipeline import losses
from pipeline.config.specs import Component, MethodSpec, any_network
from pipeline.losses.settings import AnswerSettings, BoxSettings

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
            lambda: losses.SmoothedLoss,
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
