"""The CP builder."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.common import CpSplit
from pipeline.datasets.splits import build_cp
from pipeline.datasets.table import sample


@given(st.integers(0, 1000))
def test_the_cp_builder_follows_the_papers_rule_with_any_seed(seed):
    answers = ["a"] * 120 + ["b"] * 80 + ["c"] * 8
    rows = [sample("train", str(n), "What?", answer) for n, answer in enumerate(answers)]
    table = pd.DataFrame([*rows, sample("validation", "v", "What?", "a")])
    built = build_cp(table, CpSplit(seed=seed))
    assert built.query("split == 'train'")["answer"].value_counts().to_dict() == {
        "a": 117,
        "b": 2,
        "c": 6,
    }
    assert built["split"].iloc[-1] == "validation"
    assert built.equals(build_cp(table, CpSplit(seed=seed)))
    assert not built.equals(build_cp(table, CpSplit(seed=seed + 1)))
