"""Publishing again and again to one store, which its user edits in between."""

import re
import shutil
import subprocess
import sys

import pytest
from mlflow_lab import NOTE, ODD, Lab, write_record
from projects import REPOSITORY, environment, records

from pipeline.errors import UserError
from pipeline.migrations.mlflow_store import upgrade_mlflow_store
from pipeline.planning.plan import plan_runs
from pipeline.report.mlflow.entries import Logged
from pipeline.report.mlflow.items import record_items
from pipeline.results.study import load_studies
from pipeline.tools.ui import announcement, publish_profile

pytestmark = pytest.mark.slow
LATER = "2026-02-02T00:00:00+00:00"


def test_each_record_and_each_table_with_results_is_there_once(lab):
    experiment = lab.publish()
    runs = lab.runs()
    assert set(runs) == {lab.cedo.id, lab.with_mho.id, "table/modules", "table/again", "report"}
    assert runs[lab.with_mho.id].info.run_name.startswith("RMLVQA + MHO: 70.0 on SLAKE")
    assert runs["table/modules"].info.run_name == f"Table: {ODD} (synthetic data)"
    cedo = runs[lab.cedo.id]
    assert cedo.data.tags["rows"] == "modules:cedo, again:whole"
    assert r"\<img src=x\> \& \*odd\*" in cedo.data.tags[NOTE]
    assert lab.curve(cedo, "curve/test/accuracy") == [(1, 50), (2, 60), (3, 55)]
    assert cedo.inputs.dataset_inputs[0].dataset.name == "slake"
    assert (cedo.info.status, cedo.info.end_time - cedo.info.start_time) == ("FINISHED", 6000)
    assert [x.path for x in lab.client.list_artifacts(cedo.info.run_id)] == [f"{lab.cedo.id}.json"]
    assert "Tiny models" in lab.client.get_experiment(experiment).tags[NOTE]


def test_pages_need_no_other_file(lab):
    lab.publish()
    folder = lab.folder(lab.runs()["table/modules"])
    assert {"modules.html", "modules.csv", "modules.tex"} <= {x.name for x in folder.iterdir()}
    assert 'src="data:image/' in (folder / "modules.html").read_text("utf-8")
    pages = list(lab.root.glob("mlruns/artifacts/**/*.html"))
    assert "index.html" in {page.name for page in pages}
    for page in pages:
        assert re.findall(r'(?:href|src)="(?!data:)[^"]*"', page.read_text("utf-8")) == []


def test_the_stage_and_ui_write_only_what_changed_and_do_not_import_mlflow(lab):
    lab.publish()
    write_record(lab.project, lab.untrained)
    program = (
        "import sys, pathlib, pipeline.tools.ui as ui, pipeline.workflow.stages as stages\n"
        "stages.publish(ui.Project('demo'))\n"
        "ui.publish_profile(pathlib.Path(), 'demo')\n"
        "assert 'mlflow' not in sys.modules"
    )
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=lab.root, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"\d+ to write", done.stderr) == ["1 to write"]
    assert lab.untrained.id in lab.runs()


def test_mlflow_itself_can_search_the_runs(lab):
    experiment = lab.publish()
    query = "metrics.`curve/test/accuracy` = 75 AND params.`gms.enabled` = 'False' "
    query += "AND datasets.name = 'slake' AND attributes.run_name LIKE 'RMLVQA%'"
    (run,) = lab.client.search_runs([experiment], query)
    assert run.data.tags["medvqa.key"] == lab.with_mho.id


