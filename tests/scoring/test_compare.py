"""`compare` on two files. tools/test_other_shapes.py compares runs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import pipeline
from pipeline.cli import app
from pipeline.errors import UserError


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Two questions an image, and two images a patient. The models' answers are `a` and `b`."""
    monkeypatch.chdir(tmp_path)
    numbers, chance = np.arange(80), np.random.default_rng(0).random((2, 80))
    table = pd.DataFrame({"qid": numbers + 100, "image": numbers // 2, "patient": numbers // 4})
    table = table.assign(question=[f"Is {n} so?" for n in numbers], answer="yes")
    table["answer_type"] = np.where(numbers < 20, "closed", "open")
    table["a"] = np.where(chance[0] < 0.8, "Yes, it is.", "No.")
    table["b"] = np.where(chance[1] < 0.5, "yes", "no")
    for name in "ab":
        said = table[["qid", "answer", name]].rename(columns={name: "text"})
        said.sample(frac=1, random_state=ord(name)).to_csv(f"{name}.csv", index=False)
    table.drop(columns=["a", "b"]).to_csv("test.csv", index=False)
    return table


def gains(table):
    return 100.0 * table["a"].str.startswith("Yes") - 100.0 * (table["b"] == "yes")


@pytest.mark.parametrize("unit", ["patient", "image", "question"])
def test_it_is_the_paired_t_test_over_clusters(table, unit):
    against = {"patient": "test.csv", "image": table[["qid", "image", "answer"]], "question": None}
    found = pipeline.compare("a.csv", "b.csv", against=against[unit])
    by_cluster = gains(table).groupby(table[unit]).mean()
    expected = stats.ttest_1samp(by_cluster, 0)
    assert (found["clustered_by"], found["clusters"]) == (unit, len(by_cluster))
    assert [found[key] for key in ("difference", "low", "high", "p_value")] == pytest.approx(
        [by_cluster.mean(), *expected.confidence_interval(), expected.pvalue], rel=1e-3
    )


def test_the_command_lists_the_disagreements_and_says_what_it_covers(table):
    command = ["compare", "a.csv", "b.csv", "--against", "test.csv", "--output", "out.csv"]
    printed = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    listed, gain = pd.read_csv("out.csv"), gains(table)
    assert listed["question"].tolist() == table["question"][gain != 0].tolist()
    assert listed["better"].tolist() == ["a" if x > 0 else "b" for x in gain[gain != 0]]
    assert f"A minus B: {gain.mean():+.2f}" in printed and "not the seeds" in printed
    found = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert found == pipeline.compare("a.csv", "b.csv", against="test.csv")


def test_a_metric_of_some_questions_counts_only_those(table):
    found = pipeline.compare("a.csv", "b.csv", against="test.csv", metric="accuracy_closed")
    right = (table["b"][:20] == "yes").sum()
    assert (found["a"], found["b"], found["questions"], found["clusters"]) == (0, 5 * right, 20, 5)
    assert len(found["disagreements"]) == right


def test_a_model_does_not_differ_from_itself(table):
    found = pipeline.compare("a.csv", table["a"].tolist(), against="test.csv")
    assert (found["difference"], found["p_value"], found["disagreements"]) == (0, 1, [])


def test_two_files_may_keep_their_predictions_in_different_fields(table):
    table.assign(mine=[[x] for x in table["a"]]).to_json("a.json", orient="records")
    table.assign(theirs=table["b"]).to_json("b.json", orient="records")
    columns = {"prediction": "mine[0] || theirs"}
    found = pipeline.compare("a.json", "b.json", against="test.csv", columns=columns)
    assert found["difference"] == gains(table).mean()


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        ("other.csv", {}, "different true answers"),
        ("gone.csv", {}, "gone.csv does not exist"),
        ("cedo@slake", {}, "no project here"),
        ("b.csv", {"metric": "iou"}, "unknown metric 'iou'.*accuracy_read"),
    ],
)
def test_what_cannot_be_compared_is_refused(table, second, options, message):
    pd.read_csv("b.csv").assign(answer="no").to_csv("other.csv", index=False)
    with pytest.raises(UserError, match=message):
        pipeline.compare("a.csv", second, **options)


@pytest.mark.parametrize(
    ("header", "split_by"), [("Study ID", None), ("case_id", "case_id"), ("ward", "Ward")]
)
def test_it_goes_by_whatever_keeps_a_split_apart(table, header, split_by):
    expected = pipeline.compare("a.csv", "b.csv", against="test.csv")
    renamed = table.drop(columns=["a", "b"]).rename(columns={"patient": header})
    result = pipeline.compare("a.csv", "b.csv", against=renamed, split_by=split_by)
    assert result == expected | {"clustered_by": header}
    assert pipeline.score("a.csv", against=renamed, split_by=split_by)["clustered_by"] == header


def test_a_column_that_may_name_patients_is_asked_about(table):
    table.drop(columns=["a", "b"]).rename(columns={"patient": "case_id"}).to_csv("test.csv")
    command = ["compare", "a.csv", "b.csv", "--against", "test.csv", "--json"]
    with pytest.raises(UserError, match="--split-by case_id"):
        pipeline.compare("a.csv", "b.csv", against="test.csv")
    for column, clusters in (("case_id", 20), ("image", 40)):
        done = CliRunner().invoke(app, [*command, "--split-by", column])
        assert json.loads(done.stdout)["clusters"] == clusters
