"""Figures, extra columns and the stages behind them, in one tiny project."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from pipeline.reporting.figures.cases import choose_cases
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import build_table
from projects import prepare_project, records, tiny_params, write_params, write_text_encoder
from safetensors.torch import load_file

from pipeline.config.plan_files import Status, StudyPlan
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import BOX, part
from pipeline.errors import UserError
from pipeline.evaluation.metrics import Predicted
from pipeline.features.text_encoder import TextEncoder
from pipeline.measurement.details import Details
from pipeline.reporting.figures import distributions
from pipeline.reporting.figures.sweep_plot import sweep
from pipeline.runs.store import RunFiles
from pipeline.runs.weights import trained_model
from pipeline.runs.worker import carry_out, run_data, run_tables
from pipeline.stages import measure, plan, pretrain, report
from pipeline.training.checkpoint import load_tensors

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
    params["keep_weights"] = ["mevf", "text"]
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
        "cedo_vqa_ce": params["studies"]["tiny"]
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
    measure.run(project)
    report.run(project)
    return project


def planned(project, study, row):
    found = StudyPlan.read(project.study_plan(study))
    return next(run for run in found.runs if run.row == row), found.execution


def text_of(project, name):
    return (project.reports / name).read_text(encoding="utf-8")


def test_every_run_finishes_and_every_figure_is_drawn(project):
    assert [record.state for record in records(project).values()] == ["finished"] * 8
    drawn = {path.stem for path in (project.reports / "figures").iterdir()}
    assert drawn == {f"radiology_{kind}" for kind in (*COUNTED[1:], "curves")} | {
        *("surgery_collapse", "surgery_curves", "swept_sweep", "cedo_vqa_ce_curves")
    }


def test_dataset_images_are_in_cases_html_alone_where_names_stay_text(project):
    cases = text_of(project, "cases.html")
    assert "image/jpeg" in cases and "image/jpeg" not in text_of(project, "index.html")
    assert cases.count("(synthetic data)</h2>") == 3 and "Not drawn" not in cases
    assert ODD not in cases and "&lt;b&gt;&amp;$x$" in cases


def test_extra_columns_hold_what_was_measured(project):
    run, execution = planned(project, "surgery", ODD)
    results = pd.read_csv(project.reports / "results.csv").query(
        "study == 'surgery' and unit != 'percent'"
    )
    values = results.pivot(index="row", columns="metric", values="value")
    model, _ = trained_model(project, run, execution)
    assert values.loc[ODD, "parameters"] == sum(x.numel() for x in model.parameters())
    assert (
        values.loc[ODD, "cell_similarity"]
        == records(project)[run.id].history["train/cell_similarity"][-1]
    )
    assert values["step_ms"].notna().all()
    assert values["solver_ms"].isna().to_dict() == {ODD: False, "plain": True, "text": False}


def test_a_row_that_is_not_implemented_shows_its_reason_and_the_published_figures(project):
    table = text_of(project, "tables/cedo_vqa_ce.md")
    assert re.search(r"\| mscd \| 0 \| 58.82 \| not implemented \|", table)
    assert "mscd: not implemented: it is undefined" in table and "Counterexamples" in table


def test_maps_come_from_the_held_out_model_and_hold_all_the_mass(project):
    for study, row in (("surgery", ODD), ("radiology", "cedo")):
        run, _ = planned(project, study, row)
        record, maps = records(project)[run.id], Details.read(project.details(run.id)).maps
        answers = (
            record.results[record.selected.get("validation", 2)][run.dataset].predicted().answers
        )
        assert [x.answer for x in maps] == [answers[x.row] for x in maps] and len(maps) == 6
        assert [np.sum(x.plan or x.attention) for x in maps] == pytest.approx([1] * 6, abs=0.01)


def test_figure_6_draws_the_shares_of_labels_and_predictions(project):
    run, _ = planned(project, "radiology", "cedo")
    record, test = (
        records(project)[run.id],
        part(read_table(project.prepared, run.data[0].table), "test"),
    )
    test["said"] = record.results[record.selected["validation"]][run.dataset].predicted().answers
    axes = distributions.predicted_answers(StudyResults.load(project, "radiology")).figure.axes[1]
    names, what = (
        [x.get_text() for x in axes.get_yticklabels()],
        test.query("question_type == 'what'"),
    )
    for bars, column in zip(axes.containers[1:], ("answer", "said"), strict=True):
        assert list(bars.datavalues) == pytest.approx(
            [100 * (what[column] == x).mean() for x in names]
        )


def test_the_sweep_plot_has_each_values_own_score(project):
    results = StudyResults.load(project, "swept")
    axes = sweep(results).figure.axes[0]
    assert [x.get_text() for x in axes.get_xticklabels()] == ["4", "2"]
    for line, rule in zip(axes.containers, ("validation", "test_best"), strict=True):
        scores = [x.record.metrics(rule, "slake-cp-built")["accuracy"] for x in results.entries]
        assert list(line[0].get_ydata()) == scores


def test_cases_are_each_outcomes_median_failures_included():
    test = pd.DataFrame([[0, 0, 1, 1]] * 6, columns=BOX).assign(answer="a")
    boxes = np.array([[0, 0, 1, height] for height in (0.9, 0.6, 0.7, 0.1, 0.3, 0.2)])
    chosen = choose_cases(test, Predicted(np.array(list("aaabbb"), object), boxes))
    assert chosen == {"Right answer, good box: 3 of 6": 2, "Wrong answer, poor box: 3 of 6": 5}


def test_a_text_encoders_own_states_reach_the_network_and_stay_frozen(project):
    from transformers import AutoModel, AutoTokenizer

    run, execution = planned(project, "surgery", "text")
    model, data = trained_model(project, run, execution)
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
    run, execution = planned(project, "radiology", "mevf")
    start = load_tensors(project.pretrained_weights(run.data[0].pretraining.key))[0]
    steps = -(
        -len(run_data(project, run, run_tables(project, run), torch.device("cpu")).train) // 32
    )
    count = "maml.layers.2.num_batches_tracked"
    tuned = trained_model(project, run, execution)[0].network.eyes.state_dict()
    assert start[count] > 0 and tuned[count] == start[count] + steps
    pretrain.run(project)
    assert "Pre-training" not in capfd.readouterr().err


def test_votes_become_soft_targets_and_rare_answers_no_class(project):
    run, _ = planned(project, "cedo_vqa_ce", "cedo")
    tables = run_tables(project, run)
    data = run_data(project, run, tables, torch.device("cpu"))
    counts = part(tables["vqa-ce"], "train")["answer"].value_counts()
    assert set(data.vocabulary.answers) == set(counts[counts >= 9].index)
    targets = data.train.batch(np.arange(64)).targets
    votes = [row.votes.split("\t").count(row.answer) for row in data.train.table[:64].itertuples()]
    assert targets.soft[range(64), targets.answer].tolist() == pytest.approx(
        [min(1, 0.3 * n) for n in votes]
    )


def test_absent_weights_are_trained_again_and_the_record_is_left_alone(project):
    run, _ = planned(project, "radiology", "cedo")
    before = records(project), Details.read(project.details(run.id))
    RunFiles.of(project, run).weights.unlink()
    project.details(run.id).unlink()
    measure.run(project)
    assert (records(project), Details.read(project.details(run.id))) == before


def test_a_clone_without_data_or_weights_rebuilds_the_same_tables_and_figures(project, tmp_path):
    shutil.copy(project.root / "params.yaml", tmp_path)
    for folder in ("runs", "details", "timings", "audits"):
        shutil.copytree(project.reports / folder, tmp_path / "reports/demo" / folder)
    clone = plan.run(tmp_path)
    measure.run(clone)
    report.run(clone)
    assert not Status.read(clone.measured).problems and not clone.store.exists()
    for path in [*project.reports.glob("tables/*"), *project.reports.glob("figures/*")]:
        assert (clone.reports / path.relative_to(project.reports)).read_bytes() == path.read_bytes()
    assert "the dataset&#39;s images are not here" in text_of(clone, "cases.html")


def test_a_study_that_the_profile_leaves_out_still_shows_the_published_figures(tmp_path):
    params = tiny_params() | {"profile": "cpu"}
    params["studies"]["cedo_vqa_ce"] = {
        "datasets": ["vqa-ce"],
        "rows": {"cedo": {"method": "prior"}},
    }
    write_params(tmp_path, params)
    lines = build_table(StudyResults.load(plan.run(tmp_path), "cedo_vqa_ce")).blocks[0].lines
    assert [str(cell) for cell in lines[0].cells[:5]] == [
        "60.05",
        "not run",
        "–",
        "35.71",
        "not run",
    ]
