"""Tables and MLflow, from records that the tests make up."""

import json
import re
import shutil

import pandas as pd
import pytest
from PIL import Image
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import build_table
from projects import REPOSITORY, made_up_record, shipped_params, tiny_params, write_params

from pipeline.config.params import Params
from pipeline.config.plan_files import StudyPlan
from pipeline.errors import UserError
from pipeline.planning.expand import plan_studies
from pipeline.reporting.figures.curves import write_curves
from pipeline.reporting.figures.drawing import Drawing, colours, looks, panels, save_figure
from pipeline.reporting.figures.sweep_plot import sweep
from pipeline.reporting.mlflow.publishing import publish_reports, tracking_uri
from pipeline.reporting.published import published
from pipeline.runs.record import Record
from pipeline.runs.store import RunFiles
from pipeline.stages import plan, report, train
from pipeline.training.outcome import Result

ODD = "=a&b_%<i>|$x$"


def write_record(project, run, accuracy):
    results = [
        Result(metrics={"accuracy": accuracy + gain}, answers=[], choices="", correct="")
        for gain in (0, 10)
    ]
    made_up_record(project, run, 5, results)


@pytest.fixture
def project(tmp_path):
    params = tiny_params()
    params["profiles"]["demo"]["seeds"] = [0, 1, 2]
    study = {
        "title": ODD,
        "method": "cedo",
        "datasets": ["slake"],
        "rows": {"cedo": {}, ODD: {"gms": False}},
    }
    write_params(tmp_path, params | {"studies": {"cedo_standard": study}})
    project = plan.run(tmp_path)
    for run in StudyPlan.read(project.study_plan("cedo_standard")).runs:
        write_record(project, run, 50 + 2 * run.seed)
    report.run(project)
    return project


def table(project, kind):
    return (project.reports / "tables" / f"cedo_standard.{kind}").read_text(encoding="utf-8")


def test_cells_hold_the_mean_and_deviation_and_no_difference_from_other_data(project):
    cells = pd.read_csv(project.reports / "tables/cedo_standard.csv").query(
        "row == 'cedo' and metric == 'accuracy'"
    )
    found = cells.set_index("selection")[["mean", "std", "seeds"]]
    assert found.loc["validation"].tolist() == [52, 2, 3]
    assert found.loc["test_best"].tolist() == [62, 2, 3] and cells["published"].isna().all()
    assert "Published, other data | Ours (oracle) | Held out" in table(project, "md")
    assert "| CEDO | 3 | 83.41 | 62.0 ± 2.0 | 52.0 ± 2.0 |" in table(project, "md")


def test_a_method_has_one_look_in_every_study_and_no_two_rows_of_a_figure_share_one():
    params = Params.model_validate(shipped_params() | {"profile": "cpu"})
    plans = {plan.name: plan for plan in plan_studies(params)}
    found = {name: looks(plan.rows, plan) for name, plan in plans.items()}
    assert found["otas_main"]["otas"] == found["otas_solvers"]["relaxed"] == found["beyond"]["otas"]
    assert found["cedo_cp"]["rmlvqa"] == found["cedo_modules"]["baseline"]
    assert found["cedo_cp"]["lpf"] == found["cedo_standard"]["lpf"]
    for name in (name for name in plans if not plans[name].points):
        assert len({tuple(x.values()) for x in found[name].values()}) == len(found[name]), name


def test_a_figures_palette_keeps_each_bands_colour(tmp_path):
    def draw():
        figure, axes = panels(1, 1)
        for place, colour in enumerate(colours(map(str, range(13))).values()):
            axes[0, 0].fill_between([place, place + 1], 0, 1, color=colour, alpha=0.15, lw=0)
            axes[0, 0].plot([0, 13], [1 + place / 9, 2], color=colour)
        figure.savefig(tmp_path / "full.png", dpi=100)
        return Drawing(figure, "", "")

    full, kept = (
        set(Image.open(x).convert("RGB").getcolors(2**24))
        for x in (save_figure(draw, tmp_path / "kept.png", False).path, tmp_path / "full.png")[::-1]
    )
    large = {colour for count, colour in full if count > 2000}
    assert len(large) > 10 and large <= {colour for _, colour in kept}


@pytest.mark.parametrize(
    ("kind", "escaped"),
    [
        ("csv", f",'{ODD},"),
        ("md", r"=a\&b\_%\<i\>\|\$x\$"),
        ("tex", r"=a\&b\_\%\textless{}i\textgreater{}\textbar{}\$x\$"),
        ("html", "=a&amp;b_%&lt;i&gt;|$x$"),
    ],
)
def test_names_stay_text_and_synthetic_data_is_marked(project, kind, escaped):
    assert escaped in table(project, kind) and "synthetic data" in table(project, kind)


