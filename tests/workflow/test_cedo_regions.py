"""The CEDO authors' region features, on a generated file of their form."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest
from projects import prepare_project, records, tiny_params
from report.made_up import (
    first_paper,
    planned,
    report_without_figures,
    runs_of,
    shipped_study,
    text_of,
    write_run,
)

from pipeline.config.plan_files import Status, StudyPlan
from pipeline.datasets.download.sources import SOURCES
from pipeline.features.arrays import read_grid
from pipeline.report.claims import differences
from pipeline.runs.worker import carry_out
from pipeline.store.digests import sha256

pytestmark = pytest.mark.slow
SOURCE = "cedo-regions-slake"


def line(number):
    arrays = [np.zeros(36, kind) for kind in ("<i8", "<f4", "<i8", "<f4")]
    arrays += [np.zeros((36, 4), "<f4"), np.full((36, 8), number, "<f4")]
    cells = [base64.b64encode(array.tobytes()).decode() for array in arrays]
    return "\t".join([str(number), "512", "512", *cells[:4], "36", *cells[4:]]) + "\n"


@pytest.fixture
def give_regions(tmp_path, monkeypatch):
    def give_regions(numbers, pinned=True):
        (folder := tmp_path / "given" / SOURCE).mkdir(parents=True)
        (path := folder / "slake_obj36.tsv").write_text("".join(map(line, numbers)))
        if pinned:
            remote = replace(SOURCES[SOURCE].remotes[0], sha256=sha256(path))
            monkeypatch.setitem(SOURCES, SOURCE, replace(SOURCES[SOURCE], remotes=(remote,)))
        monkeypatch.setenv("MEDVQA_DATA", str(folder.parent))

    return give_regions


@pytest.fixture
def prepared(tmp_path, give_regions):
    def prepared(numbers, pinned=True):
        give_regions(numbers, pinned)
        params = tiny_params()
        row = {"method": "cedo_released", "features": {"regions": "cedo-regions"}}
        params["studies"]["tiny"] = {"datasets": ["slake"], "rows": {"cedo": row}}
        project = prepare_project(tmp_path, params)
        return project, StudyPlan.read(project.study_plan("tiny"))

    return prepared


def test_each_image_gets_its_own_line_and_cedo_as_released_trains_on_them(prepared):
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
    (problem,) = Status.read(project.status("features")).problems.values()
    assert message in problem


def headline_rows(root, study, gains):
    """Made-up records of `study` at published size, in which CEDO gains so much on each dataset."""
    project = planned(root, "paper", {"cedo_regions": study})
    for run in runs_of(project, "cedo_regions"):
        accuracy = 70 + (gains[run.dataset] if run.row == "cedo" else 0)
        write_run(project, run, accuracy, accuracy)
    return project


def test_on_their_features_only_seeds_and_a_guard_differ_and_a_gain_is_reproduced(
    tmp_path, give_regions
):
    give_regions(range(30))
    gains = {"slake-cp": 10, "vqa-rad-cp": 10, "slake": 0, "vqa-rad": 10}
    project = headline_rows(tmp_path, shipped_study("cedo_regions"), gains)
    lines = [oracle for _, oracle in first_paper(project).claims()]
    assert [x.what for x in differences(lines)] == ["Seeds", "A batch with one answer"]
    assert {x.dataset: x.reproduced for x in lines} == {x: y > 0 for x, y in gains.items()}
    report_without_figures(project)
    assert text_of(project, "README.md").count("(reproduced") == 3
    assert '"verdict yes">Yes<' in text_of(project, "../index.html")


@pytest.mark.parametrize(
    ("settings", "difference"),
    [
        ({}, "Image features"),
        (
            {"features": {"regions": "cedo-regions"}, "gms": {"total": "sum"}},
            "GMS's projected gradients",
        ),
    ],
)
def test_any_other_difference_keeps_a_gain_from_being_reproduced(tmp_path, settings, difference):
    study = shipped_study("cedo_regions", "rmlvqa", "cedo") | {"datasets": ["slake-cp"]}
    study["rows"]["cedo"] = {}
    study["settings"] = settings
    ((_, claim),) = first_paper(headline_rows(tmp_path, study, {"slake-cp": 10})).claims()
    assert claim.verdict == "supported" and not claim.reproduced
    assert {x.what for x in claim.differences if not x.minor} == {difference}
