"""The settings that only the surgical baselines have."""

from pydantic import PositiveFloat

from pipeline.config.base import Strict


class Bert(Strict):
    markers: bool = False
    initial_scale: PositiveFloat | None = None