def test_a_sweep_leaves_out_the_seeds_that_a_claim_adds_to_some_values(tmp_path):
    params = tiny_params() | {"keep_weights": []}
    params["profiles"]["demo"]["claim_seeds"] = [1, 2]
    claims = {"Wider is better": {"row": "width=16", "against": "width=8"}}
    params["studies"]["tiny"] |= {"rows": {}, "sweeps": {"width": [8, 16, 24]}, "claims": claims}
    write_params(tmp_path, params)
    project = plan.run(tmp_path)
    for run in StudyPlan.read(project.study_plan("tiny")).runs:
        write_record(project, run, run.settings.width + 30 * run.seed)
    results = StudyResults.load(project, "tiny")
    assert list(sweep(results).figure.axes[0].containers[0][0].get_ydata()) == [8, 16, 24]
    block = build_table(results).blocks[0]
    assert "accuracy of 8.0 to 24.0" in block.about and "only the seeds" in block.about
    assert [line.seeds for line in block.lines] == ["3", "3", "1"]


@pytest.mark.parametrize(("now", "place"), [(53, "+3.00, within"), (45, "-5.00, outside")])
def test_a_changed_run_says_what_differs_and_how_that_compares_with_the_seeds(project, now, place):
    run = StudyPlan.read(project.study_plan("cedo_standard")).runs[0]
    files = RunFiles.of(project, run)
    old = Record.read(files.record)
    old.hardware["instructions"], old.hashes = "AVX2", {"source": "a", "features": "b"}
    write_record(project, run, now)
    new = Record.read(files.record)
    new.hardware |= {"instructions": "AVX512", "cpu": "loom"}
    new.hashes, new.finished = {"source": "a", "features": "c"}, "2026-02-02T00:00:00+00:00"
    old.write(files.record)
    new.write(files.own_record)
    files.adopt(new)
    report.run(project)
    note = (
        f"Held-out accuracy {place} the spread of 4.00 over the row's 3 seeds; "
        f"oracle accuracy {place} the spread of 4.00 over the row's 3 seeds. "
        "Different: instruction set (AVX2, now AVX512), features. "
        "The earlier record does not state: CPU model."
    )
    summary = json.loads((project.reports / "contents.json").read_bytes())["summary"]
    assert summary[2:] == [f"cedo on slake, seed 0: {note}"]
    assert "AVX2, now AVX512" in (project.reports / "index.html").read_text(encoding="utf-8")


def test_a_program_can_draw_the_reports_curves(project, tmp_path):
    assert write_curves(StudyResults.load(project, "cedo_standard"), path := tmp_path / "mine.png")
    assert path.read_bytes() == (project.reports / "figures/cedo_standard_curves.png").read_bytes()


def test_a_removed_study_takes_its_tables_and_its_plan_along(project):
    params = tiny_params()
    params["studies"]["tiny"]["rows"] = {"cedo": {}}
    write_params(project.root, params)
    report.run(plan.run(project.root))
    assert {path.stem for path in (project.reports / "tables").iterdir()} == {"tiny"}
    with pytest.raises(UserError, match="unknown study 'cedo_standard'"):
        train.run(project, "cedo_standard")


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "newer medvqa-repro"), ('{"form', "is damaged")]
)
def test_an_unreadable_record_is_named(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UserError, match=message):
        Record.read(tmp_path / "run.json")


def test_mlflow_gets_everything_once_and_keeps_notes_when_a_run_is_replaced(project, capfd):
    from mlflow import MlflowClient

    experiment = publish_reports(project.root)["demo"]
    publish_reports(project.root)
    assert capfd.readouterr().err.count("Publishing") == 1
    client = MlflowClient(tracking_uri(project.root))

    def logged():
        runs = client.search_runs([experiment])
        assert len(runs) == 6 + 2
        return {run.data.tags["medvqa.key"]: run for run in runs}

    run = StudyPlan.read(project.study_plan("cedo_standard")).runs[0]
    first = logged()[run.id]
    assert (
        first.data.params["mho.enabled"] == "True" and first.data.metrics["held_out/accuracy"] == 50
    )
    assert [
        x.value for x in client.get_metric_history(first.info.run_id, "curve/test/accuracy")
    ] == [50, 60]
    files = {
        file.path for file in client.list_artifacts(logged()["table/cedo_standard"].info.run_id)
    }
    assert first.data.metrics["test_at_best_validation_epoch/accuracy"] == 50
    assert first.inputs.dataset_inputs[0].dataset.name == "slake"
    about = logged()["table/cedo_standard"].data
    assert about.metrics["slake/cedo/test_at_best_test_epoch/accuracy"] == 62
    assert "5 test rows" in about.tags["mlflow.note.content"]
    page = next(project.root.glob("mlruns/artifacts/demo/*/artifacts/index.html")).read_text(
        "utf-8"
    )
    assert "href=" not in page and "data:image/png" in page
    client.set_tag(logged()["table/cedo_standard"].info.run_id, "mlflow.note.content", "mine too")
    assert {"cedo_standard.html", "cedo_standard.csv", "cedo_standard_curves.png"} <= files

    client.set_tag(first.info.run_id, "mlflow.note.content", "mine")
    write_record(project, run, 70)
    report.run(project)
    publish_reports(project.root)
    second = logged()[run.id]
    assert (
        second.data.metrics["held_out/accuracy"] == 70
        and second.data.tags["mlflow.note.content"] == "mine"
    )
    assert logged()["table/cedo_standard"].data.tags["mlflow.note.content"] == "mine too"


