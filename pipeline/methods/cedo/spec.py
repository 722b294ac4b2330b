"""The settings of RMLVQA and of CEDO's three modules, which add to any suitable network."""

from collections.abc import Iterator
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline.config.base import Strict
from pipeline.config.fields import Share
from pipeline.config.specs import Component, MethodSpec, Part, any_network
from pipeline.methods import cedo


class Angles(Strict):
    """The settings of the angular margin that MSCD shares with RMLVQA."""

    scale: PositiveFloat = 16.0
    noise: NonNegativeFloat = 0.1
    entropy_limit: NonNegativeFloat = 4.5


class Margin(Angles):
    enabled: bool = False
    temperature: PositiveFloat = 0.2
    learned_step: Share = 0.1
    learned_every: PositiveInt = 15


class Contrastive(Strict):
    enabled: bool = False
    form: Literal["released", "paper"] = "released"
    temperature: PositiveFloat = 1.0


class Mho(Strict):
    enabled: bool = False
    question: PositiveFloat = 0.002
    image: PositiveFloat = 0.003
    classifier: PositiveFloat = 0.003


class Gms(Strict):
    enabled: bool = False
    others: Literal["joint", "all"] = "joint"
    solver: Literal["exact", "iterative"] = "exact"
    projected: Literal["question", "released"] = "question"
    order: Literal["fixed", "shuffled"] = "fixed"
    total: Literal["sum", "mean"] = "sum"
    blank_length: PositiveInt | None = None


class Dlr(Strict):
    enabled: bool = False


class SoftTargets(Part):
    soft: bool


class MarginSettings(Part):
    margin: Margin
    answers: SoftTargets


class ContrastiveSettings(Part):
    contrastive: Contrastive
    dlr: Dlr

    def problems(self) -> Iterator[str]:
        if self.dlr.enabled and not self.contrastive.enabled:
            yield "`dlr` reweights the contrastive loss, so it needs `contrastive: true`"


class MhoSettings(Part):
    mho: Mho


class GmsSettings(Part):
    gms: Gms

    def idle(self) -> tuple[str, ...]:
        return ("gms.blank_length",)  # UpDn reads that itself


MHO = Component(
    "rates/mho",
    lambda: cedo.modality_rates,
    MhoSettings,
    used=lambda settings: settings.mho.enabled,
    fits=lambda network: network.modalities,
)
SPEC = MethodSpec(
    keys={"margin": Margin, "contrastive": Contrastive, "mho": Mho, "gms": Gms, "dlr": Dlr},
    figures={"gms": "gms", "dlr": "dlr"},
    components=(
        Component(
            "loss/margin",
            lambda: cedo.MarginLoss,
            MarginSettings,
            used=lambda settings: settings.margin.enabled and not settings.answers.soft,
            fits=lambda network: network.wide_joint,
        ),
        Component(
            "loss/soft_margin",
            lambda: cedo.SoftMarginLoss,
            MarginSettings,
            used=lambda settings: settings.margin.enabled and settings.answers.soft,
            fits=lambda network: network.wide_joint,
        ),
        Component(
            "loss/contrastive",
            lambda: cedo.ContrastiveLoss,
            ContrastiveSettings,
            used=lambda settings: settings.contrastive.enabled,
            fits=any_network,
        ),
        MHO,
        Component(
            "update/gms",
            lambda: cedo.GmsUpdate,
            GmsSettings,
            used=lambda settings: settings.gms.enabled,
            fits=lambda network: network.modalities,
        ),
    ),
)
