"""The probes that train. Their settings are their own, so params.yaml does not bear on them."""

from pipeline.config.layers import merged

TINY = {
    "width": 16,
    "features": {"size": [48, 48], "grid": 3},
    "text": {"embedding": 8, "length": 9},
    "train": {"epochs": 2, "batch_size": 40},
    "coattention": {"layers": 1, "heads": 2},
    "trunk": {"layers": 1, "heads": 2},
    "fusion": {"size": 8, "rank": 2, "chunks": 2},
}
TEXT_ENCODER = {"text": {"encoder": "text-encoder"}}
ASAM = {"asam": {"enabled": True, "layers": 1, "heads": 2}}
OTAS = {"network": "otas", "transport": {"enabled": True}, **ASAM}
MARGIN = {"margin": {"enabled": True, "learned_every": 1, "learned_step": 0.4}}
CEDO = MARGIN | {"contrastive": True, "mho": True, "gms": True, "dlr": True}
MEVF = {
    "features": {"size": [32, 32]},
    "mevf": {"channels": 4, "denoising_steps": 2, "maml_steps": 1},
}
SOFT = {"features": {"regions": "."}, "answers": {"soft": True}}
VECTORS = {"text": {"vectors": "vectors.txt"}}
TUNED = {"features": {"finetune": 2}, "train": {"encoder_rate": 0.001}}
ALTERED = {"features": {"augment": {"copies": 2}}, "train": {"together": 3}}
BRANCH = {"network": "updn_with_branch"}
AS_RELEASED = {
    "text": {"padding": "left"},
    "gms": {
        "enabled": True,
        "solver": "iterative",
        "projected": "released",
        "order": "shuffled",
        "total": "mean",
    },
}
_PLAIN_BERT = {"bert": {"markers": False, "initial_scale": None}}
_SURGICAL = {
    "mutan": {},
    "mfh": {"fusion": {"normalise": False}},
    "block_tucker": {},
    "mcan": {},
    "visualbert": _PLAIN_BERT,
    "visualbert_resmlp": _PLAIN_BERT,
    "vqa_deit": {},
    "gvle_lvit": {},
    "cat_vil": {},
}


def _schedule(name, epochs, rate=0.002):
    return {"train": {"schedule": name, "epochs": epochs, "batch_size": 100, "learning_rate": rate}}


def _transport(**settings):
    return merged(OTAS, {"transport": settings})