def test_a_retrained_run_is_replaced_in_place_around_what_the_user_added(lab, capsys):
    lab.publish()
    client, run = lab.client, lab.runs()[lab.cedo.id].info.run_id
    client.update_run(run, name="my best")
    client.set_tag(run, NOTE, "my note")
    client.set_tag(run, "mine", "yes")
    client.set_tag(run, "method", "my method")
    client.delete_tag(run, "device")
    client.log_metric(run, "curve/mine", 3, step=7)
    client.log_param(run, "reviewed", "twice")
    client.log_text(run, "kept", "mine.txt")
    write_record(lab.project, lab.cedo, 20, validated=False, finished=LATER, commit="decaf")
    capsys.readouterr()
    lab.publish()
    assert capsys.readouterr().err == "MLflow, demo profile: 3 to write\n"  # with its two tables
    after = lab.runs()[lab.cedo.id]
    assert (after.info.run_id, after.info.run_name) == (run, "my best")
    tags = after.data.tags
    assert [tags[x] for x in (NOTE, "mine", "method")] == ["my note", "yes", "my method"]
    assert tags["commit"] == "decaf" and "device" not in tags
    assert after.data.metrics["test_held_out/accuracy"] == 25
    assert [name for name in after.data.metrics if "validation" in name] == []
    assert lab.curve(after, "curve/test/accuracy") == [(1, 20), (2, 30), (3, 25)]
    assert lab.curve(after, "curve/mine") == [(7, 3)] and after.data.params["reviewed"] == "twice"
    assert (lab.folder(after) / "mine.txt").read_text() == "kept"
    assert "decaf" in (lab.folder(after) / f"{lab.cedo.id}.json").read_text()


def test_a_name_and_a_description_that_the_user_left_alone_follow_the_record(lab):
    lab.publish()
    write_record(lab.project, lab.cedo, 20, finished=LATER)
    lab.publish()
    run = lab.runs()[lab.cedo.id]
    assert run.info.run_name.startswith("CEDO: 20.0") and "Accuracy 20.00" in run.data.tags[NOTE]


def test_an_artifact_that_the_user_replaced_stays(lab):
    lab.publish()
    table = lab.runs()["table/modules"]
    lab.client.log_text(table.info.run_id, "my own", "modules.md")
    for kind in ("md", "tex"):
        (lab.project.reports / f"tables/modules.{kind}").write_text("newer")
    lab.publish()
    texts = [(lab.folder(table) / f"modules.{kind}").read_text() for kind in ("md", "tex")]
    assert texts == ["my own", "newer"]


def test_a_deleted_run_stays_deleted_and_a_renamed_experiment_is_not_doubled(lab):
    experiment = lab.publish()
    lab.client.delete_run(lab.runs()[lab.cedo.id].info.run_id)
    lab.client.rename_experiment(experiment, "my thesis")
    lab.client.set_experiment_tag(experiment, NOTE, "my words")
    write_record(lab.project, lab.cedo, 20, finished=LATER)
    assert lab.publish() == experiment
    assert lab.cedo.id not in lab.runs() and lab.with_mho.id in lab.runs()
    assert {x.name for x in lab.client.search_experiments()} == {"Default", "my thesis"}
    assert lab.client.get_experiment(experiment).tags[NOTE] == "my words"


def test_a_deleted_experiment_stays_deleted_and_ui_says_how_to_bring_it_back(lab):
    experiment = lab.publish()
    lab.client.delete_experiment(experiment)
    write_record(lab.project, lab.untrained)
    said = announcement(lab.root, publish_profile(lab.root, "demo"), 5000)
    assert lab.runs() == {} and f"mlflow experiments restore -x {experiment}" in said
    lab.client.restore_experiment(experiment)
    lab.publish()
    assert {lab.cedo.id, lab.untrained.id} <= set(lab.runs())


def test_the_users_own_experiment_of_that_name_is_left_alone(lab):
    theirs = lab.client.create_experiment("medvqa-demo", str(lab.root / "theirs"))
    assert lab.publish() != theirs
    assert lab.client.search_runs([theirs]) == []


def test_a_table_goes_with_its_results_and_comes_back_unless_the_user_added_to_it(lab):
    lab.publish()
    before = lab.runs()
    lab.client.log_text(before["table/modules"].info.run_id, "kept", "mine.txt")
    records = shutil.move(lab.project.records, lab.root / "away")
    lab.publish()
    assert set(before) - set(lab.runs()) == {"table/again"}
    shutil.move(records, lab.project.records)
    lab.publish()
    assert lab.runs()["table/again"].info.run_id == before["table/again"].info.run_id


