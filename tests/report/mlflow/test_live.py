"""Runs in MLflow while they train."""

import os
import signal
import subprocess
import sys
import time

import pytest
from mlflow_lab import write_record
from projects import environment, prepare_project, tiny_params, write_params

from pipeline.config.plan_files import whole_plans
from pipeline.planning.plan import plan_runs
from pipeline.report.mlflow.live import LiveRuns
from pipeline.report.mlflow.publishing import publish_locally
from pipeline.results.study import load_studies

pytestmark = pytest.mark.slow


def history(epochs):
    return {"train/loss": [3, 2, 1][:epochs], "test/accuracy": [50, 60, 55][:epochs]}


def once_shown(lab, run, losses):
    """The MLflow run, as soon as it has these losses."""
    for _ in range(600):
        shown = lab.runs().get(run.id)
        if shown and [value for _, value in lab.curve(shown, "curve/train/loss")] == losses:
            return shown
        time.sleep(0.1)
    pytest.fail(f"MLflow never showed {losses}")


def test_a_run_appears_at_its_start_grows_and_becomes_its_record(lab):
    run = lab.untrained
    with LiveRuns(lab.project, lab.plans[2]) as live:
        for epochs in range(3):
            live.trains(run, history(epochs))
            shown = once_shown(lab, run, history(epochs)["train/loss"])
            assert shown.info.status == "RUNNING"
        lab.publish()
        assert lab.runs()[run.id].info.status == "RUNNING"
        lab.client.update_run(shown.info.run_id, name="mine")
        live.ends(run, write_record(lab.project, run))
    ended = lab.runs()[run.id]
    assert (ended.info.run_id, ended.info.status) == (shown.info.run_id, "FINISHED")
    assert ended.data.metrics["test_held_out/accuracy"] == 50 and ended.info.run_name == "mine"
    lab.publish()
    assert lab.runs()[run.id].data.tags == ended.data.tags
    assert lab.curve(ended, "curve/train/loss") == [(1, 3), (2, 2), (3, 1)]


def test_a_stopped_run_says_so_and_its_next_attempt_supersedes_it(lab):
    run = lab.untrained
    with pytest.raises(KeyboardInterrupt), LiveRuns(lab.project, lab.plans[2]) as live:
        live.trains(run, history(2))
        raise KeyboardInterrupt
    stopped = lab.runs()[run.id]
    assert stopped.info.status == "KILLED" and len(lab.curve(stopped, "curve/train/loss")) == 2
    with LiveRuns(lab.project, lab.plans[2]) as live:
        live.trains(run, history(3))
        live.ends(run, None)
    failed = lab.runs()[run.id]
    assert failed.info.status == "FAILED" and [*lab.superseded()] == [stopped.info.run_id]
    assert len(lab.curve(failed, "curve/train/loss")) == 3


def test_after_a_failed_retraining_the_record_is_shown_again(lab):
    lab.publish()
    with LiveRuns(lab.project, lab.plans[0]) as live:
        live.trains(lab.cedo, {"train/loss": [9]})
        live.ends(lab.cedo, None)
    lab.publish()
    shown = lab.runs()[lab.cedo.id]
    assert shown.info.status == "FINISHED" and shown.data.metrics["test_held_out/accuracy"] == 50


def test_a_diverged_run_is_marked_and_the_others_go_on(lab):
    with LiveRuns(lab.project, lab.plans[0]) as live:
        diverged = write_record(lab.project, lab.cedo, state="diverged", selected={}, results={})
        live.ends(lab.cedo, diverged)
        live.ends(lab.with_mho, write_record(lab.project, lab.with_mho))
    runs = lab.runs()
    assert "diverged" in runs[lab.cedo.id].info.run_name
    assert [runs[x.id].info.status for x in (lab.cedo, lab.with_mho)] == ["FAILED", "FINISHED"]


def test_a_broken_store_is_mentioned_once_and_stops_nothing(lab, capsys):
    lab.project.database.write_text("not a database")
    with LiveRuns(lab.project, lab.plans[2]) as live:
        for epochs in range(3):
            live.trains(lab.untrained, history(epochs))
        live.ends(lab.untrained, None)
    assert capsys.readouterr().err.count("MLflow will not show") == 1


def test_a_run_that_ends_before_it_was_seen_is_shown_too(lab):
    with LiveRuns(lab.project, lab.plans[2]) as live:
        live.ends(lab.untrained, write_record(lab.project, lab.untrained))
    assert lab.runs()[lab.untrained.id].data.metrics["test_held_out/accuracy"] == 50


def test_no_store_is_opened_unless_a_run_trains(tmp_path):
    write_params(tmp_path, tiny_params())
    planned = plan_runs(tmp_path)
    control = planned.studies[0].runs[0]
    with LiveRuns(planned.project, planned.studies[0]) as live:
        live.ends(control, write_record(planned.project, control))
    assert not (tmp_path / "mlruns").exists()


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL], ids=["closed", "killed"])
def test_a_run_whose_terminal_is_closed_or_whose_process_is_killed_is_stopped(lab, encoder, ending):
    params = tiny_params(encoder)
    params["execution"]["live"] = True
    params["studies"]["tiny"]["rows"]["cedo"] = {"train": {"epochs": 9000}}
    project = prepare_project(lab.root, params)
    run = whole_plans(project)[0].runs[1]
    command = [sys.executable, "-m", "pipeline", "train", "tiny"]
    with subprocess.Popen(command, cwd=lab.root, env=environment(), process_group=0) as stage:
        while run.id not in lab.runs() and stage.poll() is None:
            time.sleep(0.2)
        os.killpg(stage.pid, ending)
    if ending == signal.SIGKILL:
        publish_locally(project, load_studies(project, whole_plans(project)))
    assert lab.runs()[run.id].info.status == "KILLED"
