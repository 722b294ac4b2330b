"""What a run is called in MLflow, and what it holds. MLflow itself is not needed."""

import pytest
from mlflow_lab import lab_params, write_record
from PIL import Image
from projects import write_own_data, write_params

from pipeline.config.loading import recipes
from pipeline.planning.plan import plan_runs
from pipeline.report.mlflow.items import record_items, score_name, self_contained
from pipeline.results.study import load_studies
from pipeline.store.digests import sha256


def item_of(root, study, name="mine", profile="cpu", params=(), **record):
    """The item of a study's first run, whose record is made up."""
    if packaged := recipes()["studies"].get(name):
        study |= {"inherit": False, "paper": packaged["paper"], "published": packaged["published"]}
    write_params(root, lab_params() | {"profile": profile, "studies": {name: study}} | dict(params))
    planned = plan_runs(root)
    write_record(planned.project, planned.studies[0].runs[0], **record)
    (item,) = record_items(load_studies(planned.project, planned.studies))
    return item


def scores(item):
    return {x.metric: x.value for x in item.points if not x.metric.startswith("curve/")}


def curves(item):
    return {x.metric for x in item.points if x.metric.startswith("curve/")}


def one_row(dataset, method="cedo", row="cedo", **settings):
    return {"method": method, "datasets": [dataset], "rows": {row: settings}}


def test_a_run_has_few_metrics_and_its_description_gives_the_four_figures(tmp_path):
    item = item_of(tmp_path, one_row("slake"), "cedo_standard")
    published = {name: x for name, x in scores(item).items() if name.startswith("published/")}
    assert published["published/accuracy"] == 83.41
    assert scores(item) == published | {
        "test_held_out/accuracy": 50,
        "test_at_best_test_epoch/accuracy": 60,
        "test_at_last_epoch/accuracy": 55,
        "validation_at_best_validation_epoch/accuracy": 44,
    }
    assert curves(item) == {"curve/train/loss", "curve/test/accuracy", "curve/validation/accuracy"}
    assert item.name == "CEDO: 50.0 on SLAKE, seed 0"
    assert item.description.splitlines()[:4] == [
        "- **Held out**, on the test rows at the best validation epoch (1): Accuracy 50.00",
        "- **Oracle**, at the best test epoch (2): Accuracy 60.00",
        "- **Published**, the paper's own figure: Accuracy 83.41",
        "- **Validation**, at its best epoch: Accuracy 44.00",
    ]


def test_a_synthetic_run_says_so_and_has_no_published_figure(tmp_path):
    item = item_of(tmp_path, one_row("slake"), "cedo_standard", profile="demo")
    assert item.name.endswith("(synthetic data)") and item.tags["data"] == "synthetic data"
    assert "synthetic" in item.description and "Published" not in item.description
    assert [name for name in scores(item) if "published" in name] == []


def test_nothing_of_a_dev_dataset_is_called_a_test_score(tmp_path):
    item = item_of(tmp_path, one_row("slake-dev"), validated=False)
    assert scores(item) == {
        "validation_held_out/accuracy": 55,
        "validation_at_last_epoch/accuracy": 55,
        "validation_at_best_validation_epoch/accuracy": 60,
    }
    assert curves(item) == {"curve/train/loss", "curve/validation/accuracy"}
    assert "test" not in item.description


def test_only_the_papers_figure_is_called_published(tmp_path):
    study = one_row("endovis18", "otas", "otas")
    item = item_of(tmp_path, study, "otas_main", "paper", more={"iou": 20, "iou_published": 61})
    assert scores(item)["test_held_out/iou_by_their_formula"] == 61
    assert scores(item)["endovis17/test_held_out/accuracy"] == 50
    stated = [name for name in scores(item) if "published" in name]
    assert "published/iou_by_their_formula" in stated
    assert all(name.removeprefix("endovis17/").startswith("published/") for name in stated)


def test_parameters_are_the_settings_that_the_run_reads(tmp_path):
    params = item_of(tmp_path, one_row("slake", gms=False)).params
    assert params["dataset"] == "slake" and params["mho.enabled"] == "True"
    assert [key for key in params if key.startswith("gms.")] == ["gms.enabled"]
    assert [key for key in params if key.startswith(("transport.", "cp_split."))] == []


def test_a_diverged_run_is_failed_and_keeps_its_curves(tmp_path):
    item = item_of(tmp_path, one_row("slake"), state="diverged", selected={}, results={})
    assert item.status == "FAILED" and "diverged" in item.name
    assert scores(item) == {} and "curve/train/loss" in curves(item)


def test_a_row_from_a_file_is_labelled_as_made_elsewhere(tmp_path):
    write_own_data(tmp_path)
    (tmp_path / "said.csv").write_text("prediction\nyes\n")
    own = {"datasets": {"scans": {"table": "plain.csv", "images": "scans"}}}
    study = {"datasets": ["scans"], "rows": {"chat": {"predictions": {"scans": "said.csv"}}}}
    item = item_of(tmp_path, study, params=own, more={"accuracy_read": 7})
    assert item.tags["made_elsewhere"] == sha256(tmp_path / "said.csv")
    assert "made elsewhere" in item.description
    assert scores(item)["test_held_out/accuracy_read"] == 7


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a/../b", "..", ".", "recall@5", "准确率", "x" * 300])
def test_mlflow_takes_any_name_of_a_users_dataset_or_metric(name):
    from mlflow.utils.validation import _validate_metric_name

    _validate_metric_name(score_name("held_out", name, "test", name))


def test_a_page_gets_its_images_inline_and_loses_its_links(tmp_path):
    Image.new("L", (2, 2)).save(tmp_path / "a&b.png")
    text = "&lt;a href=&#34;mine&#34;&gt;"
    (tmp_path / "tables").mkdir()
    (page := tmp_path / "tables/page.html").write_text(
        f'<style></style><a id="x" href="y.html"><img alt="" src="../a&amp;b.png"></a>{text}'
    )
    shown = self_contained(page)
    assert 'src="data:image/png;base64,iVBOR' in shown and "y.html" not in shown
    assert 'id="x"' in shown and text in shown
