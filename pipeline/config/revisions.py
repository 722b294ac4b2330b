"""The revisions of what no method owns. Raise one when its behaviour changes.

A probe under tests/probes holds each to its number; docs/architecture.md says how.
"""

NAMING = {"control/prior": 1, "control/file": 1, "ensemble": 1, "generator": 1}
"""Like a method's own, these are part of the names of the runs that use them."""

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
    "reader/m2cai": 1,
    "reader/vqa_ce": 1,
    "reader/own": 1,
    "reader/cp": 1,
    "reader/folds": 1,
    "encoder/timm": 1,
    "encoder/transformers": 1,
    "encoder/open_clip": 1,
    "encoder/tuned": 1,
    "encoder/pixels": 1,
    "encoder/regions": 1,
    "encoder/text": 1,
    "encoder/vectors": 1,
    "encoder/deep_images": 1,
    "predictions": 1,
    "measurement": 1,
    "robustness": 1,
    "free_text": 2,
}
"""Raising one makes all that went through it stale, and renames nothing."""
