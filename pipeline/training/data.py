"""A run's data: text that is tokenised once, features that stay on the device, and batches."""

import mmap
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from pipeline.config.common import Text
from pipeline.config.plan_files import Run
from pipeline.config.registry import used_of_kind
from pipeline.contracts.network import Questions, Shapes
from pipeline.contracts.term import Batch, Targets
from pipeline.datasets.readers.word_vectors import Vectors
from pipeline.datasets.table import BOX, answer_column, has_boxes, part
from pipeline.datasets.votes import VOTES, soft_targets, split_votes
from pipeline.errors import UserError
from pipeline.features.arrays import TextStates, read_stored
from pipeline.features.tokenizer import split_words, tokenize, train_tokenizer
from pipeline.store.project import Project

MAPPED_BYTES = 2**30
NO_TYPE = "none of the above"  # VQA v2's; its other types are their opening words


def _send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device without waiting for its queued work."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class Vocabulary:
    """The tokens, the answers and their counts, all taken from the training rows.

    With word `vectors`, their other words follow the training questions' as `spare` tokens.
    """

    def __init__(
        self,
        train: pd.DataFrame,
        text: Text,
        vectors: Collection[str] = (),
        as_typed: bool = False,
        more_answers: Collection[str] = (),
    ) -> None:
        """`more_answers` are classes even if no training row has them."""
        self.as_typed = as_typed
        self.length = text.length
        questions = train["question"].tolist()
        self.tokenizer: Tokenizer = train_tokenizer(questions, text, vectors)
        self.spare = len({*vectors} - {*split_words(questions)}) if vectors else 0
        counts = pd.crosstab(train["question_type"], train[answer_column(as_typed)])
        if more_answers:
            counts = counts.reindex(columns=sorted({*counts.columns, *more_answers}), fill_value=0)
        self.types, self.answers = counts.index, counts.columns
        self.counts = torch.tensor(counts.to_numpy(), dtype=torch.float32)


class Images:
    """Stored features. A GPU holds them if they take under a quarter of its free memory.

    The pages of a file over `MAPPED_BYTES` are handed back to the system's cache after each read,
    so that a run's resident memory does not grow with the file.
    """

    def __init__(
        self, array: np.ndarray, rows: dict[str, int], device: torch.device, tuned: bool = False
    ) -> None:
        """`tuned` says that they are the input of a fine-tuned encoder."""
        self.array, self.rows, self.device, self.tuned = array, rows, device, tuned
        self.resident, self._reader = None, ThreadPoolExecutor(1)
        self._ahead: dict[bytes, Future[np.ndarray]] = {}
        if device.type == "cuda" and array.nbytes < torch.cuda.mem_get_info(device)[0] / 4:
            self.resident = torch.tensor(array, device=device)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        features = np.asarray(self.array[rows])
        file = self.array.base
        if isinstance(file, mmap.mmap) and len(file) > MAPPED_BYTES:
            file.madvise(mmap.MADV_DONTNEED)
        return features

    def take(self, rows: np.ndarray) -> Tensor:
        if self.resident is not None:
            return self.resident.index_select(0, _send(rows, self.device)).float()
        ahead = self._ahead.pop(rows.tobytes(), None)
        return _send(ahead.result() if ahead else self._read(rows), self.device).float()

    def read_ahead(self, rows: np.ndarray) -> None:
        """Start reading features that a GPU does not hold, while it works on the batch before."""
        if self.device.type == "cuda" and self.resident is None and not self.tuned:
            self._ahead = dict([*self._ahead.items()][-1:])
            self._ahead[rows.tobytes()] = self._reader.submit(self._read, rows)

    def mean(self, names: pd.Series) -> Tensor:
        """Return the mean of the named images' features, which is all that a blind run sees."""
        rows = names.drop_duplicates().map(self.rows).to_numpy()
        total = np.zeros(self.array.shape[1:])
        for row in rows[:, None]:
            total += self._read(row)[0]
        return _send((total / len(rows)).astype(np.float32), self.device)


