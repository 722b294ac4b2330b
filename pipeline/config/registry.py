"""The networks and loss terms that settings can choose.

Entries name their code as text, so that planning can hash it without importing PyTorch.
"""

from dataclasses import dataclass

from pipeline.config.settings import Settings

SWITCHES = ("transport", "asam", "mho", "gms")


@dataclass(frozen=True)
class NetworkEntry:
    """A network's class, whether it predicts a box, and which of `SWITCHES` it supports."""

    code: str
    boxes: bool = False
    switches: tuple[str, ...] = ()


NETWORKS = {
    "otas": NetworkEntry("pipeline.models.otas:Otas", boxes=True, switches=("transport", "asam")),
    "updn": NetworkEntry("pipeline.models.updn:UpDn", switches=("mho", "gms")),
}


def loss_terms(settings: Settings) -> list[str]:
    """The classes whose losses add up to the objective."""
    terms = {
        "pipeline.objectives.answer:AnswerLoss": True,
        "pipeline.objectives.boxes:BoxLoss": NETWORKS[settings.network].boxes,
        "pipeline.objectives.transport:TransportLoss": settings.transport.enabled,
        "pipeline.objectives.margins:MarginLoss": settings.margin.enabled,
        "pipeline.objectives.contrastive:ContrastiveLoss": settings.contrastive.enabled,
    }
    return [code for code, used in terms.items() if used]


def own_modules(settings: Settings) -> list[str]:
    """The modules whose code, with what they import, is part of a run's name."""
    if settings.prior:
        return ["pipeline.evaluation.priors"]
    codes = [NETWORKS[settings.network].code, *loss_terms(settings)]
    if settings.margin.enabled:
        codes.append("pipeline.models.margin_head")
    if settings.gms.enabled:
        codes.append("pipeline.objectives.synergy")
    return [code.partition(":")[0] for code in codes]
