"""Generating every source of the demo."""

import tempfile
from pathlib import Path

import numpy as np

from pipeline.config.params import Synthetic
from pipeline.datasets.synthetic import radiology, surgery, vqa_v2


def generate(folder: Path, settings: Synthetic) -> None:
    """Fill `folder` like MEDVQA_DATA. It appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        _write(scratch := Path(name, "data"), settings)
        scratch.rename(folder)


def _write(scratch: Path, settings: Synthetic) -> None:
    first, second, third, fourth, fifth = np.random.default_rng(settings.seed).spawn(5)
    surgery.write_endovis18(scratch / "endovis18", settings.frames, first)
    surgery.write_endovis17(scratch / "endovis17", settings.frames, second)
    radiology.write_slake(scratch / "slake", settings.scans, third)
    radiology.write_vqa_rad(scratch / "vqa-rad", settings.scans // 2, fourth)
    radiology.write_cedo_splits(scratch / "cedo-splits", scratch / "slake", scratch / "vqa-rad")
    vqa_v2.write_vqa_ce(scratch / "vqa-ce", settings.scans, fifth)
