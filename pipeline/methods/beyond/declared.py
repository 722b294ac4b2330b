"""What our own network and the two crossings declare to the planner."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.config.components import Component, NetworkEntry
from pipeline.config.settings import Settings
from pipeline.methods.otas import declared as otas
from pipeline.methods.radiology.declared import WORDS

_HERE = "pipeline.methods.beyond"
_BOTH_PAPERS = ("transport", "asam", "mho", "gms")


def _pointer_reads(settings: Settings) -> Iterator[str]:
    yield from ("width", "dropout", "glimpses", "text.encoder", "coattention.heads")
    yield from ("pointer.hidden_cells", "pointer.answer_names")
    if settings.boxes:
        yield from ("pointer.locator", "pointer.sharpness")


NETWORKS = {
    "otas_with_branches": replace(
        otas.NETWORKS["otas"],
        code=f"{_HERE}.crossed:OtasWithBranches",
        revision=1,
        switches=_BOTH_PAPERS,
    ),
    "updn_with_transport": NetworkEntry(
        f"{_HERE}.crossed:UpDnWithTransport",
        revision=1,
        switches=_BOTH_PAPERS,
        parts=("words", "attention"),
        reads=lambda settings: (*WORDS, *("asam", "dropout") * settings.asam.enabled),
    ),
    "pointer": NetworkEntry(
        f"{_HERE}.pointer:Pointer",
        revision=1,
        boxes=True,
        parts=("tokens", "coattention", "attention", "locator"),
        reads=_pointer_reads,
    ),
}
COMPONENTS = {
    "loss/pointing": Component(
        f"{_HERE}.pointing:PointingLoss",
        revision=1,
        used=lambda settings, network: "locator" in network.parts and settings.boxes,
    ),
    "rows/mismatched": Component(
        f"{_HERE}.mismatch:with_mismatched",
        revision=1,
        used=lambda settings, _: settings.answers.mismatched,
    ),
}
