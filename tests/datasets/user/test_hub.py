"""Folders that are laid out like a dataset on Hugging Face."""

import json

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.table import part, sizes
from pipeline.datasets.user.own import read_labels
from pipeline.errors import UserError

CARD = """---
configs:
- config_name: first
  data_files:
  - {split: train, path: first/train-*}
  - {split: test, path: first/test-*}
- config_name: second
  default: %s
  data_files: second/*.parquet
---
"""


def write_shard(path, images, answers=None):
    """With `answers`, they are numbers of a ClassLabel."""
    columns = {"image": list(images), "question": ["Is it?"] * len(images)}
    table = pa.table(columns | {"answer": answers or ["yes"] * len(images)})
    if answers:
        features = {"answer": {"names": ["no", "yes"], "_type": "ClassLabel"}}
        about = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": about})
    path.parent.mkdir(exist_ok=True, parents=True)
    write_table(table, path)


def write_configs(folder, first="first"):
    """The second one trains on the first one's test image."""
    for config, train, test in ((first, "ab", "c"), ("second", "bc", "a")):
        write_shard(folder / config / "train-00000-of-00001.parquet", train)
        write_shard(folder / config / "test-00000-of-00001.parquet", test)


def read(folder, **options):
    return read_labels(TableFile(table=str(folder), **options))


def images(table):
    return ["".join(part(table, split)["image"]) for split in ("train", "test")]


def test_the_cards_default_config_is_read_alone(tmp_path):
    write_configs(tmp_path)
    (tmp_path / "README.md").write_text(CARD % "true")
    assert images(read(tmp_path)) == ["bc", "a"]
    assert images(read(tmp_path, config="first")) == ["ab", "c"]


def test_without_a_card_the_default_config_is_the_one_in_data(tmp_path):
    write_configs(tmp_path, first="data")
    assert images(read(tmp_path)) == ["ab", "c"]


@pytest.mark.parametrize("card", [CARD % "false", "# No configs here"])
@pytest.mark.parametrize("config", [None, "third"])
def test_without_a_default_the_config_is_asked_for(tmp_path, card, config):
    write_configs(tmp_path)
    (tmp_path / "README.md").write_text(card)
    with pytest.raises(UserError, match="has the configs first, second; name one with `--config"):
        read(tmp_path, config=config)


def test_a_config_for_a_single_file_is_refused(tmp_path):
    write_shard(tmp_path / "all.parquet", "abc")
    with pytest.raises(UserError, match="has no `config`"):
        read(tmp_path / "all.parquet", config="first")


def test_a_class_label_is_its_name_and_an_unlabelled_row_is_left_out(tmp_path):
    write_shard(tmp_path / "train.parquet", "ab", [0, 1])
    write_shard(tmp_path / "test.parquet", "cd", [-1, 1])
    table = read(tmp_path).sort_values("image")
    assert dict(zip(table["image"], table["answer"], strict=True)) == {
        "a": "no",
        "b": "yes",
        "d": "yes",
    }


def test_where_the_test_answers_are_withheld_the_validation_rows_are_scored(tmp_path, capfd):
    write_shard(tmp_path / "train.parquet", "ab", [0, 1])
    write_shard(tmp_path / "validation.parquet", "c", [1])
    write_shard(tmp_path / "test.parquet", "de", [-1, -1])
    table = read(tmp_path)
    assert images(table) == ["ab", "c"] and "validation" not in sizes(table)
    assert "the validation rows are the test set" in " ".join(capfd.readouterr().err.split())
