"""A dataset's test questions, to feed to any model."""

from pathlib import Path
from string import ascii_uppercase

import pandas as pd
from PIL import Image

from pipeline.config.user_datasets import UserDataset
from pipeline.console import say
from pipeline.datasets.images import write_png
from pipeline.datasets.table import CHOICES, DRAWN, ID, part
from pipeline.datasets.user.choices import choices_of
from pipeline.datasets.user.own import read, read_labels
from pipeline.datasets.user.unpacking import image_root
from pipeline.errors import UserError
from pipeline.scoring.prediction_files import question_rows
from pipeline.tools.named_datasets import Samples, named_samples

BLANK = Path("data", "blank.png")


def _prompt(question: str, choices: str) -> str:
    if choices_of({"question": question}):  # it lists them itself
        return question
    listed = zip(ascii_uppercase, choices.split("\t"), strict=False)
    return "\n".join([question, *(f"{letter}. {text}" for letter, text in listed if text)])


def asked(file: UserDataset, blind: bool) -> pd.DataFrame:
    """Each with its id and its image's whole path. `blind` gives all of them one black image."""
    if (samples := named_samples(file)) is None:
        file = file.model_copy(update={"test_for": ["any"]})  # a bare file is all for asking
        samples = Samples(read_labels(file)) if blind else Samples(read(file), image_root(file))
    if DRAWN in samples.table.attrs:
        say(f"{file.label} states no split, so these are the test rows of our own.")
    test = part(samples.table, "test")
    if blind:
        write_png(Image.new("RGB", (512, 512)), BLANK)
        paths = [BLANK] * len(test)
    elif samples.images:
        paths = [samples.images / image for image in test["image"]]
    else:
        raise UserError(
            f"The images of {file.label} are not here; name them {file.hint('images', 'FOLDER')}."
        )
    choices = test[CHOICES] if CHOICES in test else [""] * len(test)
    return pd.DataFrame(
        {
            "question_id": [row[ID] for row in question_rows(test).values()],
            "image": [str(path.resolve()) for path in paths],
            "question": list(map(_prompt, test["question"], choices)),
        }
    )
