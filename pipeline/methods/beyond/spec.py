"""Our own network and the two crossings, for the planner."""

from pipeline.config.specs import Component, MethodSpec, NetworkSpec, any_network
from pipeline.losses.settings import BoxSettings
from pipeline.methods import beyond
from pipeline.methods.beyond.settings import (
    MismatchSettings,
    OtasWithBranchesSettings,
    Pointer,
    PointerSettings,
    UpDnWithTransportSettings,
)
from pipeline.methods.otas.spec import TRANSPORT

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
    keys={"pointer": Pointer},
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
