"""`dvc repro` from end to end, in one project in which VQA-RAD cannot be had."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pandas as pd
import pytest
from projects import git, records, tiny_params, write_params

from pipeline.tools.scaffold import init_project
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow


def mlflow_runs(root):
    with closing(sqlite3.connect(root / "mlruns/mlflow.db")) as database:
        found = database.execute(
            "SELECT name FROM runs WHERE run_uuid NOT IN "
            "(SELECT run_uuid FROM tags WHERE key = 'superseded')"
        )
        return sorted(name for (name,) in found)


@pytest.fixture(scope="module")
def first(tmp_path_factory, encoder, forks):
    root = tmp_path_factory.mktemp("project")
    init_project(root)
    params = tiny_params(encoder)
    params["studies"]["blocked"] = {"datasets": ["vqa-rad"], "rows": {"prior": {"method": "prior"}}}
    write_params(root, params)
    git(root, "add", ".")
    git(root, "commit", "-qm", "First")
    project = plan.run(root)
    stages.download(project)
    image = next(project.generated.glob("*/vqa-rad/*/phantom3.jpg"))
    whole = image.read_bytes()
    image.write_bytes(whole[:500])
    log = forks.repro(root)
    return SimpleNamespace(
        root=root, project=project, params=params, log=log, image=image, whole=whole
    )


def test_a_dataset_that_cannot_be_had_blocks_only_its_own_table(first):
    tables = first.project.reports / "tables"
    assert pd.read_csv(tables / "tiny.csv")["Mean"].notna().all()
    assert set(pd.read_csv(first.project.reports / "results.csv")["study"]) == {"tiny"}
    closing = first.log.rpartition("publish@demo")[2]
    assert "prior on vqa-rad, seed 0: not run: vqa-rad is unavailable" in closing
    assert "phantom3.jpg is not a readable image" in closing


def test_results_have_the_fixed_columns(first):
    results = pd.read_csv(first.project.reports / "results.csv")
    assert (
        ",".join(results) == "study,row,run_id,trained_on,dataset,seed,selection,metric,value,unit"
    )
    assert set(results["selection"]) == {"validation", "last", "test_best"}
    assert set(results["run_id"]) == set(records(first.project))


def test_it_adds_only_the_lock_file_to_git_and_its_metrics_fit_a_screen(first, forks):
    status = subprocess.check_output(["git", "status", "--short"], cwd=first.root, text=True)
    assert status.split() in ([], ["??", "dvc.lock"])
    shown = json.loads(forks.succeed(first.root, "dvc metrics show --json").splitlines()[-1])
    cells = shown[""]["data"]["reports/demo/metrics.json"]["data"]["tiny"]
    assert [*cells] == ["cedo@slake", "prior@slake"]
    assert [*cells["cedo@slake"]] == ["validation", "test", "seeds"]


def test_a_second_repro_trains_nothing_and_rebuilds_a_deleted_mlflow_store(first, forks):
    before, logged = records(first.project), mlflow_runs(first.root)
    assert len(logged) == len(before) + 2  # the one table that has results, and the report
    shutil.rmtree(first.root / "mlruns")
    assert "Stage 'train@demo-tiny' didn't change" in forks.repro(first.root)
    assert records(first.project) == before
    assert mlflow_runs(first.root) == logged


def test_a_misspelt_key_stops_everything_and_names_the_nearest(first, forks):
    rows = first.params["studies"]["tiny"]["rows"]
    rows["typo"] = {"train": {"epocs": 1}}
    write_params(first.root, first.params)
    done = forks.run(first.root, "dvc repro")
    del rows["typo"]
    write_params(first.root, first.params)
    assert done.status != 0
    assert "studies.tiny.rows.typo.train: unknown key 'epocs'; did you mean 'epochs'?" in done.said
    assert "Traceback" not in done.said and "train@" not in done.said


def test_a_new_row_and_a_mended_dataset_are_all_that_is_trained(first, forks):
    before, logged = records(first.project), mlflow_runs(first.root)
    first.params["studies"]["tiny"]["rows"]["no_gms"] = {"gms": False}
    write_params(first.root, first.params)
    first.image.write_bytes(first.whole)
    log = forks.repro(first.root)
    after = records(first.project)
    assert "tiny: 2 runs read from records, 1 to train" in log and "Encoding" not in log
    assert {key: after[key] for key in before} == before and len(after) == len(before) + 2
    assert len(mlflow_runs(first.root)) == len(logged) + 3  # with the second table


def test_an_unchanged_project_runs_only_the_plan(first, forks):
    forks.repro(first.root)
    running = [x for x in forks.repro(first.root).splitlines() if x.startswith("Running stage")]
    assert running == ["Running stage 'plan@demo':"]
