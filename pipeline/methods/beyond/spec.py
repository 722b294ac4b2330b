"""The settings of the pointer network and of the two combinations of OTAS and CEDO."""

from collections.abc import Collection, Iterator
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.config.base import Strict
from pipeline.config.specs import Component, MethodSpec, NetworkSpec, Part, Switch, any_network
from pipeline.layers.settings import Grid, TokenText, heads_problem
from pipeline.losses.spec import BoxSettings
from pipeline.methods import beyond
from pipeline.methods.otas.spec import TRANSPORT, AsamOptions, OtasSettings
from pipeline.methods.radiology.spec import UpDnSettings


class PointerOptions(Strict):
    locator: PositiveInt = 64
    sharpness: PositiveFloat = 1.0
    hidden_cells: Annotated[float, Field(ge=0, lt=1)] = 0.0
    answer_names: bool = False


class Heads(Part):
    heads: int


class PointerSettings(Part):
    width: int
    dropout: float
    glimpses: int
    boxes: bool
    features: Grid
    text: TokenText
    coattention: Heads
    pointer: PointerOptions

    def idle(self) -> Collection[str]:
        return () if self.boxes else ("pointer.locator", "pointer.sharpness")

    def problems(self) -> Iterator[str]:
        yield from heads_problem(self.width, "coattention", self.coattention.heads)
        if self.features.regions:
            yield "the network 'pointer' does not support `features.regions`"
        if self.features.grid < 2:
            yield "there is nothing to point at unless features.grid is 2 or more"
        if self.pointer.answer_names and not self.text.encoder:
            yield "pointer.answer_names needs a text.encoder"


class Mismatching(Part):
    mismatched: float


class MismatchSettings(Part):
    answers: Mismatching


class OtasWithBranchesSettings(OtasSettings):
    gms: Switch


class UpDnWithTransportSettings(UpDnSettings):
    dropout: float
    transport: Switch
    asam: AsamOptions

    def idle(self) -> Collection[str]:
        return () if self.asam.enabled else ("dropout",)


POINTING = Component(
    "loss/pointing", lambda: beyond.PointingLoss, BoxSettings, used=lambda settings: settings.boxes
)
MISMATCHED = Component(
    "rows/mismatched",
    lambda: beyond.with_mismatched,
    MismatchSettings,
    used=lambda settings: settings.answers.mismatched,
    fits=any_network,
)
SPEC = MethodSpec(
    keys={"pointer": PointerOptions},
    networks=(
        NetworkSpec(
            "otas_with_branches",
            lambda: beyond.OtasWithBranches,
            OtasWithBranchesSettings,
            (TRANSPORT,),
            boxes=True,
            modalities=True,
        ),
        NetworkSpec(
            "updn_with_transport",
            lambda: beyond.UpDnWithTransport,
            UpDnWithTransportSettings,
            (TRANSPORT,),
            attention=True,
            modalities=True,
        ),
        NetworkSpec(
            "pointer",
            lambda: beyond.Pointer,
            PointerSettings,
            (POINTING,),
            boxes=True,
            attention=True,
        ),
    ),
    components=(POINTING, MISMATCHED),
)
