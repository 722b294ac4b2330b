"""Waiting for a cluster's jobs. A script stands in for `squeue`."""

from functools import partial
from types import SimpleNamespace

import pytest
from projects import environment

from pipeline.config.params import Execution
from pipeline.config.plan_files import Status
from pipeline.errors import UserError
from pipeline.store.project import Project
from pipeline.workflow import executors


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Gives two jobs that submitit calls done, once `squeue` runs this script."""

    def with_script(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(executors, "POLL_SECONDS", 0)
        return [SimpleNamespace(job_id=name, done=lambda: True) for name in ("7_0", "7_1")]

    return with_script


def test_a_job_that_slurm_requeued_is_awaited_though_submitit_calls_it_done(queue):
    assert executors.unfinished(queue("echo 7_1 8_0"), "slurm") == {"7_1"}


def test_one_failure_of_squeue_ends_no_job(queue):
    jobs = queue('test -e "$0.failed" || { echo > "$0.failed"; exit 1; }')
    assert list(executors.as_they_end(jobs)) == [[0, 1]]


def test_an_squeue_that_always_fails_stops_the_wait_and_cancels_nothing(queue):
    with pytest.raises(UserError, match="no controller"):
        list(executors.as_they_end(queue("echo no controller >&2; exit 1")))


@pytest.mark.slow
def test_work_outside_training_becomes_jobs_that_report_their_problems(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    monkeypatch.setattr(executors, "POLL_SECONDS", 0.2)
    monkeypatch.setattr(executors, "submit", partial(executors.submit, cluster="local"))
    monkeypatch.setattr(executors, "as_they_end", partial(executors.as_they_end, cluster="local"))
    works = [
        partial(Status().write, tmp_path / "made.json"),
        partial(Status.read, tmp_path / "absent.json"),
        partial(int, "x"),
    ]
    execution = Execution(executor="slurm", device="cpu")
    fine, refused, crashed = executors.offload(Project("demo", tmp_path), execution, works)
    assert not fine and (tmp_path / "made.json").exists()
    assert "absent.json is missing" in str(refused) and "its job ended early" in str(crashed)
