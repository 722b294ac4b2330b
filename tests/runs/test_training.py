"""Records, reuse, resuming and failures."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from filelock import FileLock
from projects import environment, prepare_project, records, tiny_params, write_params

from pipeline.config.params import Execution
from pipeline.config.plan_files import Status, StudyPlan
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import part
from pipeline.errors import FULL_DISK, UserError
from pipeline.runs import capacity
from pipeline.runs.files import Progress, RunFiles
from pipeline.runs.record import Record
from pipeline.runs.weights import trained_model
from pipeline.runs.worker import bring_to_record, train_run
from pipeline.scoring.metrics import score
from pipeline.store.project import Project
from pipeline.training import loop
from pipeline.training.checkpoint import load_tensors
from pipeline.training.data import load_data
from pipeline.training.model import Model, predict
from pipeline.workflow import plan, stages
from pipeline.workflow.executors import run_locally, run_on_slurm
from pipeline.workflow.training import StudyTraining

pytestmark = pytest.mark.slow
CPU = Execution(device="cpu")
RESULT = {"history", "selected", "results"}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, encoder):
    params = tiny_params(encoder)
    params["studies"]["boxes"] = {"method": "otas", "datasets": ["endovis18"], "rows": {"otas": {}}}
    return prepare_project(tmp_path_factory.mktemp("prepared"), params), params


@pytest.fixture
def replan(prepared, tmp_path):
    """Plans the study `tiny` with other rows or top-level keys, in a copy of the project."""
    shutil.copytree(prepared[0].root, tmp_path, dirs_exist_ok=True)

    def change(rows=None, **top):
        params = json.loads(json.dumps(prepared[1])) | top
        if rows:
            params["studies"]["tiny"]["rows"] = {"cedo": {}} | rows
        write_params(tmp_path, params)
        project = plan.run(tmp_path)
        return project, {run.row: run for run in StudyPlan.read(project.study_plan("tiny")).runs}

    return change


def test_a_killed_run_resumes_to_the_same_result(replan):
    rows = {
        "cedo": {"train": {"epochs": 16, "schedule": "plateau"}, "margin": {"learned_every": 2}}
    }
    project, runs = replan(
        rows, execution={"device": "cpu", "checkpoint_seconds": 0, "live": False}
    )
    files = RunFiles.of(project, runs["cedo"])
    arguments = [sys.executable, "-m", "pipeline", "train", "tiny"]
    with subprocess.Popen(arguments, cwd=project.root, env=environment()) as process:
        while not files.checkpoint.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    with FileLock(files.lock, timeout=60):  # the worker ends with its parent
        assert not files.record.exists()
    outcome = load_tensors(files.checkpoint)[1]["outcome"]
    assert 0 < outcome["selected"]["last"] < 16

    stages.train(project, "tiny")
    resumed, weights = Record.read(files.record), load_tensors(files.weights)[0]
    assert not files.checkpoint.exists()
    whole = train_run(project, runs["cedo"], CPU)
    assert resumed.model_dump(include=RESULT) == whole.model_dump(include=RESULT)
    torch.testing.assert_close(weights, load_tensors(files.weights)[0], rtol=0, atol=0)


@pytest.mark.parametrize("damaged", [False, True])
def test_resuming_skips_finished_epochs_unless_the_checkpoint_is_damaged(
    replan, monkeypatch, damaged
):
    project, runs = replan()
    whole = train_run(project, runs["cedo"], Execution(device="cpu", checkpoint_seconds=0))
    checkpoint = RunFiles.of(project, runs["cedo"]).checkpoint
    if damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    epochs, real = [], loop._train_epoch
    monkeypatch.setattr(
        loop, "_train_epoch", lambda *given: epochs.append(given[3]) or real(*given)
    )
    assert train_run(project, runs["cedo"], CPU).results == whole.results
    assert epochs == ([0, 1] if damaged else [])


@pytest.mark.parametrize("method", ["mevf_ban", "gge_iter"])
def test_adamax_batch_norm_and_two_updates_resume_exactly(replan, method):
    project, runs = replan({"cedo": {"method": method, "train": {"epochs": 2}}})
    for stage in (stages.features, stages.pretrain):
        stage(project)
    run = runs["cedo"]
    whole, first = train_run(project, run, CPU), run.model_copy(deep=True)
    first.settings = run.settings.model_copy(
        update={"train": run.settings.train.model_copy(update={"epochs": 1})}
    )
    started = train_run(project, first, Execution(device="cpu", checkpoint_seconds=0))
    assert RunFiles.of(project, run).checkpoint.exists() and started.selected["last"] == 1
    assert train_run(project, run, CPU).history == whole.history


def test_kept_weights_and_stored_predictions_are_those_of_the_held_out_epoch(replan):
    project, runs = replan({"cedo": {"train": {"epochs": 6}}})
    run = runs["cedo"]
    record = train_run(project, run, CPU)
    data = load_data(
        run,
        {"slake": read_table(project, run.data[0].table)},
        project,
        torch.device("cpu"),
        False,
    )
    model = Model(run.settings, data.shapes)
    model.load_state_dict(load_tensors(RunFiles.of(project, run).weights)[0])
    stored = record.results[record.selected["validation"]]["slake"]
    again = predict(model, data.tests["slake"], data.vocabulary)
    assert again.answers.tolist() == stored.predicted().answers.tolist()
    assert 100 * stored.is_correct().mean() == pytest.approx(stored.metrics["accuracy"], abs=1e-3)
    assert record.metrics("test_best", "slake")["accuracy"] == max(record.history["test/accuracy"])


def test_a_blind_run_sees_the_mean_training_image(replan):
    project, runs = replan({"blind": {"blind": True}})
    tables = {"slake": read_table(project, runs["cedo"].data[0].table)}
    seeing, blind = (
        load_data(runs[row], tables, project, torch.device("cpu"), False) for row in runs
    )
    firsts = np.unique(seeing.train.image, return_index=True)[1]
    mean = seeing.train.batch(firsts).image.mean(0)
    torch.testing.assert_close(
        blind.tests["slake"].batch(np.arange(20)).image, mean.expand(20, -1, -1)
    )


def test_a_second_test_set_is_scored_and_its_boxes_are_stored(replan):
    project, _ = replan()
    run = StudyPlan.read(project.study_plan("boxes")).runs[0]
    record = train_run(project, run, CPU)
    assert set(record.selected) == {"last", "test_best"}
    stored = record.results[2]["endovis17"]
    truth = part(read_table(project, run.data[1].table), "test")
    assert score(truth, stored.predicted()) == pytest.approx(stored.metrics, abs=0.01)
    assert stored.metrics["iou_published"] > stored.metrics["iou"] > 0


def test_a_failed_and_a_diverged_run_cost_no_other_and_only_the_failed_is_retried(replan, capfd):
    wild = {"method": "updn", "train": {"learning_rate": 1e30, "clip": None}}
    project, runs = replan({"wild": wild, "broken": {"method": "updn"}}, only=["tiny"])
    obstacle = RunFiles.of(project, runs["broken"]).checkpoint
    obstacle.mkdir(parents=True)  # a folder where its checkpoint should be
    stages.train(project, "tiny")
    assert "broken on slake, seed 0: failed" in capfd.readouterr().err
    before = records(project)
    assert {key: x.state for key, x in before.items()} == {
        runs["cedo"].id: "finished",
        runs["wild"].id: "diverged",
    }
    assert Status.read(project.trained("tiny")).failed == [runs["broken"].id]

    obstacle.rmdir()
    plan.run(project.root)
    assert not project.trained("tiny").exists()
    stages.train(project, "tiny")
    assert "2 runs read from records, 1 to train" in capfd.readouterr().err
    assert len(records(project)) == 3 and records(project).items() >= before.items()


def test_a_killed_worker_is_reported_and_the_others_finish(replan):
    import multiprocessing

    project, runs = replan({"endless": {"train": {"epochs": 10_000}}})
    endings = {}
    execution = Execution(device="cpu", workers=1)
    for ended in run_locally(project, [runs["endless"], runs["cedo"]], execution, True):
        endings |= {run.row: how for run, how in ended}
        if not endings:
            multiprocessing.active_children()[0].kill()
    assert "killed" in endings["endless"]
    assert set(records(project)) == {runs["cedo"].id}


def test_reuse(replan, capfd):
    project, runs = replan(only=["tiny"])
    stages.train(project, "tiny")
    path = RunFiles.of(project, runs["cedo"]).record
    first = Record.read(path)

    def as_a_clone(record, reuse):
        shutil.rmtree(project.store, ignore_errors=True)
        record.write(path)
        replan(only=["tiny"], reuse=reuse)
        capfd.readouterr()
        stages.train(project, "tiny")
        return capfd.readouterr().err

    assert "2 runs read from records, 0 to train" in as_a_clone(first, True)
    older = first.model_copy(update={"made_from": first.made_from | {"revision/loop": "0"}})
    assert "1 to train" in as_a_clone(older, True)
    assert "2 to train" in as_a_clone(first, False)
    assert Record.read(path).earlier.metrics["last"] == first.metrics("last", "slake")
    assert Record.read(next(project.store.glob(f"{first.id}/replaced-*.json"))) == first
    stages.train(project, "tiny")
    assert "0 to train" in capfd.readouterr().err


def test_a_bare_machine_trains_from_plan_and_features_and_its_record_can_be_copied_back(
    replan, tmp_path
):
    project, runs = replan({"cedo": {}}, only=["tiny"], execution={"device": "cpu"})
    bare = Project("demo", tmp_path / "bare")
    for name in ("plan", "prepared", "features"):
        shutil.copytree(project.data / name, bare.data / name)
    absent = ["dvc", "mlflow", "seaborn", "timm", "torchvision", "matplotlib", "ruamel"]
    hiding = f"import sys\nsys.modules.update(dict.fromkeys({absent}))"
    (bare.root / "sitecustomize.py").write_text(hiding)
    variables = environment()
    variables["PYTHONPATH"] += os.pathsep + str(bare.root)
    arguments = [sys.executable, "-m", "pipeline", "train", "tiny", "--profile", "demo"]
    subprocess.run(arguments, cwd=bare.root, env=variables, check=True)
    shutil.copytree(bare.records, project.records, dirs_exist_ok=True)
    stages.train(project, "tiny")
    assert list(Status.read(project.trained("tiny")).ready) == [runs["cedo"].id]
    assert records(project) == records(bare) and not (project.store / runs["cedo"].id).exists()


def test_submitit_gives_the_same_record_as_the_local_executor(replan, monkeypatch):
    project, runs = replan()
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    ended = [
        run
        for batch in run_on_slurm(project, [runs["cedo"]], CPU, True, cluster="local")
        for run, _ in batch
    ]
    assert ended == [runs["cedo"]]
    expected = train_run(project, runs["cedo"], CPU)
    assert records(project)[expected.id].model_dump(include=RESULT) == expected.model_dump(
        include=RESULT
    )


def test_slurm_without_sbatch_is_refused(replan, monkeypatch):
    project, _ = replan(execution={"executor": "slurm", "live": False})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="no `sbatch` command"):
        stages.train(project, "tiny")


def test_the_report_fails_when_nothing_could_run(tmp_path):
    params = tiny_params() | {"profile": "cpu"}
    write_params(tmp_path, params)
    project = plan.run(tmp_path)
    for stage in (stages.download, stages.prepare, stages.cp_splits, stages.features):
        stage(project)
    stages.train(project, "tiny")
    with pytest.raises(
        UserError, match=r"(?s)Nothing that was asked for.*Put these in .*raw/slake"
    ):
        stages.report(project)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("study", ["tiny", "boxes"])
def test_a_run_trains_and_resumes_on_cuda(replan, study, graphs):
    project, _ = replan()
    run = StudyPlan.read(project.study_plan(study)).runs[-1]
    execution = Execution(device="cuda", cuda_graphs=graphs, checkpoint_seconds=0)
    first = train_run(project, run, execution)
    longer = run.settings.model_copy(
        update={"train": run.settings.train.model_copy(update={"epochs": 8})}
    )
    losses = train_run(project, run.model_copy(update={"settings": longer}), execution).history[
        "train/loss"
    ]
    assert losses[:2] == first.history["train/loss"] and losses[-1] < losses[0]


def test_a_record_says_what_it_was_computed_on_and_from(replan):
    project, runs = replan()
    record = train_run(project, runs["cedo"], CPU)
    assert record.hardware["instructions"].startswith(torch.backends.cpu.get_cpu_capability())
    assert record.hardware["cpu"].startswith(record.hardware["device"]) and record.cpu_seconds > 0
    assert set(record.hashes) == {"source", "features"}
    truth = part(read_table(project, runs["cedo"].data[0].table), "test")["answer"]
    said = record.result("last", "slake").predicted().answers[truth.isin(["yes", "no"])]
    shares = record.history["test/yes_share"]
    assert shares[-1] == pytest.approx(100 * (said == "yes").mean(), abs=1e-3)
    assert len(shares) == len(record.history["validation/yes_share"]) == 2

    np.load(project.features / f"{runs['cedo'].data[0].grid.key}.npy", "r+")[0, 0, 0] += 1
    again = train_run(project, runs["cedo"], CPU).hashes
    assert [name for name in again if again[name] != record.hashes[name]] == ["features"]


def test_a_run_that_does_not_fit_is_planned_with_a_warning_and_skipped(replan, capfd, monkeypatch):
    monkeypatch.setattr(capacity, "usable_memory", lambda: 2 * 2**30)
    project, runs = replan({"cedo": {"width": 4096}, "prior": {"method": "prior"}}, only=["tiny"])
    assert "rows.cedo will be skipped: it needs about" in capfd.readouterr().err
    stages.train(project, "tiny")
    assert "lower its width" in Status.read(project.trained("tiny")).problems[runs["cedo"].id]
    assert set(records(project)) == {runs["prior"].id}


def test_one_seed_of_every_row_comes_before_a_second_of_any(replan, monkeypatch):
    order = []
    project, _ = replan({"cedo": {"seeds": [0, 1]}, "plain": {"gms": False, "seeds": [0, 1]}})
    monkeypatch.setattr(StudyTraining, "_execute", lambda _, runs: order.extend(runs))
    stages.train(project, "tiny")
    assert [run.seed for run in order] == [0, 0, 1, 1]


def test_a_run_that_the_disk_cannot_hold_is_refused_before_it_begins(replan, monkeypatch):
    project, runs = replan({"cedo": {}})
    monkeypatch.setattr("pipeline.workflow.training.free_bytes", lambda _: 1000)
    stages.train(project, "tiny")
    assert "are free" in Status.read(project.trained("tiny")).problems[runs["cedo"].id]


def test_a_disk_that_fills_during_training_stops_the_stage(replan, monkeypatch):
    def fill(project, runs, *_, **__):
        (files := RunFiles.of(project, runs[0])).folder.mkdir(parents=True)
        files.failure.write_text(f"{FULL_DISK}\n")
        yield [(runs[0], "exit status 0")]

    monkeypatch.setattr("pipeline.workflow.training.run_locally", fill)
    with pytest.raises(UserError, match="the disk is full"):
        stages.train(replan()[0], "tiny")


def test_an_encoder_that_cannot_be_loaded_is_not_blamed_on_the_dataset(replan, tmp_path):
    (tmp_path / "empty").mkdir()
    project, runs = replan({"cedo": {"features": {"encoder": str(tmp_path / "empty")}}})
    stages.features(project)
    stages.train(project, "tiny")
    problem = Status.read(project.trained("tiny")).problems[runs["cedo"].id]
    assert problem.startswith("the features for slake are unavailable: the encoder")


@pytest.mark.parametrize("repeats", [True, False])
def test_weights_that_are_trained_again_are_the_records_own(replan, repeats):
    project, runs = replan()
    files = RunFiles.of(project, runs["cedo"])
    first = bring_to_record(project, runs["cedo"], CPU)
    if not repeats:  # as if another machine had trained it
        first.history["train/loss"][0] += 0.001
        first.write(files.record)
    shutil.rmtree(files.folder)
    with pytest.raises(UserError, match="are not here"):
        trained_model(project, runs["cedo"], torch.device("cpu"))
    bring_to_record(project, runs["cedo"], CPU)
    record = Record.read(files.record)
    assert (record == first) == repeats and files.weights_of(record)
    assert repeats or not files.weights_of(first)


def test_ctrl_c_keeps_the_finished_epochs(replan):
    project, runs = replan({"cedo": {"train": {"epochs": 10_000}}}, only=["tiny"])
    files = RunFiles.of(project, runs["cedo"])
    training = run_locally(project, [runs["cedo"]], CPU, True)
    while not (files.progress.exists() and (epochs := Progress.read(files.progress).epochs)):
        next(training)
    assert not files.checkpoint.exists()
    training.close()  # as the KeyboardInterrupt in the stage does
    assert load_tensors(files.checkpoint)[1]["outcome"]["selected"]["last"] >= epochs
