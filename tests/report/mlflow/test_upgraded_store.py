"""A store that the first release filled, written here as it wrote one."""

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
def test_its_runs_are_taken_over_with_the_users_edits(lab, experiment, told):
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
    renamed = {"old1": lab.cedo.id, "old2": lab.with_mho.id} if told else {}
    upgrade_mlflow_store(lab.root, {"demo": renamed})
    require_upgraded(lab.root)
    assert lab.publish() == experiment
    runs = lab.runs()
    keys = (lab.cedo.id, lab.with_mho.id, "old3")
    assert [runs[key].info.run_id for key in keys] == [cedo, with_mho, gone]
    assert runs[lab.cedo.id].info.run_name.startswith("CEDO: 50.0")
    edited = runs[lab.with_mho.id]
    assert (edited.info.run_name, edited.data.tags[NOTE]) == ("my favourite", "my note")
    assert lab.curve(edited, "test_held_out/accuracy") == [(1, 70)]
    assert edited.data.metrics["mine"] == 3 and "held_out/accuracy" not in edited.data.metrics
    assert edited.data.params["reviewed"] == "twice"
    assert "transport.weight" not in edited.data.params
    assert "medvqa.content" not in edited.data.tags
    files = {path.name for path in lab.folder(edited).iterdir()}
    assert files == {"mine.json", f"{lab.with_mho.id}.json"}
    assert runs["old3"].data.metrics["held_out/accuracy"] == 1


def test_its_tables_are_taken_over_and_those_without_results_go(lab, experiment):
    modules = log_table(lab, experiment, "modules")
    lab.client.log_text(modules, "kept", "modules_mine.html")
    log_table(lab, experiment, "waiting")
    lab.client.delete_run(log_table(lab, experiment, "again"))
    upgrade_mlflow_store(lab.root, {})
    lab.publish()
    runs = lab.runs()
    assert [key for key in runs if key.startswith("table/")] == ["table/modules"]
    table = runs["table/modules"]
    assert table.info.run_id == modules and table.data.metrics == {}
    assert "modules.html" in table.data.tags[NOTE]
    assert "<table" in (lab.folder(table) / "modules.html").read_text("utf-8")
    assert not (lab.folder(table) / "modules.robustness.html").exists()
    assert (lab.folder(table) / "modules_mine.html").read_text() == "kept"
