"""What OTAS declares to the planner."""

from collections.abc import Iterator

from pipeline.config.components import Component, NetworkEntry
from pipeline.config.settings import Settings


def network_reads(settings: Settings) -> Iterator[str]:
    yield from ("width", "dropout", "positions", "position_scale", "text.encoder")
    yield from ("trunk", "coattention.layers")
    if settings.coattention.layers:
        yield "coattention.heads"
    if settings.transport.enabled:
        yield from ("transport.position", "transport.side_branch")
    if settings.asam.enabled:
        yield "asam"


def _transport_reads(settings: Settings) -> Iterator[str]:
    by_solver = {"relaxed": (), "sinkhorn": ("epsilon", "rounds"), "ipot": ("beta", "rounds")}
    for key in ("weight", "solver", "direction", *by_solver[settings.transport.solver]):
        yield f"transport.{key}"


NETWORKS = {
    "otas": NetworkEntry(
        "pipeline.methods.otas.otas:Otas",
        revision=1,
        boxes=True,
        switches=("transport", "asam"),
        parts=("tokens", "coattention", "trunk", "pairs"),
        reads=network_reads,
    )
}
COMPONENTS = {
    "loss/transport": Component(
        "pipeline.methods.otas.otam:TransportLoss",
        revision=1,
        used=lambda settings, _: settings.transport.enabled,
        reads=_transport_reads,
    )
}
