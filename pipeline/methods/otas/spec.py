"""OTAS, for the planner."""

from pipeline.config.specs import Component, MethodSpec, NetworkSpec
from pipeline.methods import otas
from pipeline.methods.otas.settings import Asam, OtasSettings, Transport, TransportSettings

TRANSPORT = Component(
    "loss/transport",
    lambda: otas.TransportLoss,
    TransportSettings,
    used=lambda settings: settings.transport.enabled,
)
SPEC = MethodSpec(
    keys={"transport": Transport, "asam": Asam},
    networks=(NetworkSpec("otas", lambda: otas.Otas, OtasSettings, (TRANSPORT,), boxes=True),),
    components=(TRANSPORT,),
    figures={"transport_plans": "transport", "collapse": "transport"},
)
