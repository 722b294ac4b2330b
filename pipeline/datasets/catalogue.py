"""The datasets that params.yaml can name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pipeline.config.refs import TableRef
from pipeline.config.user_datasets import PinnedDataset
from pipeline.datasets import readers
from pipeline.datasets.download.sources import ALL_WORDS, WORDS, Reader

BUILT = "-cp-built"
M2CAI_FOLDS = (("v02", "v04"), ("v03",), ("v06",), ("v08",), ("v01", "v05", "v10"))
"""The test videos of each fold."""


@dataclass(frozen=True)
class Dataset:
    """How to get one table of samples.

    Attributes:
        reader: Returns the function that reads it from the folder of each of `sources`.
        revision_key: The entry of `config.revisions` to raise when that function's result changes.
        sources: The first one holds the images.
        built: The table goes through the CP builder.
        changed_priors: It is a CP split, which the `cp_splits` stage makes.
        for_choosing: Its test rows are another dataset's validation or training rows.
        validation_as_test: Its test rows are dropped, and its validation rows take their place.
        about: A note for the report, if neither paper has the dataset.
        test_only: It has no training rows.
        also_scored: Test sets on which models trained on this dataset are scored too.
        pictures: False if the source has only region features.
        user_dataset: What `plan` read from its files, if the dataset is the user's.
        folds: If it is cross-validated. A run's seed then chooses its fold.
        fold_patients: The patients that each fold tests on. Without them, folds are dealt by image.
    """

    title: str
    reader: Callable[[], Reader]
    revision_key: str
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
    validation_as_test: bool = False
    about: str = ""

    @property
    def private(self) -> bool:
        return self.user_dataset is not None and not self.user_dataset.entry.share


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

_M2CAI_VQLA = Dataset(
    "M2CAI-VQLA",
    lambda: readers.m2cai.read,
    "reader/m2cai",
    ("m2cai16",),
    boxes=True,
    about=_ABOUT_M2CAI,
)
_SLAKE = Dataset("SLAKE", lambda: readers.slake.read, "reader/slake", ("slake",))
_SLAKE_VQLA = Dataset(
    "SLAKE-VQLA",
    lambda: readers.slake.read_vqla,
    "reader/slake_vqla",
    ("slake",),
    boxes=True,
    about=_ABOUT_VQLA,
)
_SLAKE_CP = Dataset(
    "SLAKE-CP",
    lambda: readers.cedo_splits.read_slake_cp,
    "reader/cedo_splits",
    ("slake", "cedo-splits"),
    changed_priors=True,
)
_VQA_RAD = Dataset(
    "VQA-RAD",
    lambda: readers.cedo_splits.read_vqa_rad,
    "reader/cedo_splits",
    ("vqa-rad", "cedo-splits"),
)
_VQA_RAD_DEV = Dataset(
    "VQA-RAD (train only)",
    lambda: readers.vqa_rad.read_dev,
    "reader/vqa_rad_dev",
    ("vqa-rad",),
    for_choosing=True,
    about=_ABOUT_DEV,
)


def _on_validation_rows(dataset: Dataset) -> Dataset:
    return replace(
        dataset,
        title=f"{dataset.title} (validation rows)",
        validation_as_test=True,
        for_choosing=True,
        about=_ABOUT_DEV,
    )


def _built(dataset: Dataset, title: str) -> Dataset:
    return replace(
        dataset, title=title, built=True, changed_priors=True, also_scored=(), about=_ABOUT_BUILT
    )


DATASETS = {
    "endovis18": Dataset(
        "EndoVis-18",
        lambda: readers.endovis.read_2018,
        "reader/endovis",
        ("endovis18",),
        boxes=True,
        also_scored=("endovis17",),
    ),
    "endovis17": Dataset(
        "EndoVis-17",
        lambda: readers.endovis.read_2017,
        "reader/endovis",
        ("endovis17",),
        boxes=True,
        test_only=True,
    ),
    "m2cai-vqla": _M2CAI_VQLA,
    "m2cai-vqla-cv": replace(
        _M2CAI_VQLA, title="M2CAI-VQLA (5 folds)", folds=len(M2CAI_FOLDS), fold_patients=M2CAI_FOLDS
    ),
    "m2cai-vqla-dev": _on_validation_rows(_M2CAI_VQLA),
    "slake": _SLAKE,
    "slake-cp": _SLAKE_CP,
    "slake-dev": _on_validation_rows(_SLAKE),
    "slake-cp-dev": _on_validation_rows(_SLAKE_CP),
    "slake-cp-built": _built(_SLAKE, "SLAKE-CP (our split)"),
    "slake-vqla": _SLAKE_VQLA,
    "slake-vqla-cv": replace(_SLAKE_VQLA, title="SLAKE-VQLA (5 folds)", folds=5),
    "slake-vqla-dev": _on_validation_rows(_SLAKE_VQLA),
    "vqa-rad": _VQA_RAD,
    "vqa-rad-cp": replace(
        _VQA_RAD,
        title="VQA-RAD-CP",
        reader=lambda: readers.cedo_splits.read_vqa_rad_cp,
        changed_priors=True,
    ),
    "vqa-rad-cp-built": _built(_VQA_RAD, "VQA-RAD-CP (our split)"),
    "vqa-rad-original": Dataset(
        "VQA-RAD (original)", lambda: readers.vqa_rad.read, "reader/vqa_rad", ("vqa-rad",)
    ),
    "vqa-rad-dev": _VQA_RAD_DEV,
    "vqa-rad-dev-framed": replace(
        _VQA_RAD_DEV,
        title="VQA-RAD (train only, framed)",
        reader=lambda: readers.vqa_rad.read_dev_framed,
    ),
    "vqa-ce": Dataset(
        "VQA-CE", lambda: readers.vqa_ce.read, "reader/vqa_ce", ("vqa-ce",), pictures=False
    ),
}

Catalogue = Mapping[str, Dataset]


def _user_reader() -> Reader:
    """Return the reader of users' tables, which takes the dataset's entry in params.yaml."""
    from pipeline.datasets.user.own import read

    return read


def catalogue(user_datasets: Mapping[str, PinnedDataset]) -> Catalogue:
    """Return `DATASETS`, and each of the user's datasets with its CP split."""
    datasets = dict(DATASETS)
    for name, pinned in user_datasets.items():
        title = pinned.entry.title or name
        datasets[name] = Dataset(
            title,
            _user_reader,
            "reader/own",
            (name,),
            pinned.boxes,
            user_dataset=pinned,
            test_only=bool(pinned.entry.test_for),
            also_scored=tuple(pinned.entry.also_scored),
        )
        datasets[name + BUILT] = _built(datasets[name], f"{title} (CP split)")
    for name, pinned in user_datasets.items():
        for trained in (x for x in pinned.entry.test_for if x in datasets):
            scored = (*dict.fromkeys([*datasets[trained].also_scored, name]),)
            datasets[trained] = replace(datasets[trained], also_scored=scored)
    return datasets


def dataset_of(ref: TableRef) -> Dataset:
    if ref.user_dataset is None:
        return DATASETS[ref.dataset]
    return catalogue({ref.dataset.removesuffix(BUILT): ref.user_dataset})[ref.dataset]


def glove_source(ref: TableRef) -> str:
    """The CEDO authors' extracts have only SLAKE's and VQA-RAD's words, and not VQA-CE's."""
    return WORDS if dataset_of(ref).pictures else ALL_WORDS
