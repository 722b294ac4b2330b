"""A dataset's test questions, to feed to any model."""

from pathlib import Path
from string import ascii_uppercase

from PIL import Image

from pipeline.config.own_datasets import OwnDataset
from pipeline.console import say
from pipeline.datasets.images import write_png
from pipeline.datasets.table import CHOICES, DRAWN, ID, part
from pipeline.datasets.user.own import read
from pipeline.datasets.user.prediction_files import question_rows
from pipeline.datasets.user.unpacking import image_root
from pipeline.tools.named_datasets import BuiltIn, named_dataset, with_images

BLANK = Path("data", "blank.png")


def _prompt(question: str, choices: str) -> str:
    listed = zip(ascii_uppercase, choices.split("\t"), strict=False)
    return "\n".join([question, *(f"{letter}. {text}" for letter, text in listed if text)])


def asked(file: OwnDataset, blind: bool) -> list[dict[str, str]]:
    """Each with its id and its image's whole path. `blind` gives all of them one black image."""
    found = named_dataset(file)
    if isinstance(found, BuiltIn):
        table, folder = found.table, found.images
    else:
        dataset = with_images(found)
        if found is file:  # a bare file is all for asking
            dataset = dataset.model_copy(update={"test_for": ["any"]})
        table, folder = read(dataset), image_root(dataset)
    if DRAWN in table.attrs:
        say(f"{file.label} states no split, so these are the test rows of our own.")
    if blind:
        write_png(Image.new("RGB", (512, 512)), BLANK)
    test = part(table, "test")
    choices = test[CHOICES] if CHOICES in test else [""] * len(test)
    return [
        {
            "question_id": row[ID],
            "image": str((BLANK if blind else folder / row["image"]).resolve()),
            "question": _prompt(row["question"], options),
        }
        for row, options in zip(question_rows(test).values(), choices, strict=True)
    ]
