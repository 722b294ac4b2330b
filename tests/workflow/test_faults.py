"""Kills, a full disk, a second caller and a move, on one tiny study."""

import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest
from projects import (
    environment,
    git,
    records,
    tiny_params,
    write_own_data,
    write_params,
)

from pipeline.config.plan_files import Status
from pipeline.store.project import Project
from pipeline.tools.scaffold import init_project
from pipeline.workflow import stages

pytestmark = pytest.mark.slow
STAGES = ["plan", "download", "prepare", "cp_splits", "features", "pretrain", "train tiny"]
STAGES += ["weights", "measure", "robustness", "report", "publish"]
STOPPING = """from pipeline.contracts import Term

class Stops(Term):
    def forward(self, output, targets):
        if len(targets.answer) > 32 and not output.logits.is_meta:  # so not in the plan's trials
            breakpoint()
        return {"loss_none": 0 * output.logits.sum()}
"""


def fault_params(encoder):
    params = tiny_params(encoder)
    params["profiles"]["demo"]["robustness"] = {"corruptions": "contrast", "severities": 5}
    params["datasets"] = {"mine": {"table": "plain.csv", "images": "scans", "share": True}}
    rows = {"cedo": {}, "mevf": {"method": "mevf_san"}}
    study = {"method": "cedo", "datasets": "mine", "rows": rows, "robustness": {"rows": "mevf"}}
    params["execution"] |= {"workers": 1, "checkpoint_seconds": 0}
    return params | {"studies": {"tiny": study}}


def new_project(root, encoder):
    init_project(root)
    write_own_data(root)
    write_params(root, fault_params(encoder))
    return Project("demo", root)


def histories(project):
    return {name: record.history for name, record in records(project).items()}


@pytest.fixture(scope="module")
def survivor(tmp_path_factory, encoder, forks):
    """A project in which every stage was killed, then ran out of disk, and then ran."""
    project, steps = new_project(tmp_path_factory.mktemp("faults"), encoder), {}
    for stage in STAGES:
        steps[stage] = [forks.run(project.root, stage, fault) for fault in ("kill", "full", None)]
    return project, steps


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_recovers_from_a_kill_and_from_a_full_disk(survivor, stage):
    killed, full, normal = survivor[1][stage]
    assert killed.status == -signal.SIGKILL, killed.said
    assert full.status == 2 and re.search("error: .*disk (is full|has no room)", full.said)
    assert normal.status == 0 and "Traceback" not in full.said + normal.said


@pytest.fixture
def copy(survivor, tmp_path):
    return Project("demo", shutil.copytree(survivor[0].root, tmp_path / "moved"))


def test_two_calls_at_once_train_each_run_once_and_match_the_survivor(
    survivor, tmp_path, encoder, forks
):
    project = new_project(tmp_path, encoder)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    calls = [
        subprocess.Popen(
            [sys.executable, "-m", "dvc", "repro"], cwd=tmp_path, env=environment(), **options
        )
        for _ in range(2)
    ]
    logs = [call.communicate()[0] for call in calls]
    for call, log in zip(calls, logs, strict=True):
        assert "Traceback" not in log
        assert call.returncode == 0 or "is busy" in log or "Unable to acquire lock" in log, log
    if all(call.returncode for call in calls):
        logs.append(forks.repro(tmp_path))
    assert "".join(logs).count("[2/2]") == 1 and histories(project) == histories(survivor[0])
    for name in ("results.csv", "robustness.csv"):
        assert (project.reports / name).read_bytes() == (survivor[0].reports / name).read_bytes()


def test_a_moved_project_trains_nothing_and_mlflow_follows_it(survivor, copy, forks):
    log = forks.repro(copy.root)
    assert "0 to train" in log and "Encoding" not in log and records(copy) == records(survivor[0])
    with closing(sqlite3.connect(copy.root / "mlruns/mlflow.db")) as database:
        uris = [
            uri
            for (uri,) in database.execute(
                "SELECT artifact_uri FROM runs WHERE lifecycle_stage = 'active'"
            )
        ]
    folders = [Path(unquote(urlparse(uri).path)) for uri in uris]
    assert len(folders) == 4 and all(x.is_relative_to(copy.root) for x in folders)


def test_a_second_clone_pulls_weights_and_features_and_trains_only_its_new_row(
    copy, tmp_path, encoder, forks
):
    forks.repro(copy.root)
    forks.succeed(copy.root, f"dvc remote add -d shelf {tmp_path / 'shelf'}")
    forks.succeed(copy.root, "dvc push")
    shared = "params.yaml dvc.yaml dvc.lock .dvc/config .dvcignore .gitignore reports"
    git(copy.root, "add", "-f", *shared.split())  # the demo's reports are ignored, unlike others
    git(copy.root, "commit", "-qm", "First")
    git(copy.root, "clone", "-q", ".", tmp_path / "clone")
    clone, params = Project("demo", tmp_path / "clone"), fault_params(encoder)
    forks.succeed(clone.root, "dvc pull")
    asking = f"predict cedo {copy.root / 'scans/0.png'} 'Where is it?' --json"
    here, there = (forks.succeed(x.root, asking).splitlines()[-1] for x in (copy, clone))
    assert here == there and '"answer"' in here
    params["studies"]["tiny"]["rows"]["added"] = {"gms": False}
    write_params(clone.root, params)
    log = forks.repro(clone.root)
    assert "tiny: 2 runs read from records, 1 to train" in log
    assert not any(word in log for word in ("Encoding", "Pre-training", "Corrupting"))
    assert records(clone).items() > records(copy).items()


def test_a_loss_that_turns_nan_is_a_result_and_is_not_tried_again(copy, encoder, forks):
    params = fault_params(encoder)
    params["studies"]["tiny"]["rows"]["wild"] = {"mho": False, "train": {"learning_rate": 1e30}}
    write_params(copy.root, params)
    assert "wild on mine, seed 0: diverged" in forks.repro(copy.root)
    assert "3 runs, 3 recorded, 0 to train" in forks.repro(copy.root)
    assert "diverged" in (copy.reports / "tables/tiny.md").read_text()


def test_a_failed_run_gives_a_failing_status_once_the_other_work_is_done(copy, encoder, forks):
    (copy.root / "stopping.py").write_text(STOPPING)
    params = fault_params(encoder)
    rows = {"stops": {"losses": ["stopping:Stops"]}, "added": {"gms": False}}
    params["studies"]["tiny"]["rows"] |= rows
    write_params(copy.root, params)
    for trained in ("2 to train", "1 to train"):
        done = forks.run(copy.root, "dvc repro")
        assert done.status != 0 and trained in done.said
        assert "stops on mine, seed 0: not run: failed: it met a breakpoint" in done.said
    assert set(pd.read_csv(copy.reports / "results.csv")["row"]) == {"cedo", "mevf", "added"}


@pytest.mark.parametrize("length", [0, 200])
def test_truncated_features_are_made_again(copy, length, monkeypatch):
    monkeypatch.chdir(copy.root)
    path = max(copy.features.glob("*.npy"), key=lambda path: path.stat().st_size)
    whole = path.read_bytes()
    path.write_bytes(whole[:length])
    stages.features(copy)
    assert path.read_bytes() == whole and not Status.read(copy.status("features")).problems
