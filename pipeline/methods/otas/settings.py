"""The settings of OTAS's own modules."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline.config.base import Strict


class Transport(Strict):
    enabled: bool = False
    weight: NonNegativeFloat = 0.5
    solver: Literal["relaxed", "sinkhorn", "ipot"] = "relaxed"
    epsilon: PositiveFloat = 0.1
    beta: PositiveFloat = 0.5
    rounds: PositiveInt = 50
    direction: Literal["both", "image_to_question", "question_to_image"] = "both"
    position: Literal["after", "before"] = "after"
    side_branch: bool = False


class Asam(Strict):
    enabled: bool = False
    layers: PositiveInt = 2
    heads: PositiveInt = 8
    size: PositiveFloat = 1.0
    logits: Literal["shared", "per_answer"] = "shared"
