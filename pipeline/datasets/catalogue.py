"""The datasets that params.yaml can name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pipeline.config.own_datasets import PinnedDataset
from pipeline.datasets.readers import m2cai

BUILT = "-cp-built"


@dataclass(frozen=True)
class Dataset:
    """How to get one table of samples.

    Attributes:
        reader: A function that takes the folder of each of `sources`.
        sources: The first one holds the images.
        built: The table goes through the CP builder.
        test_only: It has no training rows.
        also_scored: Test sets on which models trained on this dataset are scored too.
        pictures: False if the source has only region features.
        own: What `plan` found, if the dataset is the user's.
        folds: If it is cross-validated. A run's seed then chooses its fold.
        fold_patients: The patients that each fold tests on. Without them, folds are dealt by image.
    """

    title: str
    reader: str
    sources: tuple[str, ...]
    boxes: bool = False
    built: bool = False
    test_only: bool = False
    also_scored: tuple[str, ...] = ()
    pictures: bool = True
    own: PinnedDataset | None = None
    folds: int = 0
    fold_patients: tuple[tuple[str, ...], ...] = ()


_SLAKE = "pipeline.datasets.readers.slake:read"
_CEDO = "pipeline.datasets.readers.cedo_splits:read_"
_ENDOVIS = "pipeline.datasets.readers.endovis:read_"
_VQLA = "pipeline.datasets.readers.slake_vqla:read"
_M2CAI = "pipeline.datasets.readers.m2cai:read"
_RAD = ("vqa-rad", "cedo-splits")

DATASETS = {
    "endovis18": Dataset(
        "EndoVis-18", f"{_ENDOVIS}2018", ("endovis18",), boxes=True, also_scored=("endovis17",)
    ),
    "endovis17": Dataset(
        "EndoVis-17", f"{_ENDOVIS}2017", ("endovis17",), boxes=True, test_only=True
    ),
    "m2cai-vqla": Dataset("M2CAI-VQLA", _M2CAI, ("m2cai16",), boxes=True),
    "m2cai-vqla-cv": Dataset(
        "M2CAI-VQLA (5 folds)",
        _M2CAI,
        ("m2cai16",),
        boxes=True,
        folds=len(m2cai.FOLDS),
        fold_patients=m2cai.FOLDS,
    ),
    "m2cai-vqla-dev": Dataset(
        "M2CAI-VQLA (validation rows)", f"{_M2CAI}_dev", ("m2cai16",), boxes=True
    ),
    "slake": Dataset("SLAKE", _SLAKE, ("slake",)),
    "slake-cp": Dataset("SLAKE-CP", f"{_CEDO}slake_cp", ("slake", "cedo-splits")),
    "slake-dev": Dataset("SLAKE (validation rows)", f"{_SLAKE}_dev", ("slake",)),
    "slake-cp-dev": Dataset(
        "SLAKE-CP (validation rows)", f"{_CEDO}slake_cp_dev", ("slake", "cedo-splits")
    ),
    "slake-cp-built": Dataset("SLAKE-CP (our split)", _SLAKE, ("slake",), built=True),
    "slake-vqla": Dataset("SLAKE-VQLA", _VQLA, ("slake",), boxes=True),
    "slake-vqla-cv": Dataset("SLAKE-VQLA (5 folds)", _VQLA, ("slake",), boxes=True, folds=5),
    "slake-vqla-dev": Dataset(
        "SLAKE-VQLA (validation rows)", f"{_VQLA}_dev", ("slake",), boxes=True
    ),
    "vqa-rad": Dataset("VQA-RAD", f"{_CEDO}vqa_rad", _RAD),
    "vqa-rad-cp": Dataset("VQA-RAD-CP", f"{_CEDO}vqa_rad_cp", _RAD),
    "vqa-rad-cp-built": Dataset("VQA-RAD-CP (our split)", f"{_CEDO}vqa_rad", _RAD, built=True),
    "vqa-rad-original": Dataset(
        "VQA-RAD (original)", "pipeline.datasets.readers.vqa_rad:read", ("vqa-rad",)
    ),
    "vqa-rad-dev": Dataset(
        "VQA-RAD (train only)", "pipeline.datasets.readers.vqa_rad_dev:read", ("vqa-rad",)
    ),
    "vqa-rad-dev-framed": Dataset(
        "VQA-RAD (train only, framed)",
        "pipeline.datasets.readers.vqa_rad_dev:read_framed",
        ("vqa-rad",),
    ),
    "vqa-ce": Dataset(
        "VQA-CE", "pipeline.datasets.readers.vqa_ce:read", ("vqa-ce",), pictures=False
    ),
}

Catalogue = Mapping[str, Dataset]


def catalogue(own: Mapping[str, PinnedDataset]) -> Catalogue:
    """`DATASETS`, and each of the user's datasets with its CP split."""
    found = dict(DATASETS)
    for name, pinned in own.items():
        title = pinned.entry.title or name
        found[name] = Dataset(
            title,
            "pipeline.datasets.user.own:read",
            (name,),
            pinned.boxes,
            own=pinned,
            test_only=bool(pinned.entry.test_for),
            also_scored=tuple(pinned.entry.also_scored),
        )
        found[name + BUILT] = replace(
            found[name], title=f"{title} (CP split)", built=True, also_scored=()
        )
    for name, pinned in own.items():
        for trained in (x for x in pinned.entry.test_for if x in found):
            scored = (*dict.fromkeys([*found[trained].also_scored, name]),)
            found[trained] = replace(found[trained], also_scored=scored)
    return found
