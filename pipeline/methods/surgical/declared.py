"""What the surgical baselines declare to the planner."""

from pipeline.config.components import NetworkEntry


def _baseline(
    code: str, revision: int, parts: str, reads: tuple[str, ...], margin: bool = True
) -> NetworkEntry:
    return NetworkEntry(
        f"pipeline.methods.surgical.{code}",
        revision=revision,
        boxes=True,
        parts=("tokens", *parts.split()),
        margin=margin,
        reads=("width", "dropout", "positions", "position_scale", "text.encoder", *reads),
    )


_FUSED = ("trunk", "fusion.size")
_BERT = ("trunk.layers", "trunk.heads", "bert")

NETWORKS = {
    "mutan": _baseline("bilinear:Mutan", 1, "trunk pairs", (*_FUSED, "fusion.rank")),
    "mfh": _baseline(
        "bilinear:Mfh", 1, "trunk pairs", (*_FUSED, "fusion.rank", "fusion.normalise")
    ),
    "block_tucker": _baseline(
        "bilinear:BlockTucker", 1, "trunk pairs chunks", (*_FUSED, "fusion.chunks")
    ),
    "mcan": _baseline("mcan:Mcan", 1, "coattention", ("coattention",), margin=False),
    "visualbert": _baseline("visualbert:VisualBert", 1, "bert", _BERT),
    "visualbert_resmlp": _baseline("visualbert:VisualBertResMlp", 1, "bert", _BERT),
    "vqa_deit": _baseline("vqa_deit:VqaDeit", 1, "trunk", ("trunk",)),
    "gvle_lvit": _baseline("gated:GvleLvit", 1, "trunk pairs gate", ("trunk",)),
    "cat_vil": _baseline(
        "gated:CatVil", 1, "coattention trunk pairs gate", ("trunk", "coattention")
    ),
}
