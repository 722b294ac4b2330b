"""Random data of a given shape, for where a network must run without a dataset."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from pipeline.config.common import PIXELS
from pipeline.config.settings import Settings
from pipeline.contracts import Batch, Shapes
from pipeline.datasets.table import BOX
from pipeline.training.data import Images, RunData, Split, Vocabulary

TEXT_CHANNELS = 384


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


def _make_table(workload: Workload, rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Draw a table.

    Words after the first are random, so it has fewer shared prefixes than real ones.
    """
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
    """Return a training set of the workload's size, and a test set a fifth as large."""
    random = np.random.default_rng(0)
    table = _make_table(workload, sum(workload.lengths.values()), random)
    if features is None:
        features = make_features(workload, workload.images, random)
    images = Images(features, {str(row): row for row in range(workload.images)}, device)
    vocabulary = Vocabulary(table, settings.text)
    test = Split(table.head(len(table) // 5), vocabulary, images)
    return RunData(
        vocabulary, Split(table, vocabulary, images, None, fixed_shapes), None, {"generated": test}
    )


def with_frozen_encoder(settings: Settings) -> Settings:
    """Return the settings without fine-tuning, so that building the model fetches nothing."""
    frozen = settings.features.model_copy(update={"finetune": 0})
    return settings.model_copy(update={"features": frozen})


def dummy_batch(
    settings: Settings, samples: int, answers: int, channels: int, device: torch.device
) -> tuple[Batch, Shapes, torch.Tensor]:
    """Return a random batch, the shapes of its data, and the counts of that data's answers."""
    features = settings.features
    cells, channels = features.size if features.encoder == PIXELS else (features.grid**2, channels)
    rows = max(samples, 60)
    workload = Workload({5: rows, 9: rows}, samples, 40, answers, 3, cells, channels)
    data = make_data(settings, workload, device)
    batch = data.train.batch(np.arange(samples))
    shapes, counts = replace(data.shapes, answers=answers), data.vocabulary.counts
    if settings.text.encoder:
        shapes = replace(shapes, text_channels=TEXT_CHANNELS)
        batch.questions.states = torch.randn(
            len(batch.questions.words), TEXT_CHANNELS, device=device
        )
    return batch, shapes, torch.nn.functional.pad(counts, (0, answers - counts.shape[1]))
