"""OTAS's settings, and how the planner finds its classes."""

from collections.abc import Collection, Iterator
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline.config.base import Strict
from pipeline.config.common import Coattention, Depth
from pipeline.config.specs import Component, MethodSpec, NetworkSpec, Part
from pipeline.layers.settings import PairedSettings, heads_problem
from pipeline.methods import otas


class TransportCost(Strict):
    enabled: bool = False
    weight: NonNegativeFloat = 0.5
    solver: Literal["relaxed", "sinkhorn", "ipot"] = "relaxed"
    epsilon: PositiveFloat = 0.1
    beta: PositiveFloat = 0.5
    rounds: PositiveInt = 50
    direction: Literal["both", "image_to_question", "question_to_image"] = "both"

    def idle(self) -> Collection[str]:
        by_solver = {
            "relaxed": ("epsilon", "beta", "rounds"),
            "sinkhorn": ("beta",),
            "ipot": ("epsilon",),
        }
        return by_solver[self.solver] if self.enabled else super().idle()


class Transport(TransportCost):
    position: Literal["after", "before"] = "after"
    side_branch: bool = False


class AsamOptions(Strict):
    enabled: bool = False
    layers: Depth = 2
    heads: PositiveInt = 8
    size: PositiveFloat = 1.0
    logits: Literal["shared", "per_answer"] = "shared"


class OtasSettings(PairedSettings):
    coattention: Coattention
    transport: Transport
    asam: AsamOptions

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.coattention.layers:
            yield from heads_problem(self.width, "coattention", self.coattention.heads)


class TransportSettings(Part):
    transport: TransportCost

    def problems(self) -> Iterator[str]:
        transport = self.transport
        if transport.enabled and transport.solver != "relaxed" and transport.direction != "both":
            yield "only the relaxed solver has a transport.direction"


TRANSPORT = Component(
    "loss/transport",
    lambda: otas.TransportLoss,
    TransportSettings,
    used=lambda settings: settings.transport.enabled,
)
SPEC = MethodSpec(
    keys={"transport": Transport, "asam": AsamOptions},
    networks=(NetworkSpec("otas", lambda: otas.Otas, OtasSettings, (TRANSPORT,), boxes=True),),
    components=(TRANSPORT,),
    figures={"transport_plans": "transport", "collapse": "transport"},
)
