"""The networks and loss terms that settings can choose.

Entries name their code as text, so that planning need not import PyTorch.
"""

from dataclasses import dataclass

from pipeline.config.settings import Settings

SWITCHES = ("transport", "asam", "mho", "gms")


@dataclass(frozen=True)
class NetworkEntry:
    """What planning must know about a network.

    Attributes:
        code: Its class.
        boxes: It predicts a box.
        switches: Which of `SWITCHES` it supports.
        parts: Which of these it has: `tokens` (which a text encoder can feed), `coattention`,
            `trunk` (ViT blocks), `bert` (as many blocks, never pretrained), `pairs` (word i meets
            cell i), `chunks`, `gate` (GVLE's), `attention` (over the image), `branch`, `mevf`,
            `bias_model` (MSCD's), `words` (embeddings that word vectors can start) and `locator`
            (the box comes from a map over the cells).
        margin: Its fused feature is `width` wide, as the margin head needs.
    """

    code: str
    boxes: bool = False
    switches: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    margin: bool = True


def _surgical(
    code: str, *parts: str, switches: tuple[str, ...] = (), margin: bool = True
) -> NetworkEntry:
    return NetworkEntry(f"pipeline.models.{code}", True, switches, ("tokens", *parts), margin)


NETWORKS = {
    "otas": _surgical("otas:Otas", "coattention", "trunk", "pairs", switches=("transport", "asam")),
    "mutan": _surgical("bilinear:Mutan", "trunk", "pairs"),
    "mfh": _surgical("bilinear:Mfh", "trunk", "pairs"),
    "block_tucker": _surgical("bilinear:BlockTucker", "trunk", "pairs", "chunks"),
    "mcan": _surgical("mcan:Mcan", "coattention", margin=False),
    "visualbert": _surgical("visualbert:VisualBert", "bert"),
    "visualbert_resmlp": _surgical("visualbert:VisualBertResMlp", "bert"),
    "vqa_deit": _surgical("vqa_deit:VqaDeit", "trunk"),
    "gvle_lvit": _surgical("gated:GvleLvit", "trunk", "pairs", "gate"),
    "cat_vil": _surgical("gated:CatVil", "coattention", "trunk", "pairs", "gate"),
    "updn": NetworkEntry(
        "pipeline.models.updn:UpDn", switches=("mho", "gms"), parts=("words", "attention")
    ),
    "updn_with_branch": NetworkEntry(
        "pipeline.models.branch:UpDnWithBranch",
        switches=("mho",),
        parts=("words", "attention", "branch"),
    ),
    "mscd": NetworkEntry(
        "pipeline.models.mscd:Mscd", parts=("words", "attention", "bias_model"), margin=False
    ),
    "san": NetworkEntry("pipeline.models.san:San", parts=("words", "attention")),
    "mfb": NetworkEntry("pipeline.models.mfb:Mfb", parts=("words", "attention"), margin=False),
    "ban": NetworkEntry("pipeline.models.ban:Ban", parts=("words", "attention")),
    "mevf_san": NetworkEntry("pipeline.models.mevf:MevfSan", parts=("words", "mevf")),
    "mevf_ban": NetworkEntry("pipeline.models.mevf:MevfBan", parts=("words", "mevf")),
    "otas_with_branches": _surgical(
        "crossed:OtasWithBranches", "coattention", "trunk", "pairs", switches=SWITCHES
    ),
    "updn_with_transport": NetworkEntry(
        "pipeline.models.crossed:UpDnWithTransport", switches=SWITCHES, parts=("words", "attention")
    ),
    "pointer": _surgical("pointer:Pointer", "coattention", "attention", "locator"),
}
IMAGE_ENCODERS = {
    "timm": "pipeline.features.encoder:ImageEncoder",
    "transformers": "pipeline.features.transformer:TransformerEncoder",
}
READERS: dict[str, str] = {}
"""Readers of other file formats. Each takes a path, and gives a dictionary for each row."""
METRICS: dict[str, str] = {}
"""Further metrics by name. Each takes the test rows and a `Predicted`, and gives a share."""
PRETRAINING = "pipeline.training.pretrain"
_MISMATCH = "pipeline.training.mismatch:with_mismatched"
LOSSES = {
    "answer": "pipeline.objectives.answer:AnswerLoss",
    "binary": "pipeline.objectives.binary:BinaryLoss",
    "smoothed": "pipeline.objectives.smoothed:SmoothedLoss",
    "soft_answer": "pipeline.objectives.soft:SoftAnswerLoss",
    "rubi": "pipeline.objectives.debias:RubiLoss",
    "lpf": "pipeline.objectives.debias:LpfLoss",
    "gge_iter": "pipeline.objectives.debias:GgeLoss",
    "mscd": "pipeline.objectives.mscd:MscdLoss",
    "boxes": "pipeline.objectives.boxes:BoxLoss",
    "pointing": "pipeline.objectives.pointing:PointingLoss",
    "transport": "pipeline.objectives.transport:TransportLoss",
    "margin": "pipeline.objectives.margins:MarginLoss",
    "soft_margin": "pipeline.objectives.soft:SoftMarginLoss",
    "contrastive": "pipeline.objectives.contrastive:ContrastiveLoss",
    "reconstruction": "pipeline.objectives.reconstruction:ReconstructionLoss",
}
UPDATES = {
    "plain": "pipeline.objectives.update:Update",
    "gms": "pipeline.objectives.update:GmsUpdate",
    "mscd": "pipeline.objectives.mscd:MscdUpdate",
}


