"""A run's splits, read from the prepared tables and the feature store."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from pipeline.config.plan_files import Run
from pipeline.config.registry import used_of_kind
from pipeline.contracts.network import Shapes
from pipeline.datasets.readers.word_vectors import Vectors
from pipeline.datasets.table import answer_column, part
from pipeline.errors import UserError
from pipeline.features.arrays import TextStates, read_stored
from pipeline.features.tokenizer import split_words
from pipeline.project import Project
from pipeline.training.batches import Images, Split, Vocabulary


@dataclass
class RunData:
    """`tests` is keyed by dataset, and starts with the one that the run trains on.

    `made` is for the model's `start_from`, and `facts` for the record.
    """

    vocabulary: Vocabulary
    train: Split
    validation: Split | None
    tests: dict[str, Split]
    made: dict[str, torch.Tensor] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)

    @property
    def shapes(self) -> Shapes:
        _, cells, channels = self.train.images.array.shape
        words, text = self.vocabulary.tokenizer.get_vocab_size(), self.train.text
        text_channels = text.array.shape[-1] if text else 0
        answers, spare = len(self.vocabulary.answers), self.vocabulary.spare
        return Shapes(words, answers, cells, channels, text_channels, spare)

    @property
    def cuts_questions(self) -> bool:
        """Whether some question may have lost its end to `text.length`."""
        splits = [self.train, *self.tests.values(), *filter(None, [self.validation])]
        return any(split.tokens.shape[1] == self.vocabulary.length for split in splits)


def _training_rows(table: pd.DataFrame, least: int) -> pd.DataFrame:
    """The training rows whose answer is a class: one that at least `least` of them have."""
    train = part(table, "train")
    train = train[train.groupby("answer")["answer"].transform("size") >= least]
    if train.empty:
        raise UserError(f"no answer has {least} training rows; lower answers.least_rows")
    return train.reset_index(drop=True)


def _word_vectors(run: Run, project: Project) -> Vectors:
    stored = (read_stored(project, ref.vectors) for ref in run.data if ref.vectors)
    return {word: array[row] for array, rows in stored for word, row in rows.items()}


def _by_token(vectors: Vectors, vocabulary: Vocabulary) -> torch.Tensor:
    """(tokens, width), with zeros for a token that has no vector."""
    tokens, known = vocabulary.tokenizer.get_vocab(), torch.tensor(np.stack([*vectors.values()]))
    table = known.new_zeros(len(tokens), known.shape[1])
    return table.index_copy(0, torch.tensor([tokens[word] for word in vectors]), known)


def _coverage(vectors: Vectors, table: pd.DataFrame) -> dict[str, float]:
    """The percentage of each split's words, counted at every use, that have a vector."""
    found = {}
    for name in ("train", "test"):
        known = [word in vectors for word in split_words(part(table, name)["question"])]
        found[f"vector_coverage_{name}"] = round(100 * sum(known) / max(len(known), 1), 2)
    return found


def load_data(
    run: Run,
    tables: dict[str, pd.DataFrame],
    project: Project,
    device: torch.device,
    graphs: bool = False,
    tokenizer: Tokenizer | None = None,
) -> RunData:
    """`tokenizer` is that of kept weights, which may have been trained beside other test sets."""
    tuned = bool(run.settings.features.finetune)
    images = {
        ref.table.dataset: Images(*read_stored(project, ref.grid), device, tuned)
        for ref in run.data
        if ref.grid
    }
    texts = {
        ref.table.dataset: TextStates(*read_stored(project, ref.text))
        for ref in run.data
        if ref.text
    }
    train = _training_rows(tables[run.dataset], run.settings.answers.least_rows)
    for component in used_of_kind(run.settings, "rows"):
        train = component.code()(train, component.settings.of(run.settings), run.seed)
    vectors = _word_vectors(run, project)
    answers, test_answers = run.settings.answers, set()
    if answers.classes == "train_and_test":
        test_answers = set(part(tables[run.dataset], "test")[answer_column(answers.as_typed)])
    vocabulary = Vocabulary(train, run.settings.text, vectors, answers.as_typed, test_answers)
    vocabulary.tokenizer = tokenizer or vocabulary.tokenizer
    stand_in = images[run.dataset].mean(train["image"]) if run.settings.blind else None

    def scored(dataset: str, name: str) -> Split:
        rows, text = part(tables[dataset], name), texts.get(dataset)
        return Split(rows, vocabulary, images[dataset], stand_in, text=text)

    text, soft = texts.get(run.dataset), run.settings.answers.soft
    pretraining = run.data[0].pretraining
    made = load_file(pretraining.path(project)) if pretraining else {}
    if text:
        made["answer_states"] = torch.from_numpy(text.pooled(list(vocabulary.answers)))
    if vectors and tokenizer is None:
        made["word_vectors"] = _by_token(vectors, vocabulary)
    has_validation = (tables[run.dataset]["split"] == "validation").any()
    return RunData(
        vocabulary,
        Split(train, vocabulary, images[run.dataset], stand_in, graphs, text, soft),
        scored(run.dataset, "validation") if has_validation else None,
        {dataset: scored(dataset, "test") for dataset in tables},
        made,
        _coverage(vectors, tables[run.dataset]) if vectors else {},
    )