class Split:
    """The rows of one split, ready to be batched.

    Args:
        stand_in: Features that replace every image.
        fixed_shapes: Keep duplicate questions and padding, as a CUDA graph needs.
        text: A frozen encoder's states, which replace the tokens.
        soft: Give soft targets, if the table has votes.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        vocabulary: Vocabulary,
        images: Images,
        stand_in: Tensor | None = None,
        fixed_shapes: bool = False,
        text: TextStates | None = None,
        soft: bool = False,
    ) -> None:
        self.table, self.images, self.text = table, images, text
        self.stand_in, self.fixed_shapes = stand_in, fixed_shapes
        text_rows, texts = pd.factorize(table["question"])
        if text is None:
            tokens = tokenize(vocabulary.tokenizer, list(texts), vocabulary.length)
        else:
            tokens = text.tokens(list(texts))
        tokens = tokens[:, : (tokens > 0).sum(1).max()]
        # Sorted, so that questions with a common prefix are neighbours in every batch.
        self.tokens, token_rows = np.unique(tokens, axis=0, return_inverse=True)
        self.question = token_rows.reshape(-1)[text_rows]
        self.image = table["image"].map(images.rows).to_numpy(dtype=np.int64)
        self.answer = vocabulary.answers.get_indexer(table[answer_column(vocabulary.as_typed)])
        self.question_type = vocabulary.types.get_indexer(table["question_type"])
        lengths = [len(name.split()) * (name != NO_TYPE) for name in vocabulary.types]
        self.type_words = np.array(lengths)[self.question_type]
        self.box = table[BOX].to_numpy(dtype=np.float32) if has_boxes(table) else None
        self.answers = len(vocabulary.answers)
        self.votes = None
        if soft and VOTES in table:
            votes, names = split_votes(table[VOTES])
            self.votes = vocabulary.answers.get_indexer(names)[votes]

    def __len__(self) -> int:
        return len(self.table)

    def _questions(self, chosen: np.ndarray) -> Questions:
        if self.fixed_shapes:
            tokens, rows = self.tokens[chosen], np.arange(len(chosen))
            words = np.arange(tokens.size)
        else:
            distinct, rows = np.unique(chosen, return_inverse=True)
            tokens = self.tokens[distinct]
            tokens = np.ascontiguousarray(tokens[:, : (tokens > 0).sum(1).max()])
            words = np.flatnonzero(tokens)
        arrays = [tokens, tokens > 0, words, rows]
        if self.text is not None:
            arrays.append(self.text.states(tokens)[words])
        return Questions(*(_send(x, self.images.device) for x in arrays))

    def _images(self, chosen: np.ndarray) -> tuple[Tensor, Tensor | None]:
        pictures = None
        if self.images.tuned and not self.fixed_shapes:
            chosen, inverse = np.unique(chosen * (self.stand_in is None), return_inverse=True)
            pictures = _send(inverse, self.images.device)
        if self.stand_in is None:
            return self.images.take(chosen), pictures
        return self.stand_in.repeat(len(chosen), 1, 1), pictures

    def batch(self, rows: np.ndarray) -> Batch:
        device = self.images.device
        image, pictures = self._images(self.image[rows])
        soft = None if self.votes is None else soft_targets(self.votes[rows], self.answers)
        targets = Targets(
            _send(self.answer[rows], device),
            _send(self.question_type[rows], device),
            None if self.box is None else _send(self.box[rows], device),
            None if soft is None else _send(soft, device),
            _send(self.type_words[rows], device),
        )
        return Batch(image, self._questions(self.question[rows]), targets, pictures)

    def batches(self, order: np.ndarray, size: int) -> Iterator[Batch]:
        for start in range(0, len(order), size):
            if self.stand_in is None and start + size < len(order):
                self.images.read_ahead(self.image[order[start + size : start + 2 * size]])
            yield self.batch(order[start : start + size])


@dataclass
class RunData:
    """All the data of one run.

    `tests` is keyed by dataset, and starts with the one that the run trains on. `pretrained` is for
    the model's `start_from`, and `facts` for the record.
    """

    vocabulary: Vocabulary
    train: Split
    validation: Split | None
    tests: dict[str, Split]
    pretrained: dict[str, torch.Tensor] = field(default_factory=dict)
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
    """Return the training rows whose answer at least `least` of them have."""
    train = part(table, "train")
    train = train[train.groupby("answer")["answer"].transform("size") >= least]
    if train.empty:
        raise UserError(f"no answer has {least} training rows; lower answers.least_rows")
    return train.reset_index(drop=True)


def _word_vectors(run: Run, project: Project) -> Vectors:
    stored = (read_stored(project, ref.vectors) for ref in run.data if ref.vectors)
    return {word: array[row] for array, rows in stored for word, row in rows.items()}


def _by_token(vectors: Vectors, vocabulary: Vocabulary) -> torch.Tensor:
    """Return the (tokens, width) word vectors, with zeros for a token that has none."""
    tokens = vocabulary.tokenizer.get_vocab()
    known = torch.tensor(np.stack([*vectors.values()]))
    table = known.new_zeros(len(tokens), known.shape[1])
    return table.index_copy(0, torch.tensor([tokens[word] for word in vectors]), known)


def _coverage(vectors: Vectors, table: pd.DataFrame) -> dict[str, float]:
    """Return the percentage of each split's words, counted at every use, that have a vector."""
    coverage = {}
    for name in ("train", "test"):
        known = [word in vectors for word in split_words(part(table, name)["question"])]
        coverage[f"vector_coverage_{name}"] = round(100 * sum(known) / max(len(known), 1), 2)
    return coverage


def load_data(
    run: Run,
    tables: dict[str, pd.DataFrame],
    project: Project,
    device: torch.device,
    graphs: bool = False,
    tokenizer: Tokenizer | None = None,
) -> RunData:
    """Load the run's features, and make its vocabulary and its splits.

    Pass the `tokenizer` of kept weights, if it was learnt.
    """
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
    answers = run.settings.answers
    test_answers = set()
    if answers.classes == "train_and_test":
        test_answers = set(part(tables[run.dataset], "test")[answer_column(answers.as_typed)])
    vocabulary = Vocabulary(train, run.settings.text, vectors, answers.as_typed, test_answers)
    vocabulary.tokenizer = tokenizer or vocabulary.tokenizer
    stand_in = images[run.dataset].mean(train["image"]) if run.settings.blind else None

    def scored(dataset: str, name: str) -> Split:
        rows, text = part(tables[dataset], name), texts.get(dataset)
        return Split(rows, vocabulary, images[dataset], stand_in, text=text)

    text = texts.get(run.dataset)
    pretraining = run.data[0].pretraining
    pretrained = load_file(pretraining.path(project)) if pretraining else {}
    if text:
        pretrained["answer_states"] = torch.from_numpy(text.pooled(list(vocabulary.answers)))
    if vectors:
        pretrained["word_vectors"] = _by_token(vectors, vocabulary)
    has_validation = (tables[run.dataset]["split"] == "validation").any()
    return RunData(
        vocabulary,
        Split(train, vocabulary, images[run.dataset], stand_in, graphs, text, answers.soft),
        scored(run.dataset, "validation") if has_validation else None,
        {dataset: scored(dataset, "test") for dataset in tables},
        pretrained,
        _coverage(vectors, tables[run.dataset]) if vectors else {},
    )
