"""The CP builder, and cross-validation by image."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.common import CpSplit
from pipeline.datasets.readers import slake
from pipeline.datasets.splits import build_cp, fold_table
from pipeline.datasets.table import part, sample, sizes, validation_as_test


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


@given(st.lists(st.integers(1, 9), min_size=5, max_size=30))
def test_every_image_is_tested_once_and_the_validation_rows_never(counts):
    rows = [(f"{n}.png", ("train", "test")[n % 2]) for n, x in enumerate(counts) for _ in range(x)]
    table = pd.DataFrame([*rows, ("v.png", "validation")], columns=["image", "split"])
    folds = [fold_table(table, fold, 5) for fold in range(5)]
    tested = [part(x, "test")["image"] for x in folds]
    assert sorted(pd.concat(tested)) == sorted(image for image, _ in rows)
    assert max(map(len, tested)) - min(map(len, tested)) <= max(counts)
    for fold in folds:
        assert fold.groupby("image")["split"].nunique().max() == 1
        assert part(fold, "validation")["image"].tolist() == ["v.png"]
    assert fold_table(table[::-1], 2, 5).sort_index().equals(folds[2])


def test_the_real_folds_pool_1246_rows_and_the_search_sees_no_test_image(real_data):
    table = slake.read_vqla(real_data / "slake")
    search = validation_as_test(table)
    assert sum(sizes(fold_table(table, fold, 5))["test"] for fold in range(5)) == 1246
    assert sizes(search) == {"train": 1037, "test": 214}
    assert not set(search["image"]) & set(part(table, "test")["image"])
