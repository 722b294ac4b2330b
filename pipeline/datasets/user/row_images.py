"""The images that a table's rows name: finding them, and what they show."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.images import ImageFacts, image_facts
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.image_folder import ImageFolder
from pipeline.datasets.user.sheets import Rows
from pipeline.datasets.user.unpacking import image_root
from pipeline.errors import UserError


def images_of(dataset: UserDataset, rows: Rows) -> Path:
    """The folder of a table that has been read, so that the images which it holds are there."""
    folder = image_root(dataset)
    if not dataset.images and not holds_images(rows, folder):
        raise UserError(
            f"{dataset.label} does not hold its images; name their folder or ZIP archive "
            f"{dataset.hint('images', 'FOLDER')}."
        )
    return folder


def holds_images(rows: Rows, folder: Path) -> bool:
    return (folder / next(iter(rows.values()))["image"].partition(SEVERAL)[0]).is_file()


def require_one_image(rows: Rows, findings: Findings) -> None:
    for number, row in rows.items():
        if SEVERAL in row["image"]:
            findings.add(number, "it has several images, and a model here sees only one")


def find_images(rows: Rows, folder: Path, findings: Findings) -> list[str]:
    """Each row's path inside `folder`; empty where that is noted in `findings`."""
    require_one_image(rows, findings)
    files, found = ImageFolder(folder), dict.fromkeys(rows, "")
    for number, row in rows.items():
        if row["image"] and SEVERAL not in row["image"]:
            try:
                found[number] = files.find(row["image"])
            except UserError as error:
                findings.add(number, str(error))
    return list(found.values())


def inspect_images(
    rows: Rows, images: Sequence[str], folder: Path, findings: Findings
) -> dict[str, ImageFacts]:
    """Decoding each image finds a damaged one now."""
    facts, problems = {}, {}
    for image in filter(None, dict.fromkeys(images)):
        try:
            facts[image] = image_facts(folder / image)
        except UserError as error:
            problems[image] = str(error)
    for number, image in zip(rows, images, strict=True):
        if image in problems:
            findings.add(number, problems[image])
    return facts
