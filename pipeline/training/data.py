"""A run's splits, read from the prepared tables and the feature store."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch

from pipeline.config.plan import Run
from pipeline.datasets.table import part
from pipeline.features.store import read_grid
from pipeline.models.contract import Shapes
from pipeline.training.batches import Images, Split, Vocabulary


@dataclass
class RunData:
    """`tests` is keyed by dataset, and starts with the one that the run trains on."""

    vocabulary: Vocabulary
    train: Split
    validation: Split | None
    tests: dict[str, Split]

    @property
    def shapes(self) -> Shapes:
        _, cells, channels = self.train.images.array.shape
        vocabulary = self.vocabulary
        return Shapes(
            vocabulary.tokenizer.get_vocab_size(), len(vocabulary.answers), cells, channels
        )


def load_data(
    run: Run, tables: dict[str, pd.DataFrame], features: Path, device: torch.device, graphs: bool
) -> RunData:
    images = {
        ref.table.dataset: Images(*read_grid(features, ref.grid.key), device)
        for ref in run.data
        if ref.grid
    }
    train = part(tables[run.dataset], "train")
    vocabulary = Vocabulary(train, run.settings.text)
    stand_in = images[run.dataset].mean(train["image"]) if run.settings.blind else None

    def split(dataset: str, name: str) -> Split:
        rows, fixed_shapes = part(tables[dataset], name), graphs and name == "train"
        return Split(rows, vocabulary, images[dataset], stand_in, fixed_shapes)

    has_validation = (tables[run.dataset]["split"] == "validation").any()
    return RunData(
        vocabulary,
        split(run.dataset, "train"),
        split(run.dataset, "validation") if has_validation else None,
        {dataset: split(dataset, "test") for dataset in tables},
    )
