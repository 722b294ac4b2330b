"""The demo's generated data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.common import CpSplit
from pipeline.config.params import Synthetic
from pipeline.config.refs import TableRef
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.prepared import make_table, read_table, write_table
from pipeline.datasets.readers.regions import read_regions, region_files
from pipeline.datasets.synthetic import radiology, surgery
from pipeline.datasets.synthetic.generate import generate
from pipeline.datasets.table import has_boxes, sample
from pipeline.store.project import Project


def table_of(dataset, folder, **rule):
    ref = TableRef(key=dataset, dataset=dataset, cp_split=CpSplit(**rule))
    return make_table(ref, {name: str(folder / name) for name in SOURCES})


@pytest.mark.slow
def test_every_reader_reads_the_generated_data(tmp_path):
    generate(tmp_path / "data", Synthetic(frames=1, scans=24))
    for name, dataset in DATASETS.items():
        if "m2cai16" in dataset.sources:  # the demo has no stand-in for it
            continue
        table = table_of(name, tmp_path / "data")
        assert has_boxes(table) == dataset.boxes
        folder, images = tmp_path / "data" / dataset.sources[0], sorted(set(table["image"]))
        if dataset.pictures:
            assert all((folder / image).exists() for image in images)
        else:
            assert len(list(read_regions(region_files(folder), images))) == len(images)


def test_stored_answers_stay_text(tmp_path):
    ref = TableRef(key="t", dataset="slake", cp_split=CpSplit())
    project = Project("cpu", tmp_path)
    write_table(
        project,
        ref,
        pd.DataFrame([sample("train", "", "?", x) for x in ("None", 0, "007", "NA", " A  b")]),
    )
    assert read_table(project, ref)["answer"].tolist() == ["none", "0", "007", "na", "a b"]


@given(st.integers(0, 1000))
def test_generated_answers_can_be_read_off_the_pixels(seed):
    image, lines = surgery.scene(np.random.default_rng(seed))
    for question, answer, _ in (line.split("|") for line in lines if line.startswith("Where")):
        ys, xs = np.nonzero((np.asarray(image) == surgery.TOOLS[question.split()[2]]).all(-1))
        side, level = ("left", "right")[int(xs.mean() > 80)], ("top", "bottom")[int(ys.mean() > 64)]
        assert answer == f"{side}-{level}"
    scan = radiology.phantom(np.random.default_rng(seed))
    nodules = round((np.asarray(scan.image) > 240).sum() / 400)
    assert dict(scan.questions)["How many nodules are there?"] == str(nodules)