@pytest.mark.parametrize("step", ["_write_points", "_set_withdrawn"])
def test_a_write_that_was_cut_short_is_made_whole(lab, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    for start, finished in ((50, "2026-01-01T00:00:00+00:00"), (20, LATER)):
        write_record(lab.project, lab.cedo, start, finished=finished)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Logged, step, interrupt)
            lab.publish()
        lab.publish()
        run = lab.runs()[lab.cedo.id]
        assert run.info.status == "FINISHED" and run.info.run_name.startswith(f"CEDO: {start}.0")
        assert [x for _, x in lab.curve(run, "curve/test/accuracy")][:1] == [start]
        assert len(lab.curve(run, "curve/test/accuracy")) == 3
        assert finished in (lab.folder(run) / f"{lab.cedo.id}.json").read_text()


def test_a_moved_project_keeps_its_runs_and_their_files(lab, tmp_path):
    experiment = lab.publish()
    mine = lab.client.create_run(experiment, run_name="mine").info.run_id
    lab.client.log_text(mine, "kept", "note.txt")
    before = {key: run.info.run_id for key, run in lab.runs().items()}
    moved = Lab(shutil.move(lab.root, tmp_path / "a new place"))
    assert moved.publish() == experiment
    assert {key: run.info.run_id for key, run in moved.runs().items()} == before
    assert all(moved.client.list_artifacts(run) for run in before.values())


def test_a_temporary_experiment_only_adds_runs_to_the_projects_store(lab, tmp_path):
    copy = shutil.copytree(lab.root, tmp_path / "copy", ignore=shutil.ignore_patterns("mlruns"))
    lab.publish()
    before = lab.runs()
    (lab.root / ".dvc/tmp/exps/standalone").mkdir(parents=True)
    temporary = Lab(shutil.move(copy, lab.root / ".dvc/tmp/exps/standalone/tmp1"))
    write_record(temporary.project, lab.untrained)
    write_record(temporary.project, lab.cedo, 20, finished=LATER)
    (temporary.project.reports / "tables/modules.md").write_text("another table")
    temporary.publish()
    after = lab.runs()
    assert set(after) == {*before, lab.untrained.id} and not (temporary.root / "mlruns").exists()
    assert all(after[key].data.tags == run.data.tags for key, run in before.items())


def test_a_renamed_record_keeps_its_run(lab):
    lab.publish()
    run = lab.runs()[lab.cedo.id].info.run_id
    lab.client.set_tag(run, "medvqa.key", "former")
    for _ in range(2):
        upgrade_mlflow_store(lab.root, {"demo": {"former": lab.cedo.id}})
    lab.publish()
    assert lab.runs()[lab.cedo.id].info.run_id == run and "former" not in lab.runs()


def test_git_ignores_the_store_whatever_the_project_says(lab):
    lab.publish()
    subprocess.run(["git", "init", "--quiet"], cwd=lab.root, check=True)
    status = subprocess.check_output(["git", "status", "--short"], cwd=lab.root, text=True)
    assert "params.yaml" in status and "mlruns" not in status


def test_a_damaged_store_gives_a_message_and_is_left_as_it_is(lab):
    lab.project.database.write_text("not a database")
    with pytest.raises(UserError, match="move mlruns/ away"):
        lab.publish()
    assert lab.project.database.read_text() == "not a database"


def test_the_committed_scores_reach_mlflow_as_their_records_have_them(tmp_path):
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    for name in ("cpu", "answers"):
        shutil.copytree(REPOSITORY / "reports" / name, tmp_path / "reports" / name)
    planned = plan_runs(tmp_path, "cpu")
    items = {x.key: x for x in record_items(load_studies(planned.project, planned.studies))}
    stored = records(planned.project)
    assert len(items) > 300
    for key, item in items.items():
        logged = {point.metric: point.value for point in item.points}
        split = "validation" if "-dev" in stored[key].dataset else "test"
        held_out = stored[key].held_out_result(stored[key].dataset).metrics["accuracy"]
        assert logged[f"{split}_held_out/accuracy"] == held_out
    assert max(len({point.metric for point in item.points}) for item in items.values()) <= 40
