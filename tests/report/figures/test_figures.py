"""Figures, extra columns and the stages behind them, in one tiny project."""

import math
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from projects import prepare_project, records, tiny_params, write_text_encoder
from report.made_up import browser_tab, loaded, report_without_figures, text_of
from safetensors.torch import load_file

from pipeline.config.plan_files import Status, StudyPlan
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.features.text_encoder import TextEncoder
from pipeline.report.examples import write_examples
from pipeline.report.figures import distributions
from pipeline.report.figures.sweeps import sweep
from pipeline.runs.measurements import Details
from pipeline.runs.weights import trained_model
from pipeline.runs.worker import carry_out
from pipeline.store.project import Project
from pipeline.tools.examples import make_examples
from pipeline.training.checkpoint import load_tensors
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
ODD = "<b>&$x$"
COUNTED = (
    "attention",
    "answer_shares",
    "rare_answers",
    "predicted_answers",
    "selection",
    "gms",
    "dlr",
)


@pytest.fixture(scope="module")
def project(tmp_path_factory, encoder):
    root = tmp_path_factory.mktemp("figures")
    params = tiny_params(encoder)
    text = {"text": {"encoder": str(write_text_encoder(root / "bert"))}}
    params["keep_weights"] = ["mevf", "text", "cedo"]
    params["studies"] = {
        "surgery": {
            "method": "otas",
            "datasets": ["endovis18"],
            "columns": ["parameters", "collapse", "timing"],
            "figures": {"cases": [ODD, "plain"], "transport_plans": ODD, "collapse": ODD},
            "rows": {ODD: {}, "plain": {"transport": False}, "text": text},
        },
        "radiology": {
            "method": "cedo",
            "datasets": ["slake-cp"],
            "figures": dict.fromkeys(COUNTED, "cedo"),
            "rows": {"cedo": {}, "mevf": {"method": "mevf_san", "train": {"epochs": 1}}},
        },
        "swept": {
            "method": "updn",
            "datasets": ["slake-cp-built"],
            "sweeps": {"cp_split.seed": [4, 2]},
        },
        "votes": params["studies"]["tiny"]
        | {
            "datasets": ["vqa-ce"],
            "settings": {"features": {"regions": "."}, "answers": {"soft": True, "least_rows": 9}},
            "rows": {"cedo": {}, "mscd": {"not_implemented": "it is undefined"}},
        },
    }
    project = prepare_project(root, params)
    for study in params["studies"]:
        found = StudyPlan.read(project.study_plan(study))
        for run in found.runs:
            carry_out(project, run, found.execution, True)
    stages.measure(project)
    stages.report(project)
    return project


def planned(project, study, row):
    return next(run for run in StudyPlan.read(project.study_plan(study)).runs if run.row == row)


def test_every_run_finishes_and_every_figure_is_drawn(project):
    assert [record.state for record in records(project).values()] == ["finished"] * 8
    drawn = {path.stem for path in (project.reports / "figures").glob("*.png")}
    assert drawn == {f"radiology_{kind}" for kind in (*COUNTED[1:], "curves")} | {
        *("surgery_collapse", "surgery_curves", "swept_sweep", "votes_curves")
    }


def test_the_examples_show_each_rows_answers_and_filter_by_who_is_right(project):
    runs = [planned(project, "surgery", row) for row in (ODD, "plain")]
    first, second = (records(project)[run.id].held_out_result("endovis18") for run in runs)
    right = first.is_correct()
    expected = {
        "all": len(right),
        "right": right.sum(),
        "wrong": (~right).sum(),
        "disagree": (first.predicted().answers != second.predicted().answers).sum(),
        "onlySecond": (~right & second.is_correct()).sum(),
        "maps": 6,
    }
    test = part(read_table(project, runs[0].data[0].table), "test")
    with browser_tab() as tab:
        tab.goto((project.reports / "index.html").as_uri())
        tab.get_by_text("The page of examples").click()
        card = tab.locator("#cases figure").first
        assert card.inner_text().startswith("1. " + test["question"].iloc[0])
        assert f"True answer: {test['answer'].iloc[0]}" in card.inner_text()
        assert f"{ODD}: {first.predicted().answers[0]}" in card.inner_text()
        assert card.locator("rect.truth, rect.first, rect.second").count() == 3
        tab.wait_for_function("document.images[0].naturalWidth > 0")
        for name, count in expected.items():
            tab.select_option("#filter", name)
            assert tab.inner_text("#count").startswith(f"{count} of {len(test)} "), name
        assert card.locator("line").count() > 0
        tab.select_option("#set", index=1)
        tab.wait_for_function("document.getElementById('first').value === 'CEDO'")
        assert card.locator("rect").count() == 3 * 3


