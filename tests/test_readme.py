"""The README's figures are those of the committed reports, and its snippets can be planned."""

import json
import re

import pandas as pd
import pytest
from projects import REPOSITORY, shipped_params, write_params
from ruamel.yaml import YAML

from pipeline.planning.plan import plan_runs
from pipeline.report.words import signed

README = (REPOSITORY / "README.md").read_text("utf-8")


def rows(profile, name, **wanted):
    table = pd.read_csv(REPOSITORY / "reports" / profile / f"{name}.csv")
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis="columns")]


@pytest.mark.parametrize("title", ["SLAKE", "VQA-RAD", "SLAKE-CP", "VQA-RAD-CP"])
def test_cedos_table(title):
    number = rows("paper", "numbers", row="cedo", dataset=title.lower(), metric="accuracy").iloc[0]
    scores = f"{number['published']:.2f} | {number['ours']:.1f} | {number['held_out']:.1f}"
    assert f"| {title} | {scores} | {number['seeds']} |" in README


def test_where_cedos_published_gain_is_ruled_out():
    claims = rows("paper", "claims", row="cedo", against="rmlvqa", metric="accuracy")
    claims = claims[(claims["rule"] == "test_best") & (claims["seeds"] == 5)].set_index("dataset")
    ruled_out = (claims["high"] < claims["published"]).to_dict()
    assert ruled_out == {"slake-cp": True, "vqa-rad-cp": True, "slake": True, "vqa-rad": False}
    assert "Five seeds rule out the published gain on every dataset but VQA-RAD" in README


@pytest.mark.parametrize(("row", "dataset"), [("BAN", "SLAKE"), ("MFB", "VQA-RAD")])
def test_the_baselines_that_match_cedo(row, dataset):
    numbers = rows("paper", "numbers", dataset=dataset.lower(), metric="accuracy").set_index("row")
    ours, published = numbers.loc[row.lower(), ["ours", "published"]]
    assert abs(ours - numbers.loc["cedo", "ours"]) < 1
    assert f"{row} on {dataset} ({ours:.1f}, published {published:.2f})" in README


def effect(profile, **wanted):
    claim = rows(profile, "claims", **wanted).iloc[0]
    return "{} [{}, {}]".format(*map(signed, claim[["effect", "low", "high"]]))


def test_cedos_gain_on_resnet50_features():
    assert f"{effect('paper', study='cedo_resnet50', rule='test_best')} points" in README


def test_otass_effect_on_a_pretrained_transformer():
    wanted = {"study": "otas_tiny", "against": "cat_vil_tiny", "metric": "iou", "rule": "held_out"}
    assert f"{effect('cpu', **wanted)} points of IoU" in README


@pytest.mark.parametrize(("paper", "profile"), [("CEDO", "paper"), ("OTAS", "cpu")])
def test_each_papers_answer(paper, profile):
    words = {"yes": "reproduces", "no": "does not reproduce", "unknown": "is unknown"}
    findings = json.loads((REPOSITORY / "reports" / profile / "findings.json").read_bytes())
    assert (
        f"**{paper}'s main result {words[findings['papers'][paper]['answer']['reproduces']]}"
        in README
    )


def test_its_studies_can_be_planned(tmp_path):
    params = shipped_params()
    for snippet in re.findall(r"(?s)```yaml\n(  .*?)```", README):
        params["studies"] |= YAML(typ="safe").load(snippet)
    write_params(tmp_path, params)
    plans = {plan.name: plan for plan in plan_runs(tmp_path).studies}
    assert "without_gms" in plans["cedo_cp"].rows and len(plans["mine"].trials) == 8
