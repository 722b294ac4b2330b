"""Tokens and answer classes."""

import numpy as np
import pandas as pd
import pytest
import torch

from pipeline.config.common import Text
from pipeline.datasets.table import sample
from pipeline.features.tokenizer import tokenize, train_tokenizer
from pipeline.training.data import Images, Split, Vocabulary

QUESTIONS = [
    "Where is the left lung?",
    "Is the liver larger than the lungs?",
    "What is this x-ray?",
]


def test_wordpiece_is_the_same_every_time_and_splits_unseen_words():
    first, *others = (
        train_tokenizer(QUESTIONS, Text(tokenizer="wordpiece", pieces=60)) for _ in range(8)
    )
    assert all(other.get_vocab() == first.get_vocab() for other in others)
    pieces = first.encode("LIVERS").tokens
    assert len(pieces) > 1 and "".join(pieces).replace("##", "") == "livers"


def test_words_are_cut_padded_and_never_empty():
    tokenizer = train_tokenizer(QUESTIONS, Text())
    where, is_, the = map(tokenizer.token_to_id, ("where", "is", "the"))
    tokens = tokenize(tokenizer, ["Where is the left lung?", "IS spleen?", "?"], 3)
    assert tokens.tolist() == [[where, is_, the], [is_, 1, 0], [1, 0, 0]]


def test_an_answer_unseen_in_training_has_no_class():
    train = pd.DataFrame(
        [sample("train", "a", "Is it?", answer) for answer in ("Yes", "yes ", "No")]
    )
    test = pd.DataFrame([sample("test", "a", "Is it new?", "Maybe")])
    vocabulary = Vocabulary(train, Text())
    split = Split(test, vocabulary, Images(np.zeros((1, 1, 1)), {"a": 0}, torch.device("cpu")))
    assert list(vocabulary.answers) == ["no", "yes"] and vocabulary.counts.tolist() == [[1, 2]]
    assert split.answer.tolist() == [-1] and split.tokens[0, -1] == 1


@pytest.mark.parametrize("text", [Text(), Text(tokenizer="wordpiece"), Text(vectors="glove")])
def test_two_chinese_questions_share_the_tokens_of_their_common_characters(text):
    tokenizer = train_tokenizer(["左肺正常吗？", "右肾异常吗？"], text)
    ids = tokenizer.encode("右肺正常").ids
    assert [tokenizer.id_to_token(x) for x in ids] == list("右肺正常")
