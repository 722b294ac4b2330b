"""Where the real data comes from, and what it must look like."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.datasets import readers
from pipeline.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Reader = Callable[..., "pd.DataFrame"]
PARTIAL = ".medvqa.part"
"""Ends the name of a file that is still being fetched."""


@dataclass(frozen=True)
class Remote:
    """One file to fetch.

    Attributes:
        name: Its path in the source's folder.
        url: None if the user must fetch it.
        members: For a ZIP archive, a pattern that finds the end of each wanted member's path.
            What it matches is the member's path under `into`.
        aliases: Other names that the file goes by.
        regions: It holds region features, which are read from the archive without unpacking it.
    """

    name: str
    url: str | None
    sha256: str | None = None
    members: str | None = None
    into: str = ""
    aliases: tuple[str, ...] = ()
    regions: bool = False


@dataclass(frozen=True)
class Source:
    """One folder of MEDVQA_DATA.

    Attributes:
        reader: Returns the function that reads the folder into a table, which names every image.
        sizes: The rows that each split of that table must have.
        images: How many images that table names.
        sign_up: The page that offers its images, which have no `url`. The labels work without them.
        megabytes: Roughly what is downloaded.
        unpacked: A file that must come out of its archive, if it has no `reader`.
        contents: For an archive whose bytes vary: by a pattern of file names, the SHA-256 of
            those files joined in the order of their names.
    """

    remotes: tuple[Remote, ...]
    reader: Callable[[], Reader] | None = None
    sizes: dict[str, int] = field(default_factory=dict)
    images: int = 0
    sign_up: str = ""
    megabytes: int = 0
    unpacked: str = ""
    contents: dict[str, str] = field(default_factory=dict)

    @property
    def is_verified(self) -> bool:
        """Whether we have seen its files. If not, another count of rows is accepted."""
        return not any(str(remote.url).startswith(DRIVE) for remote in self.remotes)

    @property
    def identity(self) -> list[object]:
        """The checksums and sizes that identify the data, which are known without having it."""
        checksums = [remote.sha256 for remote in self.remotes if remote.sha256]
        return [sorted([*checksums, *self.contents.values()]), self.sizes]


_SLAKE = "https://huggingface.co/datasets/BoKelvin/SLAKE/resolve/a9083ce6c34ac3ffb17671a605962924d8a8f9e9"
_SLAKE_LABELS = {
    "train.json": "7a9fb81f9d7bb145c3d7e9bc8d3b9016ba18b6539ea5031a53bae8fd3cd991c3",
    "validation.json": "32b016440b0c3be11056a78a18eeab46333268407fbb6e6b32f9f4c2debc50f6",
    "test.json": "6be8f7b4c5a46cdbc713a5210a25b6ed5aa1fd1574c83cefb4f998131f17c2c3",
}
_CEDO = (
    "https://raw.githubusercontent.com/bvyih3/CEDO/0420292a4b193640bd2e242a0171719fc1e5a071/data"
)
_CEDO_LABELS = {
    "slake-cp/train.json": "524285a708b21dd6e55190d37db36a3d5f06e3a6d58d55b955b7eb1b9301e2ff",
    "slake-cp/test.json": "d7f6b3ec027113f134d214724023b302b3bd1eb0266740382d721ba2ae10d6f7",
    "vqa-rad/train.json": "2da6e52cb362f581ac392e0b55b9014b74b68e174b91debb2057b1030ace9417",
    "vqa-rad/test.json": "bc6b743494e3c35d8db65d7b48e87960d177174bcffe1fb0a88bf7f9bdb82be3",
    "vqa-rad-cp/train.json": "f0fbab73982939a3beacb37ef37b4e938964981a4d1e1b09323dc64214090c67",
    "vqa-rad-cp/test.json": "445a70b163418ebed3d6e22571fcccde9ed9e7765288a339ab5a1b2010577d37",
}
WORDS, ALL_WORDS = "cedo-words", "glove-6b"
_GLOVE = "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip"
_CEDO_WORDS = {
    "slake/dictionary.json": "f8a3cbca6646f5636f7647c97139cfc27389145891d062e7abd93f0cdf818f72",
    "slake/glove6b_init.npy": "3d4f7d3d85b1ddf5651149f6f963556c8c72e3ae849deb7fe35ea24088b57d7b",
    "vqa-rad/dictionary.json": "bbb5886e9deb0fd98f36d3ac6a699dac26cee632244f8a6834379a464850e544",
    "vqa-rad/glove6b_init.npy": "fbbcfb8a5c7771cf8a431aaf5021e23718293a29720586b4deee5d0931a4444d",
}
_CEDO_LFS = _CEDO.replace("raw.githubusercontent.com", "media.githubusercontent.com/media")
_CEDO_REGIONS = {
    "slake": "5480aa70878e01244c013af50c0b3f06e3b0f0524fc9c398bca0e1ea50ca2dd0",
    "vqa-rad": "06638c82db0cc0dbcacd7caad27b2aac7325993d7afe3c51406dc76906eccc00",
}
REGIONS = {images: f"cedo-regions-{images}" for images in _CEDO_REGIONS}
"""The source of the CEDO authors' region features, by that of their images."""
DRIVE = "https://drive.google.com/uc?id="
_ENDOVIS_FRAMES = (
    "miccai_challenge_2018_release_1.zip",
    *(f"miccai_challenge_release_{number}.zip" for number in (2, 3, 4)),
)

