"""Tokenisers, learnt from the training questions alone."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from pipeline.config.common import Text

PAD, UNKNOWN = "[PAD]", "[UNK]"  # ids 0 and 1


def _tokenizer(model: models.Model) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    punctuation = "isolated" if isinstance(model, models.WordPiece) else "removed"
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation(punctuation)]
    )
    return tokenizer


def _words(splitter: Tokenizer, questions: Sequence[str]) -> list[str]:
    texts = map(splitter.normalizer.normalize_str, set(questions))
    return sorted(
        {word for text in texts for word, _ in splitter.pre_tokenizer.pre_tokenize_str(text)}
    )


def _as_released(model: models.Model) -> Tokenizer:
    """Split as the CEDO release does, whose words its vectors are for: "x-ray" stays whole.

    Chinese has no spaces, so each of its characters is a word.
    """
    tokenizer = Tokenizer(model)
    changes = {",": "", "?": "", "，": "", "？": "", "'s": " 's"}
    characters = normalizers.BertNormalizer(clean_text=False, strip_accents=False, lowercase=False)
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.Lowercase(),
            characters,
            *(normalizers.Replace(*pair) for pair in changes.items()),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def split_words(questions: Iterable[str]) -> Iterator[str]:
    """Yield every word of `questions`, as it is looked up among word vectors."""
    normalise = _as_released(models.WordLevel()).normalizer.normalize_str
    return (word for question in questions for word in normalise(question).split())


def train_tokenizer(
    questions: Sequence[str], settings: Text, vectors: Collection[str] = ()
) -> Tokenizer:
    """Learn a tokeniser from `questions`. The other words of `vectors` get the last ids."""
    if settings.vectors:
        asked = set(split_words(set(questions)))
        words = [PAD, UNKNOWN, *sorted(asked), *sorted({*vectors} - asked)]
        vocabulary = {word: index for index, word in enumerate(words)}
        return _as_released(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    if settings.tokenizer == "words":
        words = _words(_tokenizer(models.WordLevel()), questions)
        vocabulary = {word: index for index, word in enumerate([PAD, UNKNOWN, *words])}
        return _tokenizer(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    learner = _tokenizer(models.WordPiece(unk_token=UNKNOWN))
    # The trainer numbers its `##x` pieces in hash order and breaks ties by those numbers, so it
    # learns another vocabulary in every process unless they are listed beforehand.
    inner = sorted({f"##{letter}" for word in _words(learner, questions) for letter in word[1:]})
    trainer = trainers.WordPieceTrainer(
        vocab_size=settings.pieces, special_tokens=[PAD, UNKNOWN, *inner], show_progress=False
    )
    learner.train_from_iterator(questions, trainer)
    return _tokenizer(models.WordPiece(learner.get_vocab(), unk_token=UNKNOWN))


def tokenize(tokenizer: Tokenizer, questions: Sequence[str], length: int) -> np.ndarray:
    """Return (questions, length) token ids, cut at `length` and padded on the right with 0."""
    tokens = np.zeros((len(questions), length), dtype=np.int64)
    for row, question in zip(tokens, questions, strict=True):
        ids = tokenizer.encode(question).ids[:length] or [1]  # never empty
        row[: len(ids)] = ids
    return tokens


def longest_question(questions: Mapping[str, Sequence[str]], settings: Text) -> int:
    """Return the number of tokens in the longest question. `questions` is keyed by split."""
    every = sorted({question for split in questions.values() for question in split})
    if settings.encoder:
        from pipeline.features.text_encoder import max_tokens

        return max_tokens(settings.encoder, every)
    tokenizer = train_tokenizer(questions.get("train", every), settings)
    return max(len(tokenizer.encode(question).ids) for question in every)
