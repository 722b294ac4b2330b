"""MLFLOW_TRACKING_URI, against a real `mlflow server` and broken ones on the loopback address."""

import socket

import pytest
from mlflow_lab import Lab, free_port, lab_params, write_record
from projects import tiny_params, write_own_data, write_params

from pipeline.config.plan_files import whole_plans
from pipeline.report.mlflow.live import LiveRuns
from pipeline.tools.scaffold import init_project
from pipeline.tools.ui import mlflow_server
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    with mlflow_server(f"sqlite:///{folder}/lab.db", port, "--artifacts-destination", str(folder)):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def server(address, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    yield address
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    from mlflow import MlflowClient

    client = MlflowClient(address)
    for run in client.search_runs([x.experiment_id for x in client.search_experiments()]):
        client.delete_run(run.info.run_id)


def test_the_server_has_the_reports_table_after_a_setting_is_changed(
    tmp_path, encoder, forks, server
):
    from mlflow import MlflowClient

    init_project(root := tmp_path / "changed")
    params, client, tables = tiny_params(encoder), MlflowClient(server), []
    params["execution"]["live"] = True
    for epochs in (3, 4):
        params["studies"]["tiny"]["rows"]["cedo"] = {"train": {"epochs": epochs}}
        write_params(root, params)
        assert f"The runs are at {server}" in forks.repro(root, MLFLOW_TRACKING_URI=server)
        (experiment,) = client.search_experiments(filter_string="name LIKE 'medvqa%'")
        search = "tags.kind = 'table' AND tags.superseded IS NULL"
        (table,) = client.search_runs([experiment.experiment_id], search)
        client.download_artifacts(table.info.run_id, "tiny.csv", str(tmp_path))
        tables.append((tmp_path / "tiny.csv").read_text())
        assert tables[-1] == (root / "reports/demo/tables/tiny.csv").read_text()
    assert tables[0] != tables[1] and not (root / "mlruns/mlflow.db").exists()
    runs = client.search_runs([experiment.experiment_id], "tags.method LIKE 'cedo%'")
    losses = (client.get_metric_history(x.info.run_id, "curve/train/loss") for x in runs)
    assert [*map(len, losses)] == [4, 3]
    assert ["superseded" in x.data.tags for x in runs] == [False, True]


@pytest.mark.parametrize("profile", ["demo", "cpu"])
def test_nothing_of_a_private_dataset_reaches_the_server(tmp_path, server, monkeypatch, profile):
    (root := tmp_path / "private").mkdir()
    write_own_data(root)
    params = lab_params() | {"profile": profile}
    params["datasets"] = {"secret": {"table": "plain.csv", "images": "scans"}}
    params["studies"]["modules"]["datasets"] = ["slake", "secret"]
    write_params(root, params)
    project = plan.run(root)
    study = whole_plans(project)[0]
    with LiveRuns(project, study) as live:
        for run in study.runs:
            live.ends(run, write_record(project, run))
    stages.report(project)
    stages.publish(project)
    private = {run.id for run in study.runs if run.private}
    public = {run.id for run in study.runs} - private
    lab = Lab(root, profile)
    remote = lab.runs()
    assert private and public <= set(remote) and not private & set(remote)
    for run in remote.values():
        assert "secret" not in str(run.to_dictionary())
        (folder := tmp_path / run.info.run_id).mkdir()
        lab.client.download_artifacts(run.info.run_id, "", str(folder))
        assert not [path for path in folder.rglob("*.*") if b"secret" in path.read_bytes()]
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert private <= set(Lab(root, profile).runs())


@pytest.mark.parametrize("hangs", [False, True], ids=["refuses", "hangs"])
def test_a_broken_server_stops_nothing_and_is_caught_up(lab, server, monkeypatch, capsys, hangs):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.socket() as broken:
        broken.bind(("127.0.0.1", 0))
        if hangs:
            broken.listen()
        address = f"http://me:my-password@127.0.0.1:{broken.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        with LiveRuns(lab.project, lab.plans[2]) as live:
            live.ends(lab.untrained, write_record(lab.project, lab.untrained))
        stages.report(lab.project)
        stages.publish(lab.project)
        plan.run(lab.root)
    said = capsys.readouterr().err
    assert "will not show these runs" in said and "publishes what it lacks" in said
    assert "my-password" not in said and not lab.project.status("publish").exists()
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    stages.publish((lab := Lab(lab.root.rename(lab.root.with_name(f"hangs-{hangs}")))).project)
    assert {lab.cedo.id, lab.untrained.id, "table/waiting"} <= set(lab.runs())
