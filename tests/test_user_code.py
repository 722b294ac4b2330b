"""A user's own classes and functions, named in params.yaml as `module:name`."""

import json
import re
import sys

import pandas as pd
import pytest
import torch
from projects import (
    command,
    environment,
    git,
    manual_example,
    prepare_project,
    records,
    tiny_params,
    write_params,
)
from safetensors.torch import save_file

from pipeline.config.plan_files import StudyPlan
from pipeline.errors import UserError
from pipeline.runs.files import RunFiles
from pipeline.runs.worker import train_run
from pipeline.tools.predictor import Predictor
from pipeline.tools.scaffold import init_project
from pipeline.workflow import plan, stages
from pipeline.workflow.executors import run_on_slurm

pytestmark = pytest.mark.slow

MORE = """

from pipeline.methods.radiology.updn import UpDn


class Wider(UpDn):
    reads = ("glimpses",)


class Flat(Net):
    def forward(self, image, questions):
        output = super().forward(image, questions)
        return Output(output.logits[:, :2], output.joint)


class Bare(Net):
    def forward(self, image, questions):
        return super().forward(image, questions).logits


class Boxed(Net):
    boxes = True


class Crashing(Net):
    def forward(self, image, questions):
        return image @ image


class Needy(Net):
    def __init__(self, settings, shapes, size: int):
        super().__init__(settings, shapes)


class Narrow(Net):
    def forward(self, image, questions):
        output = super().forward(image, questions)
        return Output(output.logits, output.joint[:, :3])


class Peeking(Net):
    # It reads values back, which a tensor on the meta device cannot give.

    def __init__(self, settings, shapes):
        super().__init__(settings, shapes)
        self.scale = self.head.weight.std().item()

    def forward(self, image, questions):
        return super().forward(image / float(image.detach().cpu().numpy().max()), questions)


class Unreduced(Term):
    def forward(self, output, targets):
        return {"loss_mine": output.logits.sum(1)}


def per_question(truth, predicted):
    return truth["answer"] == predicted.answers
"""


def forget():
    for name in ("my_lab", "helper", "stranger"):
        sys.modules.pop(name, None)


