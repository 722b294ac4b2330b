"""An epoch's training rows: their order, and the copy of its image that each one gets."""

from copy import copy

import numpy as np
import pandas as pd

from pipeline.config.settings import Settings
from pipeline.features.augment import Alteration, copy_name
from pipeline.training.batches import Split


def _groups(images: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """A number for each row, which up to `size` random rows of one image share."""
    order = random.permutation(len(images))
    turn = np.empty_like(order)
    turn[order] = pd.Series(images[order]).groupby(images[order]).cumcount() // size
    return np.unique(images * len(images) + turn, return_inverse=True)[1]


def _with_copies(split: Split, copies: np.ndarray, settings: Settings) -> Split:
    altered, pairs = copy(split), list(zip(split.table["image"], copies.tolist(), strict=True))
    altered.image = np.array([split.images.rows[copy_name(*pair)] for pair in pairs])
    if split.box is not None:
        maps = {pair: Alteration.of(*pair, settings.features).box_map for pair in {*pairs}}
        factor, offset = np.stack([maps[pair] for pair in pairs], 1)
        altered.box = (split.box * factor + offset).astype(np.float32)
    return altered


def epoch_rows(
    split: Split, settings: Settings, random: np.random.Generator
) -> tuple[Split, np.ndarray]:
    """Rows that `train.together` groups are neighbours and share a copy, so it is encoded once."""
    together, copies = settings.train.together, settings.features.augment.copies
    groups = _groups(split.image, together, random) if together > 1 else np.arange(len(split))
    count = int(groups.max()) + 1
    turns = random.permutation(count)
    order = np.argsort(turns[groups], kind="stable") if together > 1 else turns
    if copies:
        split = _with_copies(split, random.integers(copies + 1, size=count)[groups], settings)
    return split, order
