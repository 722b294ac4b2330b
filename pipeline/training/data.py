"""A run's splits, read from the prepared tables and the feature store."""

from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import torch
from safetensors.torch import load_file

from pipeline.config.plan import Run
from pipeline.config.registry import row_makers
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.features.store import TextStates, read_grid
from pipeline.models.contract import Shapes
from pipeline.training.batches import Images, Split, Vocabulary


@dataclass
class RunData:
    """`tests` is keyed by dataset, and starts with the one that the run trains on.

    `made` is for the network's `start_from`.
    """

    vocabulary: Vocabulary
    train: Split
    validation: Split | None
    tests: dict[str, Split]
    made: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def shapes(self) -> Shapes:
        _, cells, channels = self.train.images.array.shape
        words, text = self.vocabulary.tokenizer.get_vocab_size(), self.train.text
        text_channels = text.array.shape[-1] if text else 0
        return Shapes(words, len(self.vocabulary.answers), cells, channels, text_channels)


def _training_rows(table: pd.DataFrame, least: int) -> pd.DataFrame:
    """The training rows whose answer is a class: one that at least `least` of them have."""
    train = part(table, "train")
    train = train[train.groupby("answer")["answer"].transform("size") >= least]
    if train.empty:
        raise UserError(f"no answer has {least} training rows; lower answers.least_rows")
    return train.reset_index(drop=True)


def load_data(
    run: Run,
    tables: dict[str, pd.DataFrame],
    features: Path,
    device: torch.device,
    graphs: bool,
    pretrained: Path | None = None,
) -> RunData:
    """`pretrained` is the file that the `pretrain` stage made for the run, if it needs one."""
    images = {
        ref.table.dataset: Images(*read_grid(features, ref.grid.key), device)
        for ref in run.data
        if ref.grid
    }
    texts = {
        ref.table.dataset: TextStates(*read_grid(features, ref.text.key))
        for ref in run.data
        if ref.text
    }
    train = _training_rows(tables[run.dataset], run.settings.answers.least_rows)
    for code in row_makers(run.settings):
        train = resolve_name(code)(train, run.settings, run.seed)
    vocabulary = Vocabulary(train, run.settings.text)
    stand_in = images[run.dataset].mean(train["image"]) if run.settings.blind else None

    def scored(dataset: str, name: str) -> Split:
        rows, text = part(tables[dataset], name), texts.get(dataset)
        return Split(rows, vocabulary, images[dataset], stand_in, text=text)

    text, soft = texts.get(run.dataset), run.settings.answers.soft
    made = load_file(pretrained) if pretrained else {}
    if text:
        made["answer_states"] = torch.from_numpy(text.pooled(list(vocabulary.answers)))
    has_validation = (tables[run.dataset]["split"] == "validation").any()
    return RunData(
        vocabulary,
        Split(train, vocabulary, images[run.dataset], stand_in, graphs, text, soft),
        scored(run.dataset, "validation") if has_validation else None,
        {dataset: scored(dataset, "test") for dataset in tables},
        made,
    )
