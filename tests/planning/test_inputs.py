"""An edit to an input renames the runs that use it, or changes what they are made from."""

import sys

import pytest
from projects import tiny_params, write_own_data, write_params

from pipeline.config import revisions
from pipeline.planning.pins import Inputs
from pipeline.planning.plan import plan_runs
from pipeline.store.digests import changed_inputs
from pipeline.store.project import Project

pytestmark = pytest.mark.slow


@pytest.fixture
def params(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tiny_params("encoder")


def write_model(folder, weights):
    folder.mkdir(exist_ok=True, parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_text(weights)


def last_run(root, params):
    write_params(root, params)
    planned = plan_runs(root)
    planned.save_pins()
    return planned.studies[0].runs[-1]


def changes(before, after):
    assert before.id == after.id
    return changed_inputs(before.made_from, after.made_from)


@pytest.mark.parametrize(
    "row",
    [
        {"features": {"encoder": "model"}},
        {"method": "pointer", "text": {"encoder": "model"}},
        {"method": "otas", "boxes": False, "trunk": {"weights": "model"}},
    ],
)
def test_a_model_folder_names_the_run_by_its_content_even_where_it_is_absent(tmp_path, params, row):
    params["studies"]["tiny"]["rows"]["mine"] = row
    names = []
    for weights in ("one", "two", "one"):
        write_model(tmp_path / "model", weights)
        names.append(last_run(tmp_path, params).id)
    (tmp_path / "model").rename(tmp_path / "elsewhere")
    assert names[0] == names[2] == last_run(tmp_path, params).id != names[1]


def test_a_new_revision_on_the_hub_makes_a_run_stale(tmp_path, params):
    runs = []
    for content in ("one", "two"):
        inputs = Inputs(Project("demo", tmp_path))
        inputs.pin("model/encoder", content)
        inputs.save()
        runs.append(last_run(tmp_path, params))
    assert changes(*runs) == ["model/image 1"]


def test_a_raised_shared_revision_makes_a_run_stale(tmp_path, params, monkeypatch):
    before = last_run(tmp_path, params)
    monkeypatch.setitem(revisions.SHARED, "loop", revisions.SHARED["loop"] + 1)
    assert changes(before, last_run(tmp_path, params)) == ["revision/loop"]


def test_an_edit_to_a_further_test_set_makes_its_scores_stale(tmp_path, params):
    write_own_data(tmp_path)
    entry = {"table": "plain.csv", "images": "scans", "test_for": "slake"}
    params["datasets"] = {"mine": entry}
    first, table = last_run(tmp_path, params), tmp_path / "plain.csv"
    table.write_bytes(table.read_bytes().replace(b"left", b"right", 1))
    second = last_run(tmp_path, params)
    assert changes(first, second) == ["rows/mine"]
    assert changes(first.scored_on([]), second.scored_on([])) == []
    entry["window"] = [40, 400]
    third = last_run(tmp_path, params)
    assert "window/mine" in changes(second, third) and "window/mine" in changes(third, second)


def test_a_rewritten_region_file_makes_a_run_stale(tmp_path, params):
    write_own_data(tmp_path)
    params["datasets"] = {"mine": {"table": "plain.csv", "images": "scans"}}
    params["studies"]["tiny"] |= {"datasets": ["mine"], "settings": {"features": {"regions": "."}}}
    runs = []
    for content in ("one", "two"):
        (tmp_path / "scans/regions.tsv").write_text(content)
        runs.append(last_run(tmp_path, params))
    assert changes(*runs) == ["regions/mine"]


def test_a_row_from_a_file_is_named_by_the_file_and_by_its_readers_code(tmp_path, params):
    file = {"table": "answers.txt", "reader": "answer_reader:read"}
    params["studies"]["tiny"]["rows"]["mine"] = {"predictions": {"slake": file}}

    def name(answers, code):
        (tmp_path / "answers.txt").write_text(answers)
        (tmp_path / "answer_reader.py").write_text(f"def read(path):\n    return {code}\n")
        return last_run(tmp_path, params).id

    first = name("yes", "[]")
    assert first == name("yes", "[ ]  # none")
    assert len({first, name("no", "[]"), name("yes", "[{}]")}) == 3
