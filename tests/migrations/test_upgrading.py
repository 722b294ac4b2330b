"""`upgrade`, on a small project that the first release trained."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from projects import REPOSITORY
from released.first_project import TENSORS, write_first_project
from safetensors.numpy import load_file

from pipeline.config.loading import read_yaml
from pipeline.errors import UserError
from pipeline.migrations import placing
from pipeline.migrations.detecting import require_upgraded
from pipeline.migrations.upgrading import upgrade_files, upgrade_project
from pipeline.planning.plan import plan_runs, timed_runs
from pipeline.runs.files import RunFiles
from pipeline.runs.measurements import (
    AddedScores,
    Details,
    Evidence,
    RobustnessScores,
    Timing,
    audited_from,
)
from pipeline.runs.record import Record
from pipeline.scoring.audit import Audit
from pipeline.store.digests import is_fresh
from pipeline.store.documents import read_notes
from pipeline.store.files import is_ours, scratch_writer
from pipeline.training.loop import checkpoint_inputs

pytestmark = pytest.mark.slow
KILL_EVERY = 17
USERS_MODULES = ("my_lab", "my_loss")
KEPT = {"plain", "focal", "both", "open"}
"""The other rows are `deep`, on 16-bit images, `elsewhere`, from a file, and `unfinished`."""


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    monkeypatch.setattr(placing, "cached_folder", lambda _: None)


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    """Each copy of the project has its own my_lab.py and my_loss.py."""
    monkeypatch.setattr(sys, "path", [x for x in sys.path if not Path(x, "my_lab.py").exists()])
    for name in USERS_MODULES:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield
    for name in USERS_MODULES:
        sys.modules.pop(name, None)


def upgrade(root):
    with chdir(root):
        upgrade_files(Path())
    return root


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def run_files(root):
    planned = plan_runs(root)
    return {run.row: RunFiles.of(planned.project, run) for run in planned.all_runs}


def fresh_rows(root):
    return {row for row, files in run_files(root).items() if files.current_record()}


def results(root):
    """Every record's results, by when it was made."""
    records = map(Record.read, (root / "reports").rglob("runs/*.json"))
    return {record.finished: (record.history, record.results) for record in records}


def content(root):
    """The order of a safetensors file's metadata is random."""
    files = (x for x in root.rglob("*") if x.is_file() and "__pycache__" not in x.parts)
    return {
        x.relative_to(root): read_notes(x) if x.suffix == ".safetensors" else x.read_bytes()
        for x in files
        if x.name not in ("lock", ".medvqa-written") and scratch_writer(x) is None
    }


@pytest.fixture
def first(tmp_path):
    return write_first_project(tmp_path / "project")


@pytest.fixture
def upgraded(first):
    return upgrade(first)


@pytest.mark.parametrize("kept", ["dvc.yaml", "data", "reports"])
def test_other_commands_name_it_while_any_part_is_left(first, kept):
    for name in {"dvc.yaml", "data", "reports"} - {kept}:
        (first / name).rename(first / f"{name}.away")
    with pytest.raises(UserError, match="medvqa-repro upgrade"):
        plan_runs(first)


def test_only_runs_that_would_come_out_otherwise_are_stale(upgraded):
    assert fresh_rows(upgraded) == KEPT
    plain = run_files(upgraded)["plain"]
    assert plain.fresh_datasets(plain.usable_record(reuse=False)) == ["mine", "extra"]


def test_no_record_is_lost(first):
    before = results(first)
    assert len(before) == 6
    assert results(upgrade(first)) == before


def test_measurements_stay_fresh(upgraded):
    planned, files = plan_runs(upgraded), run_files(upgraded)["plain"]
    project, study, record = planned.project, planned.studies[0], files.current_record()
    run, metric = files.run, study.metrics["word_recall"]
    assert Details.of(project, run, record).by_type
    assert AddedScores.of(project, run, record).scores(metric)[2]["mine"] == 25
    assert (
        Evidence.read(project.with_visibility(True).evidence(run.id))
        .stored("mine", "last", metric)
        .mean
        == 25
    )
    assert RobustnessScores.of(project, run, record, study.corruptions).images == 4
    study.timed_runs = timed_runs(study)
    (timing,) = Timing.stored(project, study, "mine").values()
    assert run.id in timing.steps
    table = run.data[0].table
    assert Audit.fresh(project.with_visibility(private=True).audit(table.key), audited_from(table))


