"""Drawing a search's trials, keeping test rows from them, and choosing among them."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import prepare_project, records, tiny_params, write_own_data, write_params

from pipeline.config.common import CpSplit
from pipeline.config.plan_files import StudyPlan
from pipeline.config.refs import TableRef
from pipeline.config.studies import Interval
from pipeline.datasets.prepared import make_table, read_table
from pipeline.datasets.readers import vqa_rad
from pipeline.datasets.table import part, read_rows
from pipeline.errors import UserError
from pipeline.planning.plan import plan_runs
from pipeline.planning.search import draw
from pipeline.workflow import stages

RATE = "train.learning_rate"
INTERVALS = [Interval(log=(1e-4, 0.1)), Interval(range=(-1, 1)), Interval(range=(1, 4))]
SPACES = st.dictionaries(
    st.sampled_from("abc"), st.sampled_from([*INTERVALS, [1, 2], ["x", "y", "z"]]), min_size=1
)


@given(SPACES, st.integers(1, 20), st.integers(0, 20))
def test_trials_are_distinct_lie_in_the_space_and_survive_a_larger_budget(space, count, more):
    whole = {key for key, choices in space.items() if choices == INTERVALS[2]}
    few, many = (draw(space, n, {"a": 1}, whole) for n in (count, count + more))
    assert all(point in many and few.count(point) == 1 for point in few)
    assert all(point[key] in space[key] for point in many for key in space)
    assert all(type(point[key]) is int for point in many for key in whole)
    assert len(few) == count or few == many


def test_a_small_space_is_a_grid_and_the_rows_own_settings_come_first():
    points = draw({"a": [1, 2], "b": Interval(range=(1, 3))}, 6, {"a": 2, "b": 3}, {"b"})
    assert [(x["a"], x["b"]) for x in points] == [(2, 3), (1, 1), (1, 2), (1, 3), (2, 1), (2, 2)]
    assert draw({"a": [1, 2]}, 5, {"a": 7}, set()) == [{"a": 1}, {"a": 2}]


def test_a_log_range_is_covered_evenly():
    rates = pd.Series([x["a"] for x in draw({"a": Interval(log=(1e-4, 1))}, 16, {}, set())])
    assert pd.cut(rates, [1e-4, 1e-3, 1e-2, 0.1, 1]).value_counts().tolist() == [4] * 4


def searching(encoder, space, trials=3, **study):
    params = tiny_params(encoder) | {"keep_weights": []}
    params["studies"]["tiny"] |= {"search": {"trials": trials, "space": space}, **study}
    return params


def test_a_row_is_searched_only_over_the_keys_that_it_reads(tmp_path):
    rows = {"cedo": {}, "updn": {"method": "updn"}, "prior": {"method": "prior"}}
    rows["updn"]["search"] = {"space": {"width": [8, 16]}}
    space = {RATE: {"log": [1e-4, 1e-2]}, "mho": {"image": [0.001, 0.003]}}
    write_params(tmp_path, searching("encoder", space, rows=rows, seeds=[4, 5]))
    (study,) = plan_runs(tmp_path).studies
    keys = {trial.run.row: set(trial.values) for trial in study.trials}
    assert keys == {"cedo": {RATE, "mho.image"}, "updn": {RATE, "width"}}
    assert [trial.run.seed for trial in study.trials] == [4] * 6
    assert [bool(run.awaited) for run in study.runs] == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("space", "study", "message"),
    [
        ({"train.learning_rat": [1]}, {}, "did you mean 'train.learning_rate'"),
        ({"transport.weight": [1]}, {}, "no row reads transport.weight"),
        ({"options.depth": [1]}, {}, "no row reads options.depth"),
        ({"cp_split.seed": [1]}, {}, "unknown setting to search"),
        ({RATE: {"log": [0, 1]}}, {}, "greater than 0"),
        ({RATE: {"range": [2, 1]}}, {}, "low, high"),
        ({"train.epochs": [1, -1]}, {}, "epochs"),
        ({RATE: [1]}, {"datasets": ["slake-vqla-cv"]}, "cross-validated"),
        ({}, {}, "needs a `space`"),
    ],
)
def test_a_mistake_is_named(tmp_path, space, study, message):
    write_params(tmp_path, searching("encoder", space, **study))
    with pytest.raises(UserError, match=message):
        plan_runs(tmp_path)


def search_own_data(root, encoder, splits, wrong_test_labels):
    root.mkdir()
    write_own_data(root)
    table = pd.read_csv(root / "boxes.csv", usecols=["image", "question", "answer", "patient"])
    table["split"] = [splits[number // 6 % len(splits)] for number in range(len(table))]
    if wrong_test_labels:
        table.loc[table["split"] == "test", "answer"] = "wrong"
    table.to_csv(root / "plain.csv", index=False)
    params = searching(encoder, {RATE: [1e30, 0.01, 1e-6]}, datasets=["mine"], seeds=[0, 1])
    params["datasets"] = {"mine": {"table": "plain.csv", "images": "scans"}}
    params["studies"]["tiny"]["rows"] = {"updn": {"method": "updn"}}
    stages.train(project := prepare_project(root, params), "tiny")
    return project, StudyPlan.read(project.study_plan("tiny")), table


@pytest.mark.slow
@pytest.mark.parametrize("splits", [("train", "train", "test"), ("train", "validation", "test")])
def test_changing_every_test_label_changes_no_choice(tmp_path, encoder, splits):
    outcomes = []
    for wrong in (False, True):
        project, study, table = search_own_data(tmp_path / str(wrong), encoder, splits, wrong)
        stored = records(project)
        scores = [stored[trial.run.id].trial_score for trial in study.trials]
        (chosen,) = (trial for trial in study.trials if trial.chosen)
        assert scores[0] is None and scores[chosen.run.trial - 1] == max(scores[1:])
        finals = [stored[run.id] for run in study.runs]
        assert [x.settings["train"]["learning_rate"] for x in finals] == [chosen.values[RATE]] * 2
        assert finals[0].selected.keys() == stored[chosen.run.id].selected.keys()
        seen = read_table(project, chosen.run.data[0].table)
        assert not set(seen["image"]) & set(part(table, "test")["image"])
        assert not set(part(seen, "train")["patient"]) & set(part(seen, "test")["patient"])
        outcomes.append((scores, chosen.values))
    assert outcomes[0] == outcomes[1]
    assert finals[0].held_out_result("mine").metrics["accuracy"] == 0


@pytest.mark.parametrize("dataset", ["vqa-rad", "vqa-rad-cp", "vqa-rad-original"])
def test_vqa_rad_is_held_out_by_question_group(real_data, dataset):
    folders = {name: str(real_data / name) for name in ("vqa-rad", "cedo-splits")}
    ref = TableRef(key="", dataset=dataset, cp_split=CpSplit(), for_search=True)
    table, images = make_table(ref, folders), {}
    for row in read_rows(real_data / "vqa-rad" / vqa_rad.LABELS):
        texts = {" ".join(row[key].split()) for key in ("question", "question_frame")}
        images.setdefault((row["image_name"], row["qid_linked_id"]), set()).update(texts)
    names = table["image"].str.rpartition("/")[2]
    split_of = dict(zip(zip(names, table["question"], strict=True), table["split"], strict=True))
    splits = [{split_of.get((x, text)) for text in texts} for (x, _), texts in images.items()]
    assert not [group for group in splits if {"train", "test"} <= group]
    assert 0.15 < (table["split"] == "test").mean() < 0.25
