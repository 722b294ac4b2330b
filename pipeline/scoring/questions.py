"""A dataset's questions as one DataFrame, from its name or its files, and as prompts for a model.

The DataFrame is a table of samples. Its `attrs` have `labels`, the separator between the labels of
a set, and `images`, the folder that its paths start from, if the images are on this machine.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase

import pandas as pd
from PIL import Image

from pipeline.config.common import Generate
from pipeline.config.loading import load_params, readable_params
from pipeline.config.refs import TableRef
from pipeline.config.studies import CORRUPTIONS
from pipeline.config.user_datasets import TableFile, UserDataset
from pipeline.console import say
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.checks import source_folder
from pipeline.datasets.images import is_dicom, open_image, write_png
from pipeline.datasets.prepared import make_table
from pipeline.datasets.table import CHOICES, DRAWN, PATIENT, part
from pipeline.datasets.user.answers import choices_in_text
from pipeline.datasets.user.checked import check_dataset, checked_table, with_local_folders
from pipeline.datasets.user.images import ImageFolder, hide_from_git, image_root, is_embedded
from pipeline.datasets.user.own import read, read_labels
from pipeline.datasets.user.rows import column
from pipeline.datasets.user.tables import located
from pipeline.errors import UserError, unknown
from pipeline.features.corruptions import as_shown
from pipeline.scoring.prediction_files import question_ids
from pipeline.store.project import Project

PARAMS = Path("params.yaml")
BLANK, CORRUPTED = Path("data", "blank.png"), Path("data", "corrupted")
_BUILT_IN_KEYS = {"table", "labels", "images", "splits"}


def with_source(
    table: pd.DataFrame, labels: str | None, images: Path | None = None
) -> pd.DataFrame:
    """Return the table with its `labels` and `images` in `attrs`."""
    table = table.copy(deep=False)
    table.attrs["labels"] = labels
    if images:
        table.attrs["images"] = str(images)
    return table


def _built_in(name: str, file: TableFile) -> pd.DataFrame:
    """Load the real data, whatever the profile. A cross-validated dataset gives its first fold."""
    if given := sorted(file.changed().keys() - _BUILT_IN_KEYS):
        raise UserError(f"{name} is built in, so `{given[0]}` does not apply to it.")
    dataset, params = DATASETS[name], readable_params(PARAMS)
    download = params.download if params else True
    folders = {x: str(source_folder(x, Project("").downloads, download)) for x in dataset.sources}
    table = make_table(TableRef(key=name, dataset=name, fold=0 if dataset.folds else None), folders)
    folder = Path(getattr(file, "images", "") or folders[dataset.sources[0]])
    has_images = (folder / table["image"].iloc[0]).is_file()
    return with_source(table, file.labels, folder if has_images else None)


def _with_file_names(table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Replace each image's name by its file's, as `prompts` gives it. No image is opened."""
    files, names = ImageFolder(folder), {}
    for typed in table["image"].unique():
        with suppress(UserError):  # its answers can be scored without it
            names[typed] = files.find(typed)
    return table.assign(image=[names.get(typed, typed) for typed in table["image"]])


def _without_decoding_images(entry: UserDataset) -> pd.DataFrame | None:
    """Return the samples, or None if boxes, a drawn split or DICOM's patients need the images."""
    table = read_labels(entry)
    if table.attrs["needs_images"]:
        return None
    if not entry.images:
        return table
    table = _with_file_names(table, folder := image_root(entry))
    first = folder / table["image"].iloc[0]
    return None if PATIENT not in table and first.is_file() and is_dicom(first) else table


def _entry(name: str, entry: UserDataset, with_images: bool) -> pd.DataFrame:
    entry = with_local_folders(entry, Path()).with_paths(located)
    if entry.images and not Path(entry.images).exists():
        return with_source(read_labels(entry), entry.labels)
    if not with_images and (table := _without_decoding_images(entry)) is not None:
        return with_source(table, entry.labels)
    levels = check_dataset(Project(""), name, entry).levels
    table = with_source(checked_table(Project(""), name), entry.labels, image_root(entry))
    table.attrs["grey_scale"] = entry.window, levels
    return table


