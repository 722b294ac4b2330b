"""The CEDO authors' region features, on a generated file of their form."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest
from projects import prepare_project, records, tiny_params

from pipeline.config.plan_files import Status, StudyPlan
from pipeline.datasets.download.sources import SOURCES
from pipeline.features.arrays import read_grid
from pipeline.runs.worker import carry_out
from pipeline.store.digests import sha256

SOURCE = "cedo-regions-slake"


def line(number):
    arrays = [np.zeros(36, kind) for kind in ("<i8", "<f4", "<i8", "<f4")]
    arrays += [np.zeros((36, 4), "<f4"), np.full((36, 8), number, "<f4")]
    cells = [base64.b64encode(array.tobytes()).decode() for array in arrays]
    return "\t".join([str(number), "512", "512", *cells[:4], "36", *cells[4:]]) + "\n"


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    def prepared(numbers, pinned=True):
        (folder := tmp_path / "given" / SOURCE).mkdir(parents=True)
        (path := folder / "slake_obj36.tsv").write_text("".join(map(line, numbers)))
        if pinned:
            remote = replace(SOURCES[SOURCE].remotes[0], sha256=sha256(path))
            monkeypatch.setitem(SOURCES, SOURCE, replace(SOURCES[SOURCE], remotes=(remote,)))
        monkeypatch.setenv("MEDVQA_DATA", str(folder.parent))
        params = tiny_params()
        params["studies"]["tiny"]["rows"] = {"cedo": {"features": {"regions": "cedo-regions"}}}
        project = prepare_project(tmp_path, params)
        return project, StudyPlan.read(project.study_plan("tiny"))

    return prepared


def test_each_image_gets_its_own_line_and_cedo_trains_on_them(prepared):
    project, study = prepared(reversed(range(30)))
    array, rows = read_grid(project.features, study.runs[0].data[0].grid.key)
    assert array.shape == (24, 36, 8)
    assert all(
        (array[row] == int(re.findall(r"\d+", name)[-1])).all() for name, row in rows.items()
    )
    carry_out(project, study.runs[0], study.execution, True)
    assert records(project)[study.runs[0].id].state == "finished"


@pytest.mark.parametrize(
    ("count", "pinned", "message"),
    [(20, True, "the region files lack"), (30, False, "SHA-256 differs")],
)
def test_a_file_that_lacks_an_image_or_is_not_the_authors_is_refused(
    prepared, count, pinned, message
):
    project, _ = prepared(range(count), pinned)
    (problem,) = Status.read(project.features_status).problems.values()
    assert message in problem