def test_the_page_of_examples_is_replaced_and_removed_only_while_it_is_ours(project, tmp_path):
    copy = Project("demo", shutil.copytree(project.root, tmp_path / "copy"))
    page, listed = copy.reports / "cases.html", text_of(copy, ".medvqa-written")
    assert write_examples(copy, [loaded(copy, "surgery")], "")
    assert "radiology" not in page.read_text() and "surgery" in page.read_text()
    assert not write_examples(copy, [], "") and not page.exists()
    assert make_examples(copy.root, None) == [page] and "radiology" in page.read_text()
    assert text_of(copy, ".medvqa-written") == listed
    page.write_text("mine")
    assert not write_examples(copy, [], "") and page.read_text() == "mine"


def test_extra_columns_hold_what_was_measured(project):
    run = planned(project, "surgery", ODD)
    results = pd.read_csv(project.reports / "results.csv").query(
        "study == 'surgery' and unit != 'percent'"
    )
    values = results.pivot(index="row", columns="metric", values="value")
    model, _ = trained_model(project, run, CPU)
    assert values.loc[ODD, "parameters"] == sum(x.numel() for x in model.parameters())
    assert (
        values.loc[ODD, "cell_similarity"]
        == records(project)[run.id].history["train/cell_similarity"][-1]
    )
    assert values["step_ms"].notna().all()
    assert values["solver_ms"].isna().to_dict() == {ODD: False, "plain": True, "text": False}


def test_a_row_that_is_not_implemented_is_named_with_its_reason(project):
    table = text_of(project, "tables/votes.md")
    assert "Not implemented: mscd (it is undefined)." in table and "Counterexamples" in table


def test_maps_come_from_the_held_out_model_and_hold_all_the_mass(project):
    for study, row in (("surgery", ODD), ("radiology", "cedo")):
        run = planned(project, study, row)
        record, maps = records(project)[run.id], Details.read(project.details(run.id)).maps
        answers = (
            record.results[record.selected.get("validation", 2)][run.dataset].predicted().answers
        )
        assert [x.answer for x in maps] == [answers[x.row] for x in maps] and len(maps) == 6
        assert [np.sum(x.plan or x.attention) for x in maps] == pytest.approx([1] * 6, abs=0.01)


def test_figure_6_draws_the_shares_of_labels_and_predictions(project):
    run = planned(project, "radiology", "cedo")
    record, test = (
        records(project)[run.id],
        part(read_table(project, run.data[0].table), "test"),
    )
    test["said"] = record.results[record.selected["validation"]][run.dataset].predicted().answers
    axes = distributions.predicted_answers(loaded(project, "radiology"), {}).figure.axes[1]
    names, what = (
        [x.get_text() for x in axes.get_yticklabels()],
        test.query("question_type == 'what'"),
    )
    for bars, column in zip(axes.containers[1:], ("answer", "said"), strict=True):
        shares = [100 * (what[column] == name).mean() for name in names]
        drawn = {round(bar.get_center()[1]): bar.get_width() for bar in bars}
        assert [drawn.get(place, 0) for place in range(len(names))] == pytest.approx(shares)


