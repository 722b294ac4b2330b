"""Publishing again and again to one store, which its user edits in between."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from mlflow_lab import NOTE, ODD, Lab, lab_params, write_record
from projects import REPOSITORY, records, write_params

from pipeline.errors import UserError
from pipeline.migrations.mlflow_store import upgrade_mlflow_store
from pipeline.planning.plan import plan_runs
from pipeline.report.mlflow.items import record_items
from pipeline.report.mlflow.publishing import Experiment
from pipeline.report.mlflow.stores import Store
from pipeline.results.study import load_studies
from pipeline.store.project import Project
from pipeline.tools.ui import announcement, publish_profile
from pipeline.workflow import plan, stages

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


def test_the_stage_publishes_what_was_asked_for_and_ui_adds_the_rest(lab, capsys):
    write_params(lab.root, lab_params() | {"only": ["again"]})
    stages.report(plan.run(lab.root))
    stages.publish(lab.project)
    assert set(lab.runs()) == {lab.cedo.id, "table/again", "report"}
    capsys.readouterr()
    publish_profile(lab.root, "demo")
    stages.publish(lab.project)
    assert re.findall(r"\d+ to write", capsys.readouterr().err) == ["2 to write"]
    assert len(lab.runs()) == 5 and not lab.superseded()


def test_an_ablation_has_its_own_method_and_a_study_finds_only_its_own_runs(lab):
    params = lab_params()
    params["studies"]["again_too"] = params["studies"].pop("modules")
    lab.publish()
    write_params(lab.root, params)
    stages.report(plan.run(lab.root))
    lab = Lab(lab.root)
    lab.publish()
    runs = lab.runs()
    assert runs[lab.plans[0].runs[0].id].data.tags["method"] == "cedo"
    assert len(lab.search("tags.method = 'cedo'")) == 1
    hint = re.search(r"``(.*)``", runs["table/again"].data.tags[NOTE])[1]
    assert len(lab.search(f"{hint} AND tags.kind = 'run'")) == 1
    assert not lab.search("tags.`study.modules` = 'yes' AND tags.superseded IS NULL")


def test_mlflow_itself_can_search_the_runs(lab):
    experiment = lab.publish()
    query = "metrics.`curve/test/accuracy` = 75 AND params.`gms.enabled` = 'False' "
    query += "AND datasets.name = 'slake' AND attributes.run_name LIKE 'RMLVQA%'"
    assert lab.curve(lab.runs()[lab.cedo.id], "test_at_best_test_epoch/accuracy") == [(0, 60)]
    (run,) = lab.client.search_runs([experiment], query)
    assert run.data.tags["medvqa.key"] == lab.with_mho.id


def edit(client, run):
    client.update_run(run, name="my best")
    client.set_tag(run, NOTE, "my note")
    client.set_tag(run, "method", "my method")
    client.delete_tag(run, "device")
    client.log_metric(run, "curve/mine", 3, step=7)
    client.log_text(run, "kept", "mine.txt")
    return client.get_run(run)


def test_a_retrained_run_is_a_new_one_and_the_old_one_keeps_the_users_edits(lab):
    lab.publish()
    edited = edit(lab.client, lab.runs()[lab.cedo.id].info.run_id)
    lab.publish()
    assert lab.runs()[lab.cedo.id].to_dictionary() == edited.to_dictionary()
    write_record(lab.project, lab.cedo, 20, validated=False, finished=LATER)
    lab.publish()
    new, (old,) = lab.runs()[lab.cedo.id], lab.superseded().values()
    assert new.info.run_name.startswith("CEDO: 25.0") and new.data.tags["method"] == "cedo"
    assert lab.curve(new, "curve/test/accuracy") == [(1, 20), (2, 30), (3, 25)]
    assert (old.info, old.data.metrics) == (edited.info, edited.data.metrics)
    assert old.data.tags == edited.data.tags | {"superseded": "true"}
    assert (lab.folder(old) / "mine.txt").read_text() == "kept"


def test_a_changed_row_supersedes_its_run_until_the_change_is_undone(lab):
    lab.publish()
    first, params = lab.runs()[lab.with_mho.id].info.run_id, lab_params()
    params["studies"]["modules"]["rows"]["with_mho"]["train"] = {"epochs": 3}
    for values in (params, lab_params()):
        write_params(lab.root, values)
        plan.run(lab.root)
        Lab(lab.root).publish()
        assert (first in lab.superseded()) == (values is params)
    assert lab.runs()[lab.with_mho.id].info.run_id == first


def test_a_later_metric_is_added_and_a_changed_one_makes_a_new_run(lab):
    names = []
    for more in ({}, {"f1_macro": 5}, {"f1_macro": 6}):
        write_record(lab.project, lab.cedo, more=more)
        lab.publish()
        run = lab.runs()[lab.cedo.id]
        assert run.data.metrics.get("test_held_out/f1_macro") == more.get("f1_macro")
        names.append(run.info.run_id)
    assert names[0] == names[1] != names[2]


def test_a_changed_table_is_a_new_run_that_the_experiment_links_to(lab):
    experiment = lab.publish()
    old = lab.runs()["table/modules"].info.run_id
    (lab.project.reports / "tables/modules.md").write_text("newer")
    lab.publish()
    new = lab.runs()["table/modules"]
    assert (lab.folder(new) / "modules.md").read_text() == "newer" and [*lab.superseded()] == [old]
    links = lab.client.get_experiment(experiment).tags[NOTE]
    assert f"{new.info.run_id}/artifacts/modules.html" in links and old not in links


def test_a_deleted_run_stays_deleted_and_a_renamed_experiment_is_not_doubled(lab):
    experiment = lab.publish()
    lab.client.delete_run(lab.runs()[lab.cedo.id].info.run_id)
    lab.client.rename_experiment(experiment, "my thesis")
    lab.client.set_experiment_tag(experiment, NOTE, "my words")
    assert lab.publish() == experiment
    assert lab.cedo.id not in lab.runs() and lab.with_mho.id in lab.runs()
    assert {x.name for x in lab.client.search_experiments()} == {"Default", "my thesis"}
    assert lab.client.get_experiment(experiment).tags[NOTE] == "my words"


def test_a_deleted_experiment_stays_deleted_and_ui_says_how_to_bring_it_back(lab):
    experiment = lab.publish()
    lab.client.delete_experiment(experiment)
    write_record(lab.project, lab.untrained)
    said = announcement(lab.project, publish_profile(lab.root, "demo"), 5000)
    assert lab.runs() == {} and f"mlflow experiments restore -x {experiment}" in said
    lab.client.restore_experiment(experiment)
    lab.publish()
    assert {lab.cedo.id, lab.untrained.id} <= set(lab.runs())


def test_the_users_own_experiment_of_that_name_is_left_alone(lab):
    theirs = lab.client.create_experiment("medvqa-demo", str(lab.root / "theirs"))
    assert lab.publish() != theirs
    assert lab.client.search_runs([theirs]) == []


@pytest.mark.parametrize("step", ["add_points", "add_files"])
def test_a_run_that_was_cut_short_is_written_again(lab, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Experiment, step, interrupt)
        lab.publish()
    lab.publish()
    run, (partial,) = lab.runs()[lab.cedo.id], lab.superseded().values()
    assert (run.info.status, partial.info.status) == ("FINISHED", "KILLED")
    assert len(lab.curve(run, "curve/test/accuracy")) == 3 and any(lab.folder(run).iterdir())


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


def test_a_store_of_an_older_mlflow_is_backed_up_and_upgraded(tmp_path):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base
    from sqlalchemy import create_engine

    store = Store.local(Project("demo", tmp_path))
    store.folder.mkdir()
    Base.metadata.create_all(create_engine(store.uri))
    command.upgrade(_get_alembic_config(store.uri), "451aebb31d03")  # MLflow 1.0's schema
    older = schema_of(store.project.database)
    with store.locked():
        assert store.experiment().name == "medvqa-demo"
    (backup,) = store.folder.glob("mlflow.db.before-*")
    assert schema_of(backup) == older != schema_of(store.project.database)


def schema_of(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT * FROM alembic_version").fetchall()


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
