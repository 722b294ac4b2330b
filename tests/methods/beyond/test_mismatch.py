"""Synthetic rows with the rarer of yes and no."""

import numpy as np
import pandas as pd

from pipeline.config.settings import Settings
from pipeline.methods.beyond.mismatch import with_mismatched


def test_mismatched_rows_balance_yes_and_no_from_training_rows_alone():
    answers = ["yes"] * 90 + ["no"] * 10 + ["liver"] * 50
    train = pd.DataFrame(
        {"image": np.arange(150) // 2, "question": np.arange(150) % 30, "answer": answers}
    )
    extended = with_mismatched(train, Settings(answers={"mismatched": 1}), 0)
    pd.testing.assert_frame_equal(extended[:150], train)
    added = extended[150:]
    assert set(added["answer"]) == {"no"} and 65 < len(added) <= 80
    assert set(added["image"]) <= set(train["image"])
    assert added.merge(train, on=["image", "question"]).empty
    assert len(with_mismatched(train[100:], Settings(answers={"mismatched": 1}), 0)) == 50
