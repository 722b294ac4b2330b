"""What UpDn and CEDO's other baselines declare to the planner."""

from pipeline.config.components import Component, NetworkEntry

_HERE = "pipeline.methods.radiology"
WORDS = ("width", "text.embedding", "text.vectors", "text.without_vector")


def _network(
    code: str,
    revision: int,
    parts: str,
    reads: tuple[str, ...] = (),
    switches: tuple[str, ...] = (),
    margin: bool = True,
) -> NetworkEntry:
    return NetworkEntry(
        f"{_HERE}.{code}",
        revision=revision,
        switches=switches,
        parts=("words", *parts.split()),
        margin=margin,
        reads=(*WORDS, *reads),
    )


def _debiased(method: str, code: str, revision: int, *reads: str) -> Component:
    return Component(
        f"{_HERE}.debias:{code}",
        revision,
        used=lambda settings, _: settings.debias.method == method,
        reads=reads,
        answers=True,
    )


_MEVF = ("glimpses", "mevf.channels")
_MFB = ("glimpses", "dropout", "fusion.size", "fusion.rank")

NETWORKS = {
    "updn": _network("updn:UpDn", 1, "attention", ("text.padding",), switches=("mho", "gms")),
    "updn_with_branch": _network(
        "branch:UpDnWithBranch",
        1,
        "attention branch",
        ("debias.method", "text.padding"),
        switches=("mho",),
    ),
    "mscd": _network(
        "mscd:Mscd", 1, "attention bias_model", ("mscd.regions", "mscd.words"), margin=False
    ),
    "san": _network("san:San", 1, "attention", ("glimpses",)),
    "mfb": _network("mfb:Mfb", 1, "attention", _MFB, margin=False),
    "ban": _network("ban:Ban", 1, "attention", ("glimpses",)),
    "mevf_san": _network("mevf:MevfSan", 1, "mevf", _MEVF),
    "mevf_ban": _network("mevf:MevfBan", 1, "mevf", _MEVF),
}
COMPONENTS = {
    "loss/mscd": Component(
        f"{_HERE}.mscd_update:MscdLoss",
        revision=1,
        used=lambda _, network: "bias_model" in network.parts,
        reads=("mscd.distillation", "margin.scale", "margin.noise", "margin.entropy_limit"),
        answers=True,
    ),
    "update/mscd": Component(
        f"{_HERE}.mscd_update:MscdUpdate",
        revision=1,
        used=lambda _, network: "bias_model" in network.parts,
        reads=("mscd.bias_rate",),
    ),
    "loss/rubi": _debiased("rubi", "RubiLoss", 1),
    "loss/lpf": _debiased("lpf", "LpfLoss", 1, "debias.gamma"),
    "loss/gge_iter": _debiased("gge_iter", "GgeLoss", 1),
    "loss/reconstruction": Component(
        f"{_HERE}.mevf:ReconstructionLoss",
        revision=1,
        used=lambda _, network: "mevf" in network.parts,
        reads=("mevf.reconstruction",),
    ),
    "pretraining/mevf": Component(
        f"{_HERE}.mevf_pretraining",
        revision=1,
        used=lambda _, network: "mevf" in network.parts,
        reads=("mevf.noise", "mevf.denoising_steps", "mevf.maml_steps"),
    ),
}
