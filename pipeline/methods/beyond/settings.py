"""The settings of our own network."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.config.base import Strict


class Pointer(Strict):
    locator: PositiveInt = 64
    sharpness: PositiveFloat = 1.0
    hidden_cells: Annotated[float, Field(ge=0, lt=1)] = 0.0
    answer_names: bool = False