def test_the_sweep_plot_has_each_values_own_score(project):
    results = loaded(project, "swept")
    axes = sweep(results, {}).figure.axes[0]
    assert [x.get_text() for x in axes.get_xticklabels()] == ["4", "2"]
    for line, rule in zip(axes.lines[:2], ("validation", "test_best"), strict=True):
        scores = [x.record.metrics(rule, "slake-cp-built")["accuracy"] for x in results.stored]
        assert list(line.get_ydata()) == scores


def test_a_text_encoders_own_states_reach_the_network_and_stay_frozen(project):
    from transformers import AutoModel, AutoTokenizer

    run = planned(project, "surgery", "text")
    model, data = trained_model(project, run, CPU)
    bert, tokenizer = (x.from_pretrained(project.root / "bert") for x in (AutoModel, AutoTokenizer))

    def states(text):
        inputs = tokenizer(
            text.replace("_", " "), truncation=True, max_length=9, return_tensors="pt"
        )
        return bert(**inputs).last_hidden_state[0]

    for split in (data.train, data.tests["endovis17"]):
        questions = split.batch(np.arange(3)).questions
        for row, found in enumerate(questions.per_sample(questions.states)):
            expected = states(split.table["question"][row])
            torch.testing.assert_close(
                found[questions.sample_mask[row]], expected, atol=5e-3, rtol=0
            )
    names = torch.stack([states(answer).mean(0) for answer in data.vocabulary.answers])
    torch.testing.assert_close(model.network.head.answers, names, atol=5e-3, rtol=0)


def test_pytorch_model_bin_is_read_by_a_loader_that_runs_no_code(project, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder, cpu = shutil.copytree(project.root / "bert", tmp_path / "bert"), torch.device("cpu")
    expected = TextEncoder(str(folder), 9, cpu).encode(["where"])
    weights = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    assert (TextEncoder(str(folder), 9, cpu).encode(["where"]) == expected).all()
    torch.save(weights | {"planted": Planted()}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="could not be loaded"):
        TextEncoder(str(folder), 9, cpu)
    assert not (tmp_path / "ran").exists()


def test_mevf_starts_from_the_pretrained_weights_which_are_made_once(project, capfd):
    run = planned(project, "radiology", "mevf")
    start = load_tensors(run.data[0].pretraining.path(project))[0]
    model, data = trained_model(project, run, CPU)
    steps = math.ceil(len(data.train) / 32)
    count = "maml.layers.2.num_batches_tracked"
    tuned = model.network.eyes.state_dict()
    assert start[count] > 0 and tuned[count] == start[count] + steps
    stages.pretrain(project)
    assert "Pre-training" not in capfd.readouterr().err


def test_votes_become_soft_targets_and_rare_answers_no_class(project):
    run = planned(project, "votes", "cedo")
    _, data = trained_model(project, run, CPU)
    counts = part(read_table(project, run.data[0].table), "train")["answer"].value_counts()
    assert set(data.vocabulary.answers) == set(counts[counts >= 9].index)
    targets = data.train.batch(np.arange(64)).targets
    votes = [row.votes.split("\t").count(row.answer) for row in data.train.table[:64].itertuples()]
    assert targets.soft[range(64), targets.answer].tolist() == pytest.approx(
        [min(1, 0.3 * n) for n in votes]
    )


def test_a_clone_without_data_or_weights_rebuilds_the_same_tables(project, tmp_path):
    shutil.copy(project.root / "params.yaml", tmp_path)
    built = shutil.ignore_patterns("tables", "figures", "cases*", "*.html")
    shutil.copytree(project.reports, tmp_path / "reports/demo", ignore=built)
    clone = plan.run(tmp_path)
    stages.measure(clone)
    report_without_figures(clone)
    assert not Status.read(clone.status("measure")).problems
    tables = [x for kind in ("csv", "md", "tex") for x in project.reports.glob(f"tables/*.{kind}")]
    assert len(tables) == 3 * 4
    for path in tables:
        assert text_of(clone, f"tables/{path.name}") == path.read_text(encoding="utf-8")
    page = text_of(clone, "index.html")
    assert 'href="cases.html"' not in page and "medvqa-repro examples --profile demo" in page