@pytest.fixture
def lab(tmp_path, encoder, monkeypatch):
    """The manual's my_lab.py with some wrong classes, and params with the given rows."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    forget()
    (tmp_path / "my_lab.py").write_text(manual_example()["my_lab.py"] + MORE)

    def params(**rows):
        found = tiny_params(encoder)
        found["studies"]["tiny"]["rows"] |= rows
        return found

    yield params
    forget()


def planned(root, params):
    write_params(root, params)
    forget()
    return {x.row: x for x in StudyPlan.read(plan.run(root).study_plan("tiny")).runs}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"network": "my_lba:Net"}, "'my_lba:Net' cannot be imported: ModuleNotFoundError"),
        ({"network": "my_lab:Nte"}, "has no attribute 'Nte'"),
        ({"network": "my_lab:FocalLoss"}, "is no network: it must inherit from"),
        ({"losses": "my_lab:Net"}, "'my_lab:Net' is no loss"),
        ({"losses": "FocalLoss"}, "should be package.module:name"),
        ({"update": "my_lab:word_recall"}, "is no update rule"),
        ({"update": "my_lab:NoisyUpdate"}, "its method has an update rule too"),
        ({"network": "my_lab:Net", "options": {"dept": 3}}, "did you mean 'depth'?"),
        ({"network": "my_lab:Net", "options": {"depth": "deep"}}, "options.depth: Input should be"),
        ({"options": {"depth": 3}}, "unknown option 'depth' (those of the network 'updn': none)"),
        ({"network": "my_lab:Needy"}, "needs `options: {size: ...}`"),
        ({"network": "my_lab:Flat"}, "gives `logits` the shape (5, 2), and it must be (batch, ans"),
        (
            {"network": "my_lab:Narrow"},
            "gives `joint` the shape (5, 3), and it must be (batch, wid",
        ),
        ({"network": "my_lab:Wider", "dropout": 0.5}, "If it does, add that to its `reads`"),
        ({"network": "my_lab:Bare"}, "returns a Tensor, and must return an `Output`"),
        ({"network": "my_lab:Boxed"}, "learns boxes, and slake has none"),
        ({"network": "my_lab:Crashing"}, "(my_lab.py, line"),
        ({"losses": ["my_lab:Unreduced"]}, "'my_lab:Unreduced' must return a dictionary of scalar"),
    ],
)
def test_a_mistake_stops_the_plan_with_one_message(tmp_path, lab, row, message):
    with pytest.raises(UserError, match=re.escape(message)) as refused:
        planned(tmp_path, lab(mine=row))
    assert "studies.tiny.rows.mine" in str(refused.value) and "\n" not in str(refused.value)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["my_lab:absent"], "the metric 'my_lab:absent' cannot be imported"),
        (["my_lab:Net"], "is no metric: it must be a function"),
        (["my_lab:per_question"], "returns a Series, and must return one number"),
        ({"accuracy": "my_lab:word_recall"}, "'accuracy' is built in"),
    ],
)
def test_a_wrong_metric_stops_the_plan(tmp_path, lab, metrics, message):
    with pytest.raises(UserError, match=message):
        planned(tmp_path, lab() | {"metrics": metrics})


def test_a_joint_of_any_width_serves_where_no_head_is_put_on_it(tmp_path, lab):
    assert "mine" in planned(tmp_path, lab(mine={"method": "updn", "network": "my_lab:Narrow"}))


def test_a_network_that_reads_values_back_gets_its_estimate(tmp_path, lab):
    runs = planned(tmp_path, lab(**{x: {"network": f"my_lab:{x}"} for x in ("Net", "Peeking")}))
    assert runs["Peeking"].memory == pytest.approx(runs["Net"].memory, rel=0.01)


def test_one_name_for_two_metrics_is_refused(tmp_path, lab):
    (tmp_path / "helper.py").write_text("def word_recall(truth, predicted):\n    return 1\n")
    params = lab() | {"metrics": ["my_lab:word_recall"]}
    params["studies"]["tiny"]["metrics"] = ["helper:word_recall"]
    with pytest.raises(UserError, match="would both be called 'word_recall'"):
        planned(tmp_path, params)
    params["studies"]["tiny"]["metrics"] = {"other": "helper:word_recall"}
    write_params(tmp_path, params)
    assert {*StudyPlan.read(plan.run(tmp_path).study_plan("tiny")).metrics} == {
        "word_recall",
        "other",
    }


def test_editing_the_file_or_what_it_imports_retrains_its_runs_and_no_others(tmp_path, lab):
    params = lab(net={"network": "my_lab:Net"}, loss={"losses": ["my_lab:FocalLoss"]})
    file = tmp_path / "my_lab.py"
    file.write_text("import helper\n" + file.read_text())

    def renamed_by(path, text):
        before = planned(tmp_path, params)
        path.write_text(path.read_text() + text)
        return {row for row, x in planned(tmp_path, params).items() if x.id != before[row].id}

    (tmp_path / "helper.py").write_text("")
    assert renamed_by(file, "\n# a comment\n") == set()
    assert renamed_by(file, "\nRATE = 2\n") == {"net", "loss"}
    assert renamed_by(tmp_path / "helper.py", "RATE = 2\n") == {"net", "loss"}


def test_a_users_classes_train_with_mho_gms_and_their_own_options(tmp_path, lab, monkeypatch):
    net = {"network": "my_lab:Net", "options": {"depth": 3}}
    rows = {
        "mine": net,
        "no_mho": net | {"mho": False},
        "focal": net | {"losses": ["my_lab:FocalLoss"], "options": {"depth": 3, "gamma": 0}},
        "plain": net | {"gms": False},
        "noisy": net | {"gms": False, "update": "my_lab:NoisyUpdate"},
        "inherited": {"network": "my_lab:Wider", "glimpses": 3},
    }
    project = prepare_project(tmp_path, lab(**rows) | {"keep_weights": ["mine"]})
    study = StudyPlan.read(project.study_plan("tiny"))
    runs = {run.row: run for run in study.runs}
    found = {row: train_run(project, run, study.execution).history for row, run in runs.items()}
    assert 0.01 < found["mine"]["train/gms_weight_joint"][-1] < 0.99
    assert found["mine"]["train/gms_weight_image"][-1] < 1e-4  # padding has no embedding to train
    assert found["focal"]["train/loss"] == pytest.approx(found["mine"]["train/loss"], rel=1e-3)
    assert found["no_mho"] != found["mine"] and found["noisy"] != found["plain"]
    assert found["inherited"] == found["cedo"]

    weights = RunFiles.of(project, runs["mine"]).weights
    assert len(Predictor.load(weights, root=tmp_path).model.network.layers) == 2 * 3
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    list(run_on_slurm(project, [runs["mine"]], study.execution, True, cluster="local"))
    assert records(project)[runs["mine"].id].history == found["mine"]


def test_a_claim_may_use_any_metric_and_follows_its_code(tmp_path, lab):
    params = lab(plain={"method": "updn"}) | {"metrics": ["my_lab:word_recall"]}
    params["profiles"]["demo"]["seeds"] = [0, 1]
    names = ("word_recall", "f1_macro")
    claims = {x: {"row": "cedo", "against": "prior", "metric": x} for x in names}
    params["studies"]["tiny"]["claims"] = claims
    project = prepare_project(tmp_path, params)
    study = StudyPlan.read(project.study_plan("tiny"))
    for run in study.runs:
        train_run(project, run, study.execution).write(RunFiles.of(project, run).record)

    def effects():
        forget()
        stages.measure(plan.run(tmp_path))
        stages.report(project)
        claimed = pd.read_csv(project.reports / "claims.csv").query("rule == 'held_out'")
        assert (claimed["low"] < claimed["effect"]).all()
        scores = pd.read_csv(project.reports / "results.csv").query("selection == 'validation'")
        means = scores.groupby(["row", "metric"])["value"].mean()
        expected = [means["cedo", name] - means["prior", name] for name in names]
        assert claimed["effect"].tolist() == pytest.approx(expected, abs=1e-3)
        return expected

    first, file = effects(), tmp_path / "my_lab.py"
    file.write_text(file.read_text().replace("return fmean(fmean", "return 0.5 * fmean(fmean"))
    assert effects() == pytest.approx([first[0] / 2, first[1]], abs=1e-3)


def test_weights_import_nothing_that_the_user_did_not_name(tmp_path, lab):
    (tmp_path / "stranger.py").write_text("open(__file__ + '.ran', 'w').close()\n")
    notes = {"settings": {"network": "stranger:Net", "losses": ["stranger:Loss"]}, "shapes": {}}
    weights = tmp_path / "theirs.safetensors"
    save_file({"x": torch.zeros(1)}, weights, {"format": "1", "notes": json.dumps(notes)})
    write_params(tmp_path, lab(mine={"network": "my_lab:Net"}))
    with pytest.raises(UserError, match=r"needs the network 'stranger:Net'.*--trust"):
        Predictor.load(weights, root=tmp_path)
    assert not (tmp_path / "stranger.py.ran").exists()
    notes["shapes"] = {"vocabulary": 3, "answers": 2, "cells": 1, "channels": 1}
    save_file({"x": torch.zeros(1)}, weights, {"format": "1", "notes": json.dumps(notes)})
    with pytest.raises(UserError, match="cannot be imported"):
        Predictor.load(weights, root=tmp_path, trust=["stranger:Net"])
    assert (tmp_path / "stranger.py.ran").exists()


def test_dvc_experiments_train_a_users_network(tmp_path, lab):
    init_project(tmp_path)
    params = lab() | {"keep_weights": []}
    params["studies"]["tiny"]["rows"] = {"mine": {"network": "my_lab:Net", "options": {"depth": 1}}}
    write_params(tmp_path, params)
    for arguments in (["add", "."], ["commit", "-qm", "First"]):
        git(tmp_path, *arguments)
    for key, value in (("user.name", "test"), ("user.email", "test@example.invalid")):
        git(tmp_path, "config", key, value)
    change = "studies.tiny.rows.mine.options.depth=2"
    done = command(tmp_path, "dvc", "exp", "run", "report", "--name", "deep", "-S", change)
    assert done.returncode == 0, done.stdout
    (record,) = (tmp_path / "reports/demo/runs").glob("*.json")
    assert json.loads(record.read_bytes())["settings"]["options"] == {"depth": 2}
    compared = command(tmp_path, "dvc", "exp", "diff", "HEAD", "deep", "--json").stdout
    assert "tiny.mine@slake.validation" in compared
