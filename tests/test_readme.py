"""The README's figures are those of the committed reports."""

import json
import re

import pandas as pd
import pytest
from projects import REPOSITORY

from pipeline.report.words import signed

README = (REPOSITORY / "README.md").read_text("utf-8")
CEDO = {
    "SLAKE": ("cedo_standard", "cedo", "slake"),
    "VQA-RAD": ("cedo_standard", "cedo", "vqa-rad"),
    "SLAKE-CP": ("cedo_cp", "cedo", "slake-cp"),
    "SLAKE-CP, both exactly as released": ("cedo_released", "cedo_released", "slake-cp"),
    "VQA-RAD-CP": ("cedo_cp", "cedo", "vqa-rad-cp"),
}
OTAS = {
    "Surgery: accuracy": ("m2cai-vqla-cv", "accuracy", "gvle_lvit"),
    "Surgery: IoU": ("m2cai-vqla-cv", "iou", "cat_vil"),
    "Radiology: accuracy": ("slake-vqla-cv", "accuracy", "gvle_lvit"),
    "Radiology: IoU": ("slake-vqla-cv", "iou", "cat_vil"),
}

PRETRAINED = {
    "DeiT-Tiny": ("cpu", "otas_tiny", "otas_tiny"),
    "Published size": ("paper", "otas_first_epochs", "otas_20"),
}
HELD_OUT_EFFECTS = {
    "{} at published size": ("paper", "cedo_released", "rmlvqa_released", "accuracy"),
    "it is {}, in its favour": ("cpu", "cedo_released", "rmlvqa_released", "accuracy"),
    "{} points of IoU": ("cpu", "otas_tiny", "cat_vil_tiny", "iou"),
    "It answers no better: {}": ("cpu", "otas_tiny", "cat_vil_tiny", "accuracy"),
    "{} points when each side": ("cpu", "otas_tiny", "without_otam", "accuracy"),
    "{} when nothing else changes": ("cpu", "otas_tiny", "without_otam_alike", "accuracy"),
}


def rows(profile, name, **wanted):
    table = pd.read_csv(REPOSITORY / "reports" / profile / f"{name}.csv")
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis="columns")]


def effect(claims):
    claim = claims.iloc[0]
    if pd.isna(claim["low"]):
        return signed(claim["effect"])
    return f"{signed(claim['effect'])} [{signed(claim['low'])}, {signed(claim['high'])}]"


def cedo_cells(study, row, dataset):
    cell = {"study": study, "row": row, "dataset": dataset, "metric": "accuracy"}
    number = rows("paper", "numbers", **cell).iloc[0]
    claims = rows("paper", "claims", rule="test_best", **cell)
    scores = [f"{number['published']:.2f}", f"{number['ours']:.1f}", f"{number['held_out']:.1f}"]
    return [str(number["seeds"]), *scores, f"+{claims.iloc[0]['published']:.2f}", effect(claims)]


def otas_cells(dataset, metric, rival):
    cell = {"study": "otas_main", "dataset": dataset, "metric": metric}
    means = rows("cpu", "results", selection="validation", **cell).groupby("row")["value"].mean()
    claims = rows("cpu", "claims", rule="held_out", against=rival, **cell)
    scores = [f"{means[row]:.1f}" for row in ("prior", "gvle_lvit", "cat_vil", "otas")]
    return [*scores, effect(claims)]


def pretrained_cells(profile, study, row):
    scores = rows(profile, "results", study=study, selection="validation")
    means = scores.groupby(["metric", "row"])["value"].mean()
    return [f"{means[metric, x]:.1f}" for metric in ("accuracy", "iou") for x in (row, "prior")]


def cells_of(label):
    (line,) = re.findall(rf"^\| {label} \| (.*) \|$", README, re.M)
    return line.split(" | ")


@pytest.mark.parametrize("label", CEDO)
def test_cedos_table(label):
    assert cells_of(label) == cedo_cells(*CEDO[label])


@pytest.mark.parametrize("label", OTAS)
def test_otass_table(label):
    assert cells_of(label) == otas_cells(*OTAS[label])


@pytest.mark.parametrize("label", PRETRAINED)
def test_the_table_of_pretrained_trunks(label):
    assert cells_of(rf"\[{label}\][^|]*") == pretrained_cells(*PRETRAINED[label])


@pytest.mark.parametrize("phrase", HELD_OUT_EFFECTS)
def test_the_effects_in_the_text(phrase):
    profile, study, against, metric = HELD_OUT_EFFECTS[phrase]
    claims = rows(profile, "claims", rule="held_out", study=study, against=against, metric=metric)
    assert phrase.format(effect(claims)) in " ".join(README.split())


@pytest.mark.parametrize(("paper", "profile"), [("CEDO", "paper"), ("OTAS", "cpu")])
def test_each_papers_answer(paper, profile):
    words = {"yes": "reproduces", "no": "does not reproduce", "unknown": "is unknown"}
    findings = json.loads((REPOSITORY / "reports" / profile / "findings.json").read_bytes())
    said = re.search(rf"- \*\*{paper}\*\*.*?\*\*Its main result ([a-z ]+)", README, re.S)[1]
    assert said == words[findings["papers"][paper]["answer"]["reproduces"]]