RUNS = {
    "network/updn": ("slake", {}),
    "network/updn: with all of CEDO": ("slake-cp", CEDO | {"train": {"clip": 0.25}}),
    "network/updn: padded on the left": ("slake", {"text": AS_RELEASED["text"]}),
    "pretraining/mevf: in SAN": (
        "slake",
        # At the usual rate, its pooling's near ties make CPUs differ by 4% within six steps.
        merged(
            MEVF,
            {"network": "mevf_san", "mevf": {"channels": 16}, "train": {"learning_rate": 1e-5}},
        ),
    ),
    "network/updn_with_branch": ("slake", BRANCH),
    **{f"network/{name}": ("slake", {"network": name}) for name in ("san", "mfb", "ban")},
    **{f"network/{name}": ("slake", MEVF | {"network": name}) for name in ("mevf_san", "mevf_ban")},
    **{f"network/{name}": ("endovis18", {"network": name} | x) for name, x in _SURGICAL.items()},
    "network/visualbert: as BERT": (
        "endovis18",
        {"network": "visualbert", "bert": {"markers": True, "initial_scale": 0.02}},
    ),
    "network/mfh: normalised": ("endovis18", {"network": "mfh", "fusion": {"normalise": True}}),
    "network/mscd": ("vqa-rad", {"network": "mscd", "mscd": {"words": 1}}),
    "loss/mscd": ("vqa-rad", {"network": "mscd", "mscd": {"distillation": 1}}),
    "update/mscd": ("vqa-rad", {"network": "mscd", "train": {"clip": 0.25}}),
    "encoder/vectors: in UpDn": ("slake", VECTORS),
    "encoder/vectors: in SAN": ("slake", VECTORS | {"network": "san"}),
    "network/otas": ("endovis18", OTAS | {"text": {"tokenizer": "wordpiece"}}),
    "network/otas: bare": ("endovis18", {"network": "otas", "positions": "shared"}),
    "network/otas: own logits, entry scale": (
        "endovis18",
        merged(OTAS, {"asam": {"logits": "per_answer"}, "trunk": {"entry_scale": 10}}),
    ),
    "network/otas: side branch": (
        "endovis18",
        _transport(side_branch=True) | {"position_scale": 1},
    ),
    "network/otas: OTAM first": ("endovis18", _transport(position="before") | TEXT_ENCODER),
    "network/otas_with_branches": (
        "endovis18",
        OTAS | {"network": "otas_with_branches", "mho": True, "gms": True},
    ),
    "network/updn_with_transport": (
        "slake",
        OTAS | {"network": "updn_with_transport", "gms": True},
    ),
    "network/pointer": ("slake", {"network": "pointer", "boxes": False}),
    "network/pointer: with boxes": (
        "slake-vqla",
        TEXT_ENCODER
        | {"network": "pointer", "pointer": {"answer_names": True, "hidden_cells": 0.3}},
    ),
    "loss/answer": ("vqa-rad", {}),
    "loss/binary": ("slake", {"answers": {"loss": "binary"}}),
    "loss/smoothed": ("slake", {"answers": {"smoothing": 0.2}}),
    "loss/soft_answer": ("vqa-ce", SOFT | {"train": {"batch_size": 250}}),
    "loss/soft_margin": ("vqa-ce", SOFT | MARGIN | {"train": {"batch_size": 250}}),
    **{
        f"loss/{name}": ("slake", BRANCH | {"debias": {"method": name}})
        for name in ("rubi", "lpf", "gge_iter")
    },
    "loss/boxes": ("slake-vqla", {"network": "vqa_deit"}),
    "loss/pointing": ("slake-vqla", {"network": "pointer"}),
    "loss/transport: one way": ("endovis18", _transport(direction="image_to_question")),
    "loss/transport: Sinkhorn": ("endovis18", _transport(solver="sinkhorn")),
    "loss/transport: IPOT": ("endovis18", _transport(solver="ipot")),
    "loss/margin": ("slake", MARGIN | {"train": {"epochs": 4}}),
    "loss/contrastive": ("slake", {"contrastive": True}),
    "loss/contrastive: with DLR": ("slake", {"contrastive": True, "dlr": True}),
    "loss/contrastive: Eq. 16": (
        "slake",
        {"contrastive": {"enabled": True, "form": "paper"}, "dlr": True},
    ),
    "loss/reconstruction": (
        "slake",
        merged(MEVF, {"network": "mevf_san", "mevf": {"reconstruction": 1000}}),
    ),
    "update/gms": ("slake", {"gms": True}),
    "update/gms: all of Eq. 7": ("slake", {"gms": {"enabled": True, "others": "all"}}),
    "update/gms: as released": ("slake", AS_RELEASED),
    "rows/mismatched": ("slake-cp", {"answers": {"mismatched": 1}}),
    "control/prior": ("slake-vqla", {"prior": "commonest"}),
    "control/prior: rarer": ("slake-cp", {"prior": "rarer"}),
    "loop: one cycle": ("slake", _schedule("one_cycle", 5)),
    "loop: plateau": ("slake", _schedule("plateau", 7, rate=1e-9)),
    "loop: warm and decay": ("slake", _schedule("warm_decay", 13, rate=1e-4)),
    "loop: Adamax, clipped": ("slake", {"train": {"optimizer": "adamax", "clip": 0.01}}),
    "loop: weight decay": ("slake", {"train": {"weight_decay": 5}}),
    "rates/mho": ("slake", {"mho": True, "train": {"weight_decay": 5}}),
    "encoder/tuned": ("slake", CEDO | TUNED),
    "loop: altered copies, rows together": ("slake-vqla", {"network": "vqa_deit"} | ALTERED),
    "loop: averaged weights": ("slake-vqla", {"network": "vqa_deit", "train": {"average": 0.9}}),
    "loop: classes as released": (
        "vqa-rad",
        {"answers": {"classes": "train_and_test", "as_typed": True}},
    ),
    "loop: blind, common answers": ("slake", {"blind": True, "answers": {"least_rows": 5}}),
}
"""Each probe's dataset and settings. Its name starts with the component that it is there for."""