def test_weights_belong_to_their_record(upgraded):
    files = run_files(upgraded)["plain"]
    assert files.weights_of(files.current_record()) == files.weights
    assert load_file(files.weights)["weight"].tolist() == TENSORS["weight"].tolist()
    assert is_ours(files.weights)


def test_weights_that_were_trained_for_anothers_record_are_kept_but_not_trusted(first):
    for path in first.glob(".store/*/record.json"):
        path.unlink()
    files = run_files(upgrade(first))["plain"]
    assert files.weights.exists()
    assert files.weights_of(files.current_record()) is None


def test_a_run_in_training_goes_on_from_its_checkpoint(upgraded):
    files = run_files(upgraded)["unfinished"]
    notes = read_notes(files.checkpoint)
    assert is_fresh(notes["made_from"], checkpoint_inputs(files.run))
    assert len(notes["outcome"]["history"]["train/loss"]) == 1


def test_nothing_private_is_left_for_git_or_dvc_push(first):
    upgrade_project(first)
    subprocess.run(["git", "init", "--quiet"], cwd=first, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard", "reports", "data"]
    seen = subprocess.check_output(command, cwd=first, text=True).split()
    assert {"data/README.md", "reports/cpu/results.csv"} <= set(seen)
    assert not [name for name in seen if b"apical" in (first / name).read_bytes()]
    assert "mine" not in (first / "reports/cpu/results.csv").read_text()
    assert "plain" in (first / "reports/cpu/private/results.csv").read_text()
    assert not list(first.glob("data/cpu/features/*.npy"))


def test_shared_results_stay_where_they_are(first):
    edit(first / "params.yaml", "images: scans", "images: scans, share: true")
    upgrade_project(first)
    assert fresh_rows(first) == KEPT
    assert not list(first.glob("reports/cpu/private/runs/*"))
    assert "plain" in (first / "reports/cpu/results.csv").read_text()


def test_a_second_upgrade_changes_nothing(first):
    once = content(upgrade(first))
    assert content(upgrade(first)) == once


def upgrade_until(root, fatal):
    """Files change only by being renamed or deleted, so the process dies before such a step."""
    steps = count(1)

    def mortal(step):
        def take(*arguments, **options):
            if next(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return step(*arguments, **options)

        return take

    os.replace, os.unlink = mortal(os.replace), mortal(os.unlink)
    upgrade(root)


def test_a_killed_upgrade_is_completed_by_the_next(first):
    expected = content(upgrade(first))
    for fatal in count(1, KILL_EVERY):
        shutil.rmtree(first)
        process = get_context("fork").Process(
            target=upgrade_until, args=(write_first_project(first), fatal)
        )
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        with pytest.raises(UserError, match="medvqa-repro upgrade"):
            require_upgraded(first)
        assert content(upgrade(first)) == expected, fatal
    assert fatal > 100


@pytest.mark.parametrize(
    ("name", "old", "new", "lost"),
    [
        ("my_loss.py", "** 2", "** 3", {"focal", "both"}),
        ("mine.csv", "apical,train", "basal,train", {"plain", "focal", "both"}),
    ],
)
def test_a_run_of_other_inputs_waits_for_them(first, name, old, new, lost):
    before, text = results(first), (first / name).read_text()
    edit(first / name, old, new)
    assert fresh_rows(upgrade(first)) == KEPT - lost
    assert results(first) == before
    (first / name).write_text(text)
    assert fresh_rows(upgrade(first)) == KEPT
    files = run_files(first)["focal"]
    assert files.weights_of(files.current_record())


def test_scores_on_an_edited_test_set_or_by_an_edited_metric_are_stale(first):
    edit(first / "extra.csv", "apical", "basal")
    edit(first / "my_lab.py", "word in said", "word not in said")
    files, planned = run_files(upgrade(first))["plain"], plan_runs(first)
    record, metric = files.current_record(), planned.studies[0].metrics["word_recall"]
    assert files.fresh_datasets(record) == ["mine"]
    assert AddedScores.of(planned.project, files.run, record).scores(metric) is None


def test_a_run_on_other_shared_code_is_stale(first):
    for path in first.glob("reports/cpu/runs/*.json"):
        edit(path, json.loads(path.read_bytes())["shared_code"], "0" * 12)
    assert fresh_rows(upgrade(first)) == set()


def test_a_clone_without_the_data_finds_its_records(first):
    for name in ("scans", "data", ".store"):
        shutil.rmtree(first / name)
    assert fresh_rows(upgrade(first)) >= KEPT


@pytest.mark.parametrize(("old", "new"), [("  cpu:", "  other:"), ("mine", "renamed")])
def test_records_that_params_no_longer_name_are_kept_and_private(first, old, new):
    before = results(first)
    shutil.copy(first / "mine.csv", first / "renamed.csv")
    edit(first / "params.yaml", old, new)
    if "cpu" in old:
        edit(first / "params.yaml", "profile: cpu", "profile: other")
    require_upgraded(upgrade(first))
    assert results(first) == before
    assert len(list(first.glob("reports/cpu/runs/*.json"))) == 1


def test_a_record_that_is_copied_in_later_is_taken_too(first, tmp_path):
    path = next(x for x in first.glob("reports/cpu/runs/*") if "vqa-rad" in x.read_text())
    path.rename(tmp_path / path.name)
    assert "open" not in fresh_rows(upgrade(first))
    (tmp_path / path.name).rename(path)
    with pytest.raises(UserError, match=path.name):
        require_upgraded(first)
    assert fresh_rows(upgrade(first)) == KEPT


def test_the_users_files_and_edits_are_kept(first):
    names = ("reports/cpu/tables/mine.md", "reports/cpu/runs/notes.json", "data/cpu/features/a.npy")
    names += (f".store/{next(first.glob('.store/*/weights*')).parent.name}/notes.txt",)
    for name in names:
        (first / name).write_text("mine")
    edit(first / ".gitignore", "/build/\n", "/build/\n/secret/\n")
    edit(first / "dvc.yaml", "stages:\n", "stages:\n  mine: {cmd: make}\n")
    stages = (first / "dvc.yaml").read_text()
    upgrade(first)
    assert all((first / x).read_text() == "mine" and not is_ours(first / x) for x in names)
    assert "/secret/" in (first / ".gitignore").read_text().splitlines()
    assert (first / "dvc.yaml.before-upgrade-1").read_text() == stages
    assert (first / "dvc.yaml").read_text() == (REPOSITORY / "dvc.yaml").read_text()


def test_unedited_stages_leave_no_copy(upgraded):
    assert [path.name for path in upgraded.glob("dvc.yaml*")] == ["dvc.yaml"]


def test_a_run_that_is_being_trained_stops_it(first):
    lock = next(first.glob(".store/*/checkpoint*")).with_name("lock")
    with FileLock(lock), pytest.raises(UserError, match="is being trained"):
        upgrade(first)


def test_a_hub_model_is_pinned_as_this_machine_has_it(first, tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_text("as it was trained with")
    monkeypatch.setattr(placing, "cached_folder", lambda _: tmp_path)
    monkeypatch.setattr(placing, "fetch_model", lambda _: tmp_path)
    assert fresh_rows(upgrade(first)) == KEPT
    inputs = plan_runs(first).inputs
    inputs.pin("model/timm/resnet18.a1_in1k", "a new revision")
    inputs.save()
    assert fresh_rows(first) == {"open"}


def test_dvc_push_is_left_nothing_of_the_first_release(first):
    stages = {f"{name}@cpu": {"outs": [{"path": name}]} for name in ("plan", "prepare", "features")}
    (first / "dvc.lock").write_text(json.dumps({"schema": "2.0", "stages": stages}))
    assert list(read_yaml(upgrade(first) / "dvc.lock")["stages"]) == ["plan@cpu"]


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("my_loss.py", "** 2", "** 3", "my_loss:"),
        ("mine.csv", "apical,train", "basal,train", "the rows of mine"),
    ],
)
def test_it_names_why_a_record_is_left_out(first, capsys, name, old, new, cause):
    edit(first / name, old, new)
    upgrade(first)
    said = capsys.readouterr().err
    assert cause in said and "over 8 bits" in said and "Restore" not in said


def test_it_names_the_setting_that_keeps_a_split_that_is_now_drawn_otherwise(first, capsys):
    table = pd.read_csv(first / "mine.csv").drop(columns="split")
    table.assign(patient=table["image"].factorize()[0] // 2).to_csv(first / "mine.csv", index=False)
    upgrade(first)
    assert "`split_by: image`" in capsys.readouterr().err
