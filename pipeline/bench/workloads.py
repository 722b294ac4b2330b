"""Generated data with the real datasets' sizes and question lengths, so that none is needed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from pipeline.config.settings import Settings
from pipeline.datasets.table import BOX
from pipeline.training.batches import Images, Split, Vocabulary
from pipeline.training.data import RunData


@dataclass(frozen=True)
class Workload:
    """The shape of a training set. `lengths` counts its rows by their number of tokens."""

    lengths: dict[int, int]
    questions: int
    words: int
    answers: int
    images: int
    cells: int
    channels: int = 512


_SLAKE_CP_ROWS = (128, 693, 328, 452, 815, 177, 530, 208, 149, 206, 45, 11, 37, 22, 28, 1, 8, 5)
SLAKE_CP = Workload(dict(enumerate(_SLAKE_CP_ROWS, 4)), 526, 268, 168, images=642, cells=36)
ENDOVIS = Workload({5: 285, 6: 1560, 7: 2514, 9: 3442, 11: 1213}, 17, 40, 18, images=1560, cells=25)

_RMLVQA: dict[str, Any] = {"margin": True, "contrastive": True, "train": {"clip": 0.25}}
_OTAS: dict[str, Any] = {
    "network": "otas",
    "width": 768,
    "text": {"tokenizer": "wordpiece", "length": 25},
    "transport": True,
    "asam": True,
    "train": {"epochs": 80, "learning_rate": 1e-5, "schedule": "plateau"},
}
PUBLISHED = {
    "rmlvqa": (Settings.model_validate(_RMLVQA), SLAKE_CP),
    "cedo": (Settings.model_validate(_RMLVQA | {"mho": True, "gms": True, "dlr": True}), SLAKE_CP),
    "otas": (Settings.model_validate(_OTAS), ENDOVIS),
}


def make_table(workload: Workload, rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Words after the first are random, so questions share fewer prefixes than real ones do."""
    counts = np.array(list(workload.lengths.values()))
    quantiles = (np.arange(workload.questions) + 0.5) / workload.questions
    lengths = np.array(list(workload.lengths))[
        np.searchsorted(counts.cumsum() / counts.sum(), quantiles)
    ]
    questions = [
        " ".join(
            f"w{word}"
            for word in (random.integers(5), *random.integers(workload.words, size=n - 1))
        )
        for n in lengths
    ]
    table = pd.DataFrame({"question": random.choice(questions, rows), "answer_type": "open"})
    table["question_type"] = table["question"].str[:2]
    table["answer"] = (random.zipf(1.3, rows) % workload.answers).astype(str)
    table["image"] = random.integers(workload.images, size=rows).astype(str)
    table[BOX] = random.uniform((0, 0, 0.55, 0.55), (0.45, 0.45, 1, 1), (rows, 4))
    return table


def make_features(workload: Workload, images: int, random: np.random.Generator) -> np.ndarray:
    shape = (images, workload.cells, workload.channels)
    return random.standard_normal(shape, dtype=np.float32).clip(min=0).astype(np.float16)


def make_data(
    settings: Settings,
    workload: Workload,
    device: torch.device,
    fixed_shapes: bool = False,
    features: np.ndarray | None = None,
) -> RunData:
    """A training set of the workload's size, and a test set a fifth as large."""
    random = np.random.default_rng(0)
    table = make_table(workload, sum(workload.lengths.values()), random)
    if features is None:
        features = make_features(workload, workload.images, random)
    images = Images(features, {str(row): row for row in range(workload.images)}, device)
    vocabulary = Vocabulary(table, settings.text)
    test = Split(table.head(len(table) // 5), vocabulary, images)
    return RunData(
        vocabulary, Split(table, vocabulary, images, None, fixed_shapes), None, {"generated": test}
    )
