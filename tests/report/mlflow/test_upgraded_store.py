"""Stores that earlier releases filled, written here as they wrote them."""

import pytest
from mlflow_lab import NOTE

from pipeline.errors import UserError
from pipeline.migrations.detecting import require_upgraded
from pipeline.migrations.mlflow_store import upgrade_mlflow_store
from pipeline.store.digests import digest

pytestmark = pytest.mark.slow
END = 1767225600_000  # when the made-up records finished
START = END - 6000
RECORD = '{\n"format": 1,\n"settings": {"transport": {"weight": 0.5}}\n}'
PAGE = (
    '<!doctype html>\n<html lang="en">\n<title>Old</title>\n'
    "<style>\nbody { font: 15px sans-serif; max-width: 100rem }</style>"
)


def log(lab, experiment, key, name, tags, metrics=(), params=(), files=(), start=END):
    from mlflow.entities import Metric, Param

    tags = tags | {"medvqa.key": key, "medvqa.content": "123", "data": "synthetic data"}
    run = lab.client.create_run(experiment, start, tags, f"{name} (synthetic data)").info.run_id
    lab.client.log_batch(
        run,
        [Metric(metric, value, END, 1) for metric, value in dict(metrics).items()],
        [Param(*pair) for pair in dict(params).items()],
    )
    for file, text in dict(files).items():
        lab.client.log_text(run, text, file)
    lab.client.set_terminated(run, "FINISHED", END)
    return run


def log_record(lab, experiment, key, accuracy):
    return log(
        lab,
        experiment,
        key,
        "cedo (gms.enabled=false) on slake, seed 0",
        {"kind": "run", "method": "cedo", "rows": "modules:since_renamed", "torch": "2"},
        {"held_out/accuracy": accuracy, "test_held_out/accuracy": 1},
        {"dataset": "slake", "seed": "0", "transport.weight": "0.5"},
        {f"{key}.json": RECORD},
        START,
    )


def log_table(lab, experiment, study):
    tags = {"kind": "table", "studies": study, NOTE: "About", "medvqa.note": digest("About")}
    metrics = {"slake/cedo/test_held_out/accuracy": 1}
    files = {f"{study}.html": PAGE, f"{study}.robustness.html": PAGE}
    return log(lab, experiment, f"table/{study}", f"Table: {study}", tags, metrics, files=files)


@pytest.fixture
def experiment(lab):
    return lab.client.create_experiment("renamed", (lab.root / "mlruns/artifacts/demo").as_uri())


@pytest.mark.parametrize("told", [True, False], ids=["upgraded", "pulled with git"])
def test_its_runs_stay_as_they_are_and_none_is_added_twice(lab, experiment, told):
    client = lab.client
    client.delete_run(log_record(lab, experiment, "old1", 50))  # as a replaced one was
    cedo = log_record(lab, experiment, "old1", 50)
    with_mho = log_record(lab, experiment, "old2", 70)
    gone = log_record(lab, experiment, "old3", 1)
    client.update_run(with_mho, name="my favourite")
    client.set_tag(with_mho, NOTE, "my note")
    client.log_metric(with_mho, "mine", 3)
    client.log_param(with_mho, "reviewed", "twice")
    client.log_text(with_mho, "kept", "mine.json")
    with pytest.raises(UserError, match="medvqa-repro upgrade"):
        require_upgraded(lab.root)
    before = {run: client.get_run(run).data for run in (cedo, with_mho)}
    renamed = {"old1": lab.cedo.id, "old2": lab.with_mho.id} if told else {}
    upgrade_mlflow_store(lab.root, {"demo": renamed})
    require_upgraded(lab.root)
    assert lab.publish() == experiment
    runs = lab.runs()
    for key, run in ((lab.cedo.id, cedo), (lab.with_mho.id, with_mho)):
        data = runs[key].data
        assert runs[key].info.run_id == run and data.metrics == before[run].metrics
        assert data.tags == before[run].tags | {"medvqa.key": key}
    assert {path.name for path in lab.folder(runs[key]).iterdir()} == {"mine.json", "old2.json"}
    assert [*lab.superseded()] == [gone]


def test_its_tables_are_superseded_and_keep_their_files(lab, experiment):
    old = log_table(lab, experiment, "modules")
    upgrade_mlflow_store(lab.root, {})
    lab.publish()
    assert (lab.folder(lab.superseded()[old]) / "modules.html").read_text() == PAGE
    assert "<table" in (lab.folder(lab.runs()["table/modules"]) / "modules.html").read_text("utf-8")


def test_a_run_of_the_second_release_is_not_added_twice(lab):
    place = (lab.root / "mlruns/artifacts/demo").as_uri()
    experiment = lab.client.create_experiment("medvqa-demo", place, {"medvqa.profile": "demo"})
    tags = {"medvqa.key": lab.cedo.id, "mlflow.medvqa.written": "{}", "state": "finished"}
    run = lab.client.create_run(experiment, START, tags, "mine").info.run_id
    lab.client.set_terminated(run, "FINISHED", END)
    before = lab.client.get_run(run).to_dictionary()
    assert lab.publish() == experiment and lab.runs()[lab.cedo.id].to_dictionary() == before
