"""The revisions of what no method owns. Raise one when its behaviour changes.

A probe under tests/probes holds each to its number; docs/architecture.md says how.
"""

NAMING = {"control/prior": 1, "control/file": 1, "ensemble": 1, "generator": 1, "generative": 1}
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
    "reader/search": 1,
    "encoder/timm": 1,
    "encoder/transformers": 1,
    "encoder/open_clip": 1,
    "encoder/tuned": 1,
    "encoder/pixels": 1,
    "encoder/regions": 1,
    "encoder/text": 1,
    "encoder/vectors": 1,
    "encoder/deep_images": 1,
    "predictions": 2,
    "measurement": 1,
    "intervals": 1,
    "robustness": 1,
    "free_text": 3,
}
"""Raising one makes all that went through it stale, and renames nothing."""


_IMAGES = ("datasets/images.py", "features/pixels.py")
_ENCODER = (*_IMAGES, "features/encoder.py", "features/pretrained.py")
_READERS = ("slake", "vqa_rad", "cedo_splits", "endovis", "m2cai", "vqa_ce")
_READING = ("scoring/free_text.py", "scoring/reading.py", "scoring/reading_rules.py")
_TRAINING = ("loop", "step", "model", "data", "outcome")
FILES = {
    "control/prior": ["scoring/audit.py"],
    "control/file": ["scoring/prediction_files.py"],
    "ensemble": ["runs/ensembles.py"],
    "generative": ["runs/generating.py", "runs/model_clients.py"],
    "generator": ["datasets/synthetic/*.py"],
    "loop": [*(f"training/{name}.py" for name in _TRAINING), "contracts/*.py"],
    "tokenizer": ["features/tokenizer.py"],
    "metrics": ["scoring/metrics.py", "scoring/selection.py", "datasets/votes.py"],
    **{f"reader/{x}": [f"datasets/readers/{x}.py", "datasets/table.py"] for x in _READERS},
    "reader/slake_vqla": ["datasets/readers/slake.py", "datasets/table.py"],
    "reader/vqa_rad_dev": ["datasets/readers/vqa_rad.py", "datasets/table.py"],
    "reader/own": ["datasets/user/*.py", "datasets/table.py"],
    "reader/cp": ["datasets/splits.py"],
    "reader/folds": ["datasets/splits.py"],
    "reader/search": ["datasets/splits.py", "datasets/prepared.py"],
    **{f"encoder/{library}": [*_ENCODER] for library in ("timm", "transformers", "open_clip")},
    "encoder/tuned": ["features/tuned.py"],
    "encoder/pixels": [*_IMAGES],
    "encoder/regions": ["datasets/readers/regions.py"],
    "encoder/text": ["features/text_encoder.py"],
    "encoder/vectors": ["datasets/readers/word_vectors.py"],
    "encoder/deep_images": ["datasets/images.py"],
    "predictions": ["scoring/prediction_files.py", "scoring/matching.py", *_READING],
    "measurement": ["workflow/measuring.py", "workflow/inspecting.py", "scoring/audit.py"],
    "intervals": ["scoring/intervals.py"],
    "robustness": [
        "workflow/robustness.py",
        "workflow/corrupted_images.py",
        "features/corruptions.py",
    ],
    "free_text": [*_READING],
}
"""The files that each stands for. An edit to one acts as raising the revision would."""
