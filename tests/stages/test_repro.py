"""`dvc repro` from end to end, in one project in which VQA-RAD cannot be had."""

import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from projects import command, records, repro, tiny_params, write_params

from pipeline.reporting.mlflow.publishing import tracking_uri
from pipeline.stages import download, plan
from pipeline.tools.scaffold import init_project


def mlflow_runs(root):
    from mlflow import MlflowClient

    # A copy, since MLflow keeps its connection to a path open, even once the file is deleted.
    copy = root / f"copy{len(list(root.glob('copy*')))}"
    shutil.copytree(root / "mlruns", copy / "mlruns")
    client = MlflowClient(tracking_uri(copy))
    experiment = client.get_experiment_by_name("medvqa-demo").experiment_id
    return sorted(run.info.run_name for run in client.search_runs([experiment]))


@pytest.fixture(scope="module")
def first(tmp_path_factory, encoder):
    root = tmp_path_factory.mktemp("project")
    init_project(root)
    params = tiny_params(encoder)
    params["studies"]["blocked"] = {"datasets": ["vqa-rad"], "rows": {"prior": {"method": "prior"}}}
    write_params(root, params)
    project = plan.run(root)
    download.run(project)
    image = next(project.generated.glob("*/vqa-rad/*/phantom3.jpg"))
    whole = image.read_bytes()
    image.write_bytes(whole[:500])
    log = repro(root)
    return SimpleNamespace(
        root=root, project=project, params=params, log=log, image=image, whole=whole
    )


def test_a_dataset_that_cannot_be_had_blocks_only_its_own_table(first):
    tables = first.project.reports / "tables"
    assert pd.read_csv(tables / "tiny.csv")["mean"].notna().all()
    assert "| Blind prior | 0 of 1 | not run |" in (tables / "blocked.md").read_text()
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


def test_a_second_repro_trains_nothing_and_rebuilds_a_deleted_mlflow_store(first):
    before, logged = records(first.project), mlflow_runs(first.root)
    assert len(logged) == len(set(logged)) == len(before) + 3  # two tables and the report
    shutil.rmtree(first.root / "mlruns")
    assert "Stage 'train@demo-tiny' didn't change" in repro(first.root)
    assert records(first.project) == before
    assert mlflow_runs(first.root) == logged


def test_a_misspelt_key_stops_everything_and_names_the_nearest(first):
    rows = first.params["studies"]["tiny"]["rows"]
    rows["typo"] = {"train": {"epocs": 1}}
    write_params(first.root, first.params)
    done = command(first.root, "dvc", "repro")
    del rows["typo"]
    write_params(first.root, first.params)
    assert done.returncode != 0
    assert (
        "studies.tiny.rows.typo.train: unknown key 'epocs'; did you mean 'epochs'?" in done.stdout
    )
    assert "Traceback" not in done.stdout and "train@" not in done.stdout


def test_a_new_row_and_a_mended_dataset_are_all_that_is_trained(first):
    before, logged = records(first.project), mlflow_runs(first.root)
    first.params["studies"]["tiny"]["rows"]["no_gms"] = {"gms": False}
    write_params(first.root, first.params)
    first.image.write_bytes(first.whole)
    log = repro(first.root)
    after = records(first.project)
    assert "tiny: 2 runs read from records, 1 to train" in log and "Encoding" not in log
    assert {key: after[key] for key in before} == before and len(after) == len(before) + 2
    added = [
        f"{name}, seed 0 (synthetic data)"
        for name in ("cedo (gms.enabled=false) on slake", "prior on vqa-rad")
    ]
    assert mlflow_runs(first.root) == sorted(logged + added)
