"""A run of the first release is taken only if its model folder still has the same weights."""

import pytest
from projects import tiny_params, write_encoder, write_params

from pipeline.migrations.placing import ModelFolders
from pipeline.planning.plan import plan_runs
from pipeline.runs.record import Record
from pipeline.store.digests import digest

FIRST_HASH = "ba883f47e70a"
"""What the first release noted for the encoder of `write_encoder`."""


@pytest.mark.slow
def test_new_weights_in_a_folder_are_noticed(tmp_path):
    folder = write_encoder(tmp_path / "encoder")
    write_params(tmp_path, tiny_params(folder))
    run = next(run for run in plan_runs(tmp_path).all_runs if run.row == "cedo")
    hashes = [FIRST_HASH, *([run.data[0].vectors.content] if run.data[0].vectors else [])]
    record = Record.model_construct(data={"slake": None}, hashes={})
    assert not ModelFolders().have_changed(run, record)
    record.hashes["pretrained weights"] = digest(hashes)
    assert not ModelFolders().have_changed(run, record)
    write_encoder(folder, seed=1)
    assert ModelFolders().have_changed(run, record)
