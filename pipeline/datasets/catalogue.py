"""The datasets that params.yaml can name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pipeline.config.refs import TableRef
from pipeline.config.user_datasets import PinnedDataset

BUILT = "-cp-built"
M2CAI_FOLDS = (("v02", "v04"), ("v03",), ("v06",), ("v08",), ("v01", "v05", "v10"))
"""The test videos of each fold."""


@dataclass(frozen=True)
class Dataset:
    """How to get one table of samples.

    Attributes:
        reader: A function that takes the folder of each of `sources`.
        sources: The first one holds the images.
        built: The table goes through the CP builder.
        changed_priors: It is a CP split, which the `cp_splits` stage makes.
        for_choosing: Its test rows are another dataset's validation or training rows.
        about: For a reader who knows only the papers, if the dataset is ours.
        test_only: It has no training rows.
        also_scored: Test sets on which models trained on this dataset are scored too.
        pictures: False if the source has only region features.
        user_dataset: What `plan` found, if the dataset is the user's.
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
    user_dataset: PinnedDataset | None = None
    folds: int = 0
    fold_patients: tuple[tuple[str, ...], ...] = ()
    changed_priors: bool = False
    for_choosing: bool = False
    about: str = ""

    @property
    def private(self) -> bool:
        return self.user_dataset is not None and not self.user_dataset.entry.share


_SLAKE = "pipeline.datasets.readers.slake:read"
_CEDO = "pipeline.datasets.readers.cedo_splits:read_"
_ENDOVIS = "pipeline.datasets.readers.endovis:read_"
_VQLA = "pipeline.datasets.readers.slake_vqla:read"
_M2CAI = "pipeline.datasets.readers.m2cai:read"
_RAD = ("vqa-rad", "cedo-splits")

_ABOUT_M2CAI = (
    "M2CAI-VQLA is our own set: real frames of ten gallbladder operations with Jin et al.'s boxes, "
    "and questions that a rule makes from those. It checks no published number."
)
_ABOUT_VQLA = (
    "SLAKE-VQLA is our own set: SLAKE's radiology questions that a rule links to one of SLAKE's "
    "boxes. It checks no published number."
)
_ABOUT_BUILT = "We drew this split ourselves, by the rule in CEDO's paper."
_ABOUT_DEV = "Its scores are on validation rows, and serve only to choose settings."

_M2CAI_VQLA = Dataset("M2CAI-VQLA", _M2CAI, ("m2cai16",), boxes=True, about=_ABOUT_M2CAI)
_SLAKE_VQLA = Dataset("SLAKE-VQLA", _VQLA, ("slake",), boxes=True, about=_ABOUT_VQLA)
_PLAIN_SLAKE = Dataset("SLAKE", _SLAKE, ("slake",))
_SLAKE_CP = Dataset("SLAKE-CP", f"{_CEDO}slake_cp", ("slake", "cedo-splits"), changed_priors=True)
_VQA_RAD = Dataset("VQA-RAD", f"{_CEDO}vqa_rad", _RAD)
_RAD_DEV = Dataset(
    "VQA-RAD (train only)",
    "pipeline.datasets.readers.vqa_rad_dev:read",
    ("vqa-rad",),
    for_choosing=True,
    about=_ABOUT_DEV,
)


def _on_validation_rows(dataset: Dataset) -> Dataset:
    return replace(
        dataset,
        title=f"{dataset.title} (validation rows)",
        reader=f"{dataset.reader}_dev",
        for_choosing=True,
        about=_ABOUT_DEV,
    )


def _built(dataset: Dataset, title: str) -> Dataset:
    return replace(
        dataset, title=title, built=True, changed_priors=True, also_scored=(), about=_ABOUT_BUILT
    )


DATASETS = {
    "endovis18": Dataset(
        "EndoVis-18", f"{_ENDOVIS}2018", ("endovis18",), boxes=True, also_scored=("endovis17",)
    ),
    "endovis17": Dataset(
        "EndoVis-17", f"{_ENDOVIS}2017", ("endovis17",), boxes=True, test_only=True
    ),
    "m2cai-vqla": _M2CAI_VQLA,
    "m2cai-vqla-cv": replace(
        _M2CAI_VQLA, title="M2CAI-VQLA (5 folds)", folds=len(M2CAI_FOLDS), fold_patients=M2CAI_FOLDS
    ),
    "m2cai-vqla-dev": _on_validation_rows(_M2CAI_VQLA),
    "slake": _PLAIN_SLAKE,
    "slake-cp": _SLAKE_CP,
    "slake-dev": _on_validation_rows(_PLAIN_SLAKE),
    "slake-cp-dev": _on_validation_rows(_SLAKE_CP),
    "slake-cp-built": _built(_PLAIN_SLAKE, "SLAKE-CP (our split)"),
    "slake-vqla": _SLAKE_VQLA,
    "slake-vqla-cv": replace(_SLAKE_VQLA, title="SLAKE-VQLA (5 folds)", folds=5),
    "slake-vqla-dev": _on_validation_rows(_SLAKE_VQLA),
    "vqa-rad": _VQA_RAD,
    "vqa-rad-cp": Dataset("VQA-RAD-CP", f"{_CEDO}vqa_rad_cp", _RAD, changed_priors=True),
    "vqa-rad-cp-built": _built(_VQA_RAD, "VQA-RAD-CP (our split)"),
    "vqa-rad-original": Dataset(
        "VQA-RAD (original)", "pipeline.datasets.readers.vqa_rad:read", ("vqa-rad",)
    ),
    "vqa-rad-dev": _RAD_DEV,
    "vqa-rad-dev-framed": replace(
        _RAD_DEV, title="VQA-RAD (train only, framed)", reader=f"{_RAD_DEV.reader}_framed"
    ),
    "vqa-ce": Dataset(
        "VQA-CE", "pipeline.datasets.readers.vqa_ce:read", ("vqa-ce",), pictures=False
    ),
}

Catalogue = Mapping[str, Dataset]


def catalogue(user_datasets: Mapping[str, PinnedDataset]) -> Catalogue:
    """`DATASETS`, and each of the user's datasets with its CP split."""
    found = dict(DATASETS)
    for name, pinned in user_datasets.items():
        title = pinned.entry.title or name
        found[name] = Dataset(
            title,
            "pipeline.datasets.user.own:read",
            (name,),
            pinned.boxes,
            user_dataset=pinned,
            test_only=bool(pinned.entry.test_for),
            also_scored=tuple(pinned.entry.also_scored),
        )
        found[name + BUILT] = _built(found[name], f"{title} (CP split)")
    for name, pinned in user_datasets.items():
        for trained in (x for x in pinned.entry.test_for if x in found):
            scored = (*dict.fromkeys([*found[trained].also_scored, name]),)
            found[trained] = replace(found[trained], also_scored=scored)
    return found


def dataset_of(ref: TableRef) -> Dataset:
    return catalogue(
        {ref.dataset.removesuffix(BUILT): ref.user_dataset} if ref.user_dataset else {}
    )[ref.dataset]
