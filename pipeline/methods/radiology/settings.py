"""The settings that only the radiology baselines have."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline.config.base import Strict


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