_M2CAI = (
    "https://github.com/ajin12/tooldetection/archive/235939bb298b4f877f3134eaf42f33032cbc07d1.zip"
)
M2CAI_FRAME = "v[0-9][0-9]_[0-9][0-9][0-9][0-9][0-9][0-9]"
"""A pattern that leaves out the mirrored copies, whose names end in `_flip`."""
_M2CAI_BOXES = "31337fc9c70b134a73c38d88292faf30c37e8abf341f270730157b31737e4625"
_M2CAI_FRAMES = "6e74a946ff5f79de8d5380081eca5d7023affcf64186d15494997b7849f10677"

_VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
_SHORTCUTS = "https://github.com/cdancette/detect-shortcuts/releases/download/v1.0"
_LXMERT = "https://nlp.cs.unc.edu/data/lxmert_data/mscoco_imgfeat"
_VQA_ARCHIVES = [
    f"v2_{kind}_{part}_mscoco.zip"
    for kind in ("Questions", "Annotations")
    for part in ("Train", "Val")
]
_ALIASES = {"validation.json": ("validate.json",)}  # its name in SLAKE's original archive


def _files(address: str, checksums: dict[str, str]) -> tuple[Remote, ...]:
    return tuple(
        Remote(name, f"{address}/{name}", checksum, aliases=_ALIASES.get(name, ()))
        for name, checksum in checksums.items()
    )


SOURCES = {
    "slake": Source(
        (
            *_files(_SLAKE, _SLAKE_LABELS),
            Remote(
                "imgs.zip",
                f"{_SLAKE}/imgs.zip",
                "44eb7d9214e1ac5b7946e237b669401866df9114fd9a3618c5a84fbffcded0b0",
                members=r"imgs/[^/]+/(source\.jpg|detection\.json)",
            ),
        ),
        lambda: readers.slake.read,
        {"train": 4919, "validation": 1053, "test": 1061},
        images=642,
        megabytes=215,
    ),
    "vqa-rad": Source(
        (
            Remote(
                "VQA_RAD Dataset Public.json",
                "https://osf.io/download/6qdas/",
                "948b7156059b864cf72344fb10669233526b175c243e5a046d20d4201d297a95",
            ),
            Remote(
                "images.zip",
                "https://files.osf.io/v1/resources/89kps/providers/osfstorage/"
                "5b21453986d8510011c277bc/?zip=",
                members=r"synpic\d+\.jpg",
                into="VQA_RAD Image Folder",
            ),
        ),
        lambda: readers.vqa_rad.read,
        {"train": 3064, "test": 451},
        images=314,
        megabytes=18,
    ),
    "cedo-splits": Source(_files(_CEDO, _CEDO_LABELS), megabytes=6),
    WORDS: Source(_files(_CEDO, _CEDO_WORDS), megabytes=3),
    ALL_WORDS: Source(
        (Remote("glove.6B.zip", _GLOVE, members=r"glove\.6B\.300d\.txt"),),
        megabytes=862,
        unpacked="glove.6B.300d.txt",
    ),
    **{
        REGIONS[name]: Source(
            _files(f"{_CEDO_LFS}/{name}/detection_features", {f"{name}_obj36.tsv": checksum}),
            megabytes={"slake": 254, "vqa-rad": 124}[name],
        )
        for name, checksum in _CEDO_REGIONS.items()
    },
    "endovis18": Source(
        (
            *(
                Remote(name, None, members=r"seq_\d+/left_frames/frame\d+\.png")
                for name in _ENDOVIS_FRAMES
            ),
            Remote(
                "EndoVis-18-VQLA.zip",
                f"{DRIVE}1m7CSNY9PcUoCAUO_DoppDCi_l2L2RiFN",
                members=r"seq_\d+/vqla/(label/)?\w+\.txt",
            ),
        ),
        lambda: readers.endovis.read_2018,
        {"train": 9014, "test": 2769},
        images=2007,
        megabytes=2,
        sign_up="https://endovissub2018-roboticscenesegmentation.grand-challenge.org",
    ),
    "endovis17": Source(
        (
            Remote(
                "EndoVis-17-VQLA.zip",
                f"{DRIVE}1PQ-SDxwiNXs5nmV7PuBgBUlfaRRQaQAU",
                members=r"left_frames/\w+\.jpg|vqla/(label/)?\w+\.txt",
            ),
        ),
        lambda: readers.endovis.read_2017,
        {"test": 472},
        images=97,
        megabytes=30,
    ),
    "m2cai16": Source(
        (
            Remote(
                "tooldetection.zip",
                _M2CAI,
                members=rf"JPEGImages/{M2CAI_FRAME}\.jpg|Annotations/{M2CAI_FRAME}\.xml",
            ),
        ),
        lambda: readers.m2cai.read,
        {"train": 4531, "validation": 720, "test": 1629},
        images=2795,
        megabytes=170,
        contents={
            f"Annotations/{M2CAI_FRAME}.xml": _M2CAI_BOXES,
            f"JPEGImages/{M2CAI_FRAME}.jpg": _M2CAI_FRAMES,
        },
    ),
    "vqa-ce": Source(
        (
            *(Remote(name, f"{_VQA}/{name}", members=r"v2_\w+\.json") for name in _VQA_ARCHIVES),
            *(
                Remote(name, f"{_SHORTCUTS}/{name}")
                for name in ("counterexamples.json", "hard.json")
            ),
            *(
                Remote(name, f"{_LXMERT}/{name}", regions=True)
                for name in ("train2014_obj36.zip", "val2014_obj36.zip")
            ),
        ),
        lambda: readers.vqa_ce.read,
        {"train": 443_757, "test": 214_354},
        images=123_287,
        megabytes=25_000,
    ),
}


def given_folder() -> Path | None:
    given = os.environ.get("MEDVQA_DATA")
    if not given:
        return None
    if not (folder := Path(given).expanduser()).is_dir():
        raise UserError(f"MEDVQA_DATA is '{given}', which is not a folder; correct or unset it.")
    return folder
