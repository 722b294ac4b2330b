"""The networks and loss terms that settings can choose.

Entries name their code as text, so that planning can hash it without importing PyTorch.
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
            cell i), `chunks`, `gate` (GVLE's), `attention` (over the image), `branch`, `mevf`
            and `locator` (the box comes from a map over the cells).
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
        "pipeline.models.updn:UpDn", switches=("mho", "gms"), parts=("attention",)
    ),
    "updn_with_branch": NetworkEntry(
        "pipeline.models.branch:UpDnWithBranch", switches=("mho",), parts=("attention", "branch")
    ),
    "san": NetworkEntry("pipeline.models.san:San", parts=("attention",)),
    "mfb": NetworkEntry("pipeline.models.mfb:Mfb", parts=("attention",), margin=False),
    "ban": NetworkEntry("pipeline.models.ban:Ban", parts=("attention",)),
    "mevf_san": NetworkEntry("pipeline.models.mevf:MevfSan", parts=("mevf",)),
    "mevf_ban": NetworkEntry("pipeline.models.mevf:MevfBan", parts=("mevf",)),
    "otas_with_branches": _surgical(
        "crossed:OtasWithBranches", "coattention", "trunk", "pairs", switches=SWITCHES
    ),
    "updn_with_transport": NetworkEntry(
        "pipeline.models.crossed:UpDnWithTransport", switches=SWITCHES, parts=("attention",)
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
_DEBIAS = {"rubi": "debias:RubiLoss", "lpf": "debias:LpfLoss", "gge_iter": "debias:GgeLoss"}


def _answer_term(settings: Settings) -> str:
    if settings.debias.method:
        return _DEBIAS[settings.debias.method]
    if settings.answers.loss == "binary":
        return "binary:BinaryLoss"
    if settings.answers.smoothing:
        return "smoothed:SmoothedLoss"
    return "soft:SoftAnswerLoss" if settings.answers.soft else "answer:AnswerLoss"


def loss_terms(settings: Settings) -> list[str]:
    """The classes whose losses add up to the objective."""
    network, soft = NETWORKS[settings.network], settings.answers.soft
    terms = {
        _answer_term(settings): True,
        "boxes:BoxLoss": network.boxes and settings.boxes,
        "pointing:PointingLoss": "locator" in network.parts and settings.boxes,
        "transport:TransportLoss": settings.transport.enabled,
        "soft:SoftMarginLoss" if soft else "margins:MarginLoss": settings.margin.enabled,
        "contrastive:ContrastiveLoss": settings.contrastive.enabled,
        "reconstruction:ReconstructionLoss": "mevf" in network.parts,
    }
    return [f"pipeline.objectives.{code}" for code, used in terms.items() if used]


def row_makers(settings: Settings) -> list[str]:
    """The functions that change the training rows. Each takes them, the settings and the seed."""
    return ["pipeline.training.mismatch:with_mismatched"] * bool(settings.answers.mismatched)


def own_modules(settings: Settings) -> list[str]:
    """The modules whose code, with what they import, is part of a run's name."""
    if settings.prior:
        return ["pipeline.evaluation.priors"]
    codes = [NETWORKS[settings.network].code, *loss_terms(settings), *row_makers(settings)]
    if settings.margin.enabled:
        codes.append("pipeline.models.margin_head")
    if settings.gms.enabled:
        codes.append("pipeline.objectives.synergy")
    if "mevf" in NETWORKS[settings.network].parts:
        codes.append(PRETRAINING)
    return [code.partition(":")[0] for code in codes]
