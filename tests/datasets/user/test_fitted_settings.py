"""A row's settings, fitted to a user's questions and images."""

import re
import textwrap

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from projects import (
    REPOSITORY,
    prepare_project,
    shipped_params,
    tiny_params,
    write_own_data,
    write_params,
)
from ruamel.yaml import YAML

from pipeline.config.plan_files import StudyPlan
from pipeline.config.user_datasets import UserDataset
from pipeline.errors import UserError
from pipeline.features.arrays import read_stored
from pipeline.planning.plan import plan_runs
from pipeline.runs.files import RunFiles
from pipeline.runs.worker import bring_to_record
from pipeline.tools.predictor import Predictor

pytestmark = pytest.mark.slow
OPENING = "Given " + "all of the history " * 6 + "is the lesion on the"


@pytest.fixture
def params(tmp_path, encoder):
    """Of 20 deep images, each with two questions that differ only in their 31st word."""
    rows = []
    for number in range(20):
        values = np.full((32, 32), 2000, np.uint16)
        values[0, 0] = 16000 if number == 9 else 3000 + number
        Image.fromarray(values).save(tmp_path / f"{number}.png")
        rows += [(number, f"{OPENING} left?", "yes"), (number, f"{OPENING} right?", "no")]
    pd.DataFrame(rows, columns=["image", "question", "answer"]).to_csv(tmp_path / "t.csv")
    params = tiny_params(encoder)
    params["datasets"] = {"mine": {"table": "t.csv", "images": "."}}
    params["studies"]["tiny"] |= {"datasets": ["mine"], "rows": {"cedo": {}}}
    return params


def settings(root, params):
    write_params(root, params)
    return plan_runs(root).studies[0].runs[0].settings


def trained(root, params):
    project = prepare_project(root, params)
    study = StudyPlan.read(project.study_plan("tiny"))
    bring_to_record(project, run := study.runs[0], study.execution)
    return Predictor(RunFiles.of(project, run).weights), read_stored(project, run.data[0].grid)[0]


def test_a_long_questions_last_word_reaches_the_model(tmp_path, params):
    model, _ = trained(tmp_path, params)
    left, right = (model.predict(tmp_path / "0.png", f"{OPENING} {x}?") for x in ("left", "right"))
    assert left.answers != right.answers
    with pytest.raises(UserError, match="has 33 tokens, and this model reads only 32"):
        model.predict(tmp_path / "0.png", f"{OPENING} upper far left?")


def test_deep_images_share_one_scale_which_the_weights_keep(tmp_path, params):
    params["studies"]["tiny"]["rows"]["cedo"] = {"method": "mevf_san"}  # it stores the pixels
    model, pixels = trained(tmp_path, params)
    assert np.unique(np.rint(255 * pixels[:, -1, -1])).tolist() == [125]  # 2000 of 4095
    assert np.asarray(model.open_image(tmp_path / "0.png"))[-1, -1, 0] == 125


def test_glove_is_for_the_built_in_datasets_and_what_a_row_states_stands(tmp_path, params):
    params["profile"] = "cpu"
    assert settings(tmp_path, params).text.vectors is None
    params["studies"]["tiny"]["rows"]["cedo"] = {"text": {"vectors": "glove", "length": 5}}
    text = settings(tmp_path, params).text
    assert (text.vectors, text.length) == ("glove", 5)


def test_a_published_length_is_not_changed_for_a_test_set_nor_does_it_cut_one(tmp_path, params):
    params["datasets"]["mine"]["test_for"] = ["slake"]
    params["studies"]["tiny"]["datasets"] = ["slake"]
    with pytest.raises(UserError, match="a question of mine has 31 tokens, and the row reads 8"):
        settings(tmp_path, params)
    longer = params["studies"]["tiny"] | {"settings": {"text": {"length": 31}}}
    params |= {"studies": {"longer": longer} | params["studies"], "only": ["longer"]}
    assert settings(tmp_path, params).text.length == 31


def test_the_manuals_example_is_planned_as_private_and_the_page_has_every_option(tmp_path):
    page = (REPOSITORY / "docs/own-data.md").read_text(encoding="utf-8")
    example = YAML(typ="safe").load(textwrap.dedent(re.findall("(?s)```yaml\n(.*?)```", page)[0]))
    (data := tmp_path / "data").mkdir()
    write_own_data(data)
    (data / "plain.csv").rename(data / "scans/questions.csv")
    params = shipped_params()
    write_params(tmp_path, params | example | {"studies": params["studies"] | example["studies"]})
    runs = [run for study in plan_runs(tmp_path).studies for run in study.runs]
    assert {run.row for run in runs} == {"prior", "general", "cedo"}
    assert all(run.private for run in runs)
    only_for_scoring = {"box_scale"}
    assert {key for key in UserDataset.model_fields if f"`{key}`" not in page} == only_for_scoring