def _answer_loss(settings: Settings) -> str:
    if "bias_model" in NETWORKS[settings.network].parts:
        return "mscd"
    if settings.debias.method:
        return settings.debias.method
    if settings.answers.loss == "binary":
        return "binary"
    if settings.answers.smoothing:
        return "smoothed"
    return "soft_answer" if settings.answers.soft else "answer"


def _losses(settings: Settings) -> list[str]:
    network = NETWORKS[settings.network]
    used = {
        _answer_loss(settings): True,
        "boxes": network.boxes and settings.boxes,
        "pointing": "locator" in network.parts and settings.boxes,
        "transport": settings.transport.enabled,
        "soft_margin" if settings.answers.soft else "margin": settings.margin.enabled,
        "contrastive": settings.contrastive.enabled,
        "reconstruction": "mevf" in network.parts,
    }
    return [name for name in used if used[name]]


def loss_terms(settings: Settings) -> list[str]:
    """The classes whose losses add up to the objective."""
    return [LOSSES[name] for name in _losses(settings)]


def _update(settings: Settings) -> str:
    if "bias_model" in NETWORKS[settings.network].parts:
        return "mscd"
    return "gms" if settings.gms.enabled else "plain"


def update_rule(settings: Settings) -> str:
    """The class that turns the losses into gradients."""
    return UPDATES[_update(settings)]


def row_makers(settings: Settings) -> list[str]:
    """The functions that change the training rows. Each takes them, the settings and the seed."""
    return [_MISMATCH] * bool(settings.answers.mismatched)


def own_components(settings: Settings) -> dict[str, str]:
    """The components whose revisions are part of a run's name, each with its module."""
    if settings.prior:
        return {"control/prior": "pipeline.evaluation.priors"}
    codes = {f"network/{settings.network}": NETWORKS[settings.network].code}
    codes |= {f"loss/{name}": LOSSES[name] for name in _losses(settings)}
    if settings.answers.mismatched:
        codes["rows/mismatched"] = _MISMATCH
    if (update := _update(settings)) != "plain":  # which is part of the loop
        codes[f"update/{update}"] = UPDATES[update]
    if "mevf" in NETWORKS[settings.network].parts:
        codes["pretraining/mevf"] = PRETRAINING
    return {name: code.partition(":")[0] for name, code in codes.items()}


def own_modules(settings: Settings) -> list[str]:
    """The modules that a run has beside those that all runs share."""
    head = ["pipeline.models.margin_head"] * settings.margin.enabled
    return [*own_components(settings).values(), *head]