def test_a_moved_project_keeps_its_notes_its_files_and_the_runs_that_left_the_plan(
    project, tmp_path_factory
):
    from mlflow import MlflowClient

    experiment, client = (
        publish_reports(project.root)["demo"],
        MlflowClient(tracking_uri(project.root)),
    )
    mine = client.create_run(experiment, tags={"mlflow.note.content": "mine"}).info.run_id
    client.log_text(mine, "kept", "note.txt")
    client.log_metric(mine, "loss", 3, step=7)
    moved = shutil.move(project.root, tmp_path_factory.mktemp("moved") / "project")
    experiment, client = publish_reports(moved)["demo"], MlflowClient(tracking_uri(moved))
    runs = client.search_runs([experiment])
    assert len(runs) == 6 + 2 + 1 and all(client.list_artifacts(run.info.run_id) for run in runs)
    (found,) = (
        run.info.run_id for run in runs if run.data.tags.get("mlflow.note.content") == "mine"
    )
    assert [(x.value, x.step) for x in client.get_metric_history(found, "loss")] == [(3, 7)]
    assert [x.name for x in client.search_experiments() if "medvqa" in x.name] == ["medvqa-demo"]


def test_the_committed_results_open_in_mlflow_without_any_data(tmp_path):
    from mlflow import MlflowClient

    folder = shutil.copytree(REPOSITORY / "reports/cpu", tmp_path / "reports/cpu")
    experiment = publish_reports(tmp_path)["cpu"]
    runs = MlflowClient(tracking_uri(tmp_path)).search_runs([experiment], "tags.kind = 'run'")
    results = pd.read_csv(folder / "results.csv", dtype={"run_id": str})
    expected = results.query("selection == 'last' and metric == 'accuracy'").set_index("run_id")[
        "value"
    ]
    found = {run.data.tags["medvqa.key"]: run.data.metrics.get("last/accuracy") for run in runs}
    held_out_only = dict.fromkeys(results["run_id"])  # as an ensemble is
    assert found == held_out_only | expected.to_dict()
    assert all("test_held_out/accuracy" in run.data.metrics for run in runs)
    (run,) = (x for x in runs if x.info.run_name == "rmlvqa on slake-cp, seed 0")
    assert run.data.tags["method"] == "rmlvqa" and run.data.metrics["published/accuracy"] == 76.42
    assert {"cedo_cp:rmlvqa", "cedo_modules:baseline"} <= {*run.data.tags["rows"].split(", ")}
    assert not json.loads((folder / "contents.json").read_text())["synthetic"]


def test_published_figures_stand_in_the_papers(real_data):
    papers = real_data.parent / "papers"
    if not papers.exists():
        pytest.skip("needs the papers' text beside the MEDVQA_DATA folder")
    for paper in (x for x in published().values() if "Tables" not in x.source):  # it repeats two
        text = (papers / f"{paper.source.split()[0].lower()}.txt").read_text(encoding="utf-8")
        text = re.sub(r"\(↓[\d.]+\)", "", text).replace("/8.23", "78.23")  # a scanning error
        figures = r"\d+\.\d\d|(?<=\t)\d{3}(?=\t|$)"
        lines = [[float(x) for x in re.findall(figures, line)] for line in text.splitlines()]
        table = [
            [x for rows in paper.datasets.values() for x in rows[row]]
            for row in next(iter(paper.datasets.values()))
        ]
        if paper.source == "CEDO Table 3":  # its first four rows were scanned as one line
            table = [[x for column in zip(*table[:4], strict=True) for x in column], table[4]]
        assert any(lines[start : start + len(table)] == table for start in range(len(lines))), paper


def test_a_temporary_experiment_leaves_its_runs_in_the_projects_mlflow(project):
    from mlflow import MlflowClient

    copy = project.root / ".dvc/tmp/exps/standalone/tmp1"
    shutil.copytree(project.reports, copy / "reports/demo")
    experiment = publish_reports(copy)["demo"]
    runs = MlflowClient(tracking_uri(project.root)).search_runs([experiment])
    assert [run.data.tags["kind"] for run in runs] == ["run"] * 6
    assert not (copy / "mlruns").exists()
