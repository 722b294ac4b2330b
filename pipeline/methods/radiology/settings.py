"""The settings of UpDn and of CEDO's other baselines."""

from collections.abc import Collection, Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline.config.base import Strict
from pipeline.config.specs import Part, Switch
from pipeline.layers.settings import WordSettings, WordText
from pipeline.methods.cedo.settings import Angles


class Mscd(Strict):
    regions: PositiveInt = 3
    words: PositiveInt = 5
    distillation: NonNegativeFloat = 5.0
    bias_rate: PositiveFloat = 0.001


class Mevf(Strict):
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
    mscd: Mscd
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


class Picture(Part):
    size: tuple[int, int]


class MevfSettings(GlimpseSettings):
    mevf: Mevf
    features: Picture

    def problems(self) -> Iterator[str]:
        if any(side % 4 for side in self.features.size):
            yield "MEVF halves the image twice, so features.size must be multiples of 4"

    def remarks(self) -> list[str]:
        return [
            f"{self.mevf.channels} channels, pre-trained on the training images",
            *super().remarks(),
        ]


class MevfPretraining(Part):
    mevf: Mevf
