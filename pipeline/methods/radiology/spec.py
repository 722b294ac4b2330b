"""The settings of UpDn and CEDO's other baselines, and how the planner finds their classes."""

from collections.abc import Collection, Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline.config.base import Strict
from pipeline.config.specs import Component, MethodSpec, NetworkSpec, Part, Pretraining, Switch
from pipeline.layers.settings import WordSettings, WordText
from pipeline.methods import radiology
from pipeline.methods.cedo.spec import MHO, Angles


class MscdOptions(Strict):
    regions: PositiveInt = 3
    words: PositiveInt = 5
    distillation: NonNegativeFloat = 5.0
    bias_rate: PositiveFloat = 0.001


class MevfOptions(Strict):
    channels: Annotated[int, Field(ge=4)] = 64
    reconstruction: NonNegativeFloat = 0.001
    noise: NonNegativeFloat = 0.1
    denoising_steps: PositiveInt = 2000
    maml_steps: PositiveInt = 2000


class Debias(Strict):
    method: Literal["rubi", "lpf", "gge_iter"] | None = None
    gamma: NonNegativeFloat = 5.0

    def idle(self) -> Collection[str]:
        return () if self.method == "lpf" else ("gamma",)


class PaddedText(WordText):
    length: int
    padding: Literal["skipped", "left"]


class BlankQuestion(Switch):
    blank_length: int | None


class UpDnSettings(WordSettings):
    text: PaddedText
    gms: BlankQuestion


class BranchSettings(UpDnSettings):
    debias: Debias

    def problems(self) -> Iterator[str]:
        if self.gms.enabled:
            yield "the network 'updn_with_branch' does not support `gms`"


class DebiasSettings(Part):
    debias: Debias


class MscdSettings(UpDnSettings):
    mscd: MscdOptions
    margin: Angles
    contrastive: Switch

    def problems(self) -> Iterator[str]:
        unsupported = {
            "gms": self.gms.enabled,
            "contrastive": self.contrastive.enabled,
            "text.padding": self.text.padding == "left",
        }
        for name in filter(unsupported.get, unsupported):
            yield f"the network 'mscd' does not support `{name}`"

    def remarks(self) -> list[str]:
        return ["a reconstruction of MSCD, whose paper could not be had", *super().remarks()]


class GlimpseSettings(WordSettings):
    glimpses: int


class FactorisedFusion(Part):
    size: int
    rank: int


class MfbSettings(GlimpseSettings):
    dropout: float
    fusion: FactorisedFusion


class ImageSize(Part):
    size: tuple[int, int]


class MevfSettings(GlimpseSettings):
    mevf: MevfOptions
    features: ImageSize

    def problems(self) -> Iterator[str]:
        if any(side % 4 for side in self.features.size):
            yield "MEVF halves the image twice, so features.size must be multiples of 4"

    def remarks(self) -> list[str]:
        return [
            f"{self.mevf.channels} channels, pre-trained on the training images",
            *super().remarks(),
        ]


class MevfPretraining(Part):
    mevf: MevfOptions


MSCD = (
    Component("loss/mscd", lambda: radiology.MscdLoss, MscdSettings, answers=True),
    Component("update/mscd", lambda: radiology.MscdUpdate, MscdSettings),
)
DEBIASING = (
    Component(
        "loss/rubi",
        lambda: radiology.RubiLoss,
        DebiasSettings,
        used=lambda settings: settings.debias.method == "rubi",
        answers=True,
    ),
    Component(
        "loss/lpf",
        lambda: radiology.LpfLoss,
        DebiasSettings,
        used=lambda settings: settings.debias.method == "lpf",
        answers=True,
    ),
    Component(
        "loss/gge_iter",
        lambda: radiology.GgeLoss,
        DebiasSettings,
        used=lambda settings: settings.debias.method == "gge_iter",
        answers=True,
    ),
)
RECONSTRUCTION = Component(
    "loss/reconstruction", lambda: radiology.ReconstructionLoss, MevfSettings
)
BRANCHES = Pretraining(
    "pretraining/mevf",
    lambda: radiology.pretrain,
    MevfPretraining,
    steps=lambda settings: settings.mevf.denoising_steps + settings.mevf.maml_steps,
)

SPEC = MethodSpec(
    keys={"mevf": MevfOptions, "mscd": MscdOptions, "debias": Debias},
    networks=(
        NetworkSpec("updn", lambda: radiology.UpDn, UpDnSettings, attention=True, modalities=True),
        NetworkSpec(
            "updn_with_branch",
            lambda: radiology.UpDnWithBranch,
            BranchSettings,
            (*DEBIASING, MHO),
            attention=True,
        ),
        NetworkSpec(
            "mscd", lambda: radiology.Mscd, MscdSettings, MSCD, attention=True, wide_joint=False
        ),
        NetworkSpec("san", lambda: radiology.San, GlimpseSettings, attention=True),
        NetworkSpec("mfb", lambda: radiology.Mfb, MfbSettings, attention=True, wide_joint=False),
        NetworkSpec("ban", lambda: radiology.Ban, GlimpseSettings, attention=True),
        NetworkSpec(
            "mevf_san",
            lambda: radiology.MevfSan,
            MevfSettings,
            (RECONSTRUCTION,),
            BRANCHES,
            pixels=True,
        ),
        NetworkSpec(
            "mevf_ban",
            lambda: radiology.MevfBan,
            MevfSettings,
            (RECONSTRUCTION,),
            BRANCHES,
            pixels=True,
        ),
    ),
    components=(*MSCD, *DEBIASING, RECONSTRUCTION),
    switches=("debias.method",),
)
