"""RMLVQA and CEDO, for the planner. They have no network of their own."""

from pipeline.config.specs import Component, MethodSpec, any_network
from pipeline.methods import cedo
from pipeline.methods.cedo.settings import (
    Contrastive,
    ContrastiveSettings,
    Dlr,
    Gms,
    GmsSettings,
    Margin,
    MarginSettings,
    Mho,
    MhoSettings,
)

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