def named_samples(file: TableFile, with_images: bool = True) -> pd.DataFrame | None:
    """Load the built-in dataset or the entry of params.yaml that `file` names, or return None.

    A file takes precedence over a name, and a name over a folder. The other keys of `file` override
    the entry's.
    """
    name = file.label
    if file.in_memory is not None or Path(name).is_file() or file.paths[1:]:
        return None
    if name in DATASETS:
        return _built_in(name, file)
    entries = load_params(PARAMS).datasets if PARAMS.exists() else {}
    if name in entries:
        flags = {key: getattr(file, key) for key in file.changed() if key != "table"}
        return _entry(name, entries[name].model_copy(update=flags), with_images)
    if re.fullmatch(r"[\w-]+", name) and not Path(name).exists():
        raise UserError(unknown("dataset", name, [*entries, *DATASETS]))
    return None


def file_samples(file: UserDataset) -> pd.DataFrame:
    """Load files that params.yaml does not name. Images are opened if named or embedded."""
    if not file.images:
        table = read_labels(file)
        if not is_embedded(table["image"].iloc[0]):
            return with_source(table, file.labels)
    return with_source(read(file), file.labels, image_root(file))


def as_test_set(file: UserDataset) -> UserDataset:
    """Make a table that states no split all a test set, where we would otherwise draw one."""
    return file.model_copy(update={"test_for": ["any"]})


def with_choices(question: str, choices: str) -> str:
    """Append the lettered choices, unless the question lists them already."""
    if any(choices_in_text(question)):
        return question
    listed = zip(ascii_uppercase, choices.split("\t"), strict=False)
    return "\n".join([question, *(f"{letter}. {text}" for letter, text in listed if text)])


def _corrupted_copies(samples: pd.DataFrame, corruption: str, severity: int) -> dict[str, Path]:
    """Write each test image as a model's row gets it in the robustness trial. By image's name."""
    folder, copies = Path(samples.attrs["images"]), {}
    hide_from_git(CORRUPTED)
    for name in part(samples, "test")["image"].unique():
        image = open_image(folder / name, *samples.attrs.get("grey_scale", ()))
        image = as_shown(image, name, Generate().image_side, corruption, severity)
        content = hashlib.sha256(image.tobytes()).hexdigest()[:16]
        copies[name] = CORRUPTED / f"{corruption}-{severity}" / f"{content}.png"
        write_png(image, copies[name])
    return copies


def prompts(
    file: UserDataset, blind: bool, corruption: str | None = None, severity: int = 3
) -> pd.DataFrame:
    """Return each test question's id, image path and prompt. `blind` uses one black image."""
    if corruption is not None and corruption not in CORRUPTIONS:
        raise UserError(unknown("corruption", corruption, CORRUPTIONS))
    if corruption and blind:
        raise UserError("Give --blind or --corruption, and not both.")
    if (samples := named_samples(file)) is None:
        file = as_test_set(file)
        samples = read_labels(file) if blind else with_source(read(file), None, image_root(file))
    if DRAWN in samples.attrs:
        say(f"{file.label} states no split, so these are the test rows of the one that we drew.")
    test = part(samples, "test")
    if blind:
        write_png(Image.new("RGB", (512, 512)), BLANK)
        paths = [BLANK] * len(test)
    elif corruption and "images" in samples.attrs:
        paths = list(test["image"].map(_corrupted_copies(samples, corruption, severity)))
    elif folder := samples.attrs.get("images"):
        paths = [Path(folder, image) for image in test["image"]]
    else:
        raise UserError(
            f"The images of {file.label} are not here; name them {file.hint('images', 'FOLDER')}."
        )
    return pd.DataFrame(
        {
            "question_id": question_ids(test),
            "image": [str(path.resolve()) for path in paths],
            "question": list(map(with_choices, test["question"], column(test, CHOICES))),
        }
    )
