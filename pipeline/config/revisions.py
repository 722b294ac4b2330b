"""The revision of each component. Raise one when the component's behaviour changes.

A probe under tests/probes holds each to its number; docs/architecture.md says how.
"""

OWN = {
    "network/otas": 1,
    "network/mutan": 1,
    "network/mfh": 1,
    "network/block_tucker": 1,
    "network/mcan": 1,
    "network/visualbert": 1,
    "network/visualbert_resmlp": 1,
    "network/vqa_deit": 1,
    "network/gvle_lvit": 1,
    "network/cat_vil": 1,
    "network/updn": 1,
    "network/updn_with_branch": 1,
    "network/mscd": 1,
    "network/san": 1,
    "network/mfb": 1,
    "network/ban": 1,
    "network/mevf_san": 1,
    "network/mevf_ban": 1,
    "network/otas_with_branches": 1,
    "network/updn_with_transport": 1,
    "network/pointer": 1,
    "loss/answer": 1,
    "loss/binary": 1,
    "loss/smoothed": 1,
    "loss/soft_answer": 1,
    "loss/rubi": 1,
    "loss/lpf": 1,
    "loss/gge_iter": 1,
    "loss/mscd": 1,
    "loss/boxes": 1,
    "loss/pointing": 1,
    "loss/transport": 1,
    "loss/margin": 1,
    "loss/soft_margin": 1,
    "loss/contrastive": 1,
    "loss/reconstruction": 1,
    "update/gms": 1,
    "update/mscd": 1,
    "rows/mismatched": 1,
    "control/prior": 1,
    "pretraining/mevf": 1,
    "generator": 1,
}
"""Part of the names of the runs that use them, so raising one retrains those."""

SHARED = {
    "loop": 1,
    "tokenizer": 1,
    "metrics": 1,
    "reader/slake": 1,
    "reader/slake_vqla": 1,
    "reader/vqa_rad": 1,
    "reader/vqa_rad_dev": 1,
    "reader/cedo_splits": 1,
    "reader/endovis": 1,
    "reader/vqa_ce": 1,
    "reader/own": 1,
    "reader/cp": 1,
    "encoder/timm": 1,
    "encoder/transformers": 1,
    "encoder/pixels": 1,
    "encoder/regions": 1,
    "encoder/text": 1,
    "encoder/vectors": 1,
    "robustness": 1,
}
"""Raising one marks the records that went through it as older, and renames none."""


def revision(component: str) -> int | None:
    """None for a component that a user added to the registry, whose source is hashed instead."""
    return OWN.get(component) or SHARED.get(component)
