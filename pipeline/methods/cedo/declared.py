"""What RMLVQA and CEDO declare to the planner. They have no network of their own."""

from pipeline.config.components import Component

COMPONENTS = {
    "loss/margin": Component(
        "pipeline.methods.cedo.margins:MarginLoss",
        revision=1,
        used=lambda settings, _: settings.margin.enabled and not settings.answers.soft,
        reads=("margin",),
    ),
    "loss/soft_margin": Component(
        "pipeline.methods.cedo.margins:SoftMarginLoss",
        revision=1,
        used=lambda settings, _: settings.margin.enabled and settings.answers.soft,
        reads=("margin",),
    ),
    "loss/contrastive": Component(
        "pipeline.methods.cedo.contrastive:ContrastiveLoss",
        revision=1,
        used=lambda settings, _: settings.contrastive.enabled,
        reads=("contrastive", "dlr"),
    ),
    "rates/mho": Component(
        "pipeline.methods.cedo.mho:modality_rates",
        revision=1,
        used=lambda settings, _: settings.mho.enabled,
        reads=("mho",),
    ),
    "update/gms": Component(
        "pipeline.methods.cedo.gms:GmsUpdate",
        revision=1,
        used=lambda settings, _: settings.gms.enabled,
        reads=("gms",),
    ),
}
