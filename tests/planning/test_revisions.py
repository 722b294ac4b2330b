"""Revisions name runs, and probes hold each revision to its behaviour."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from probes import verdict
from probes.lab import Lab
from projects import REPOSITORY, tiny_params, write_params

from pipeline.config import registry, revisions
from pipeline.config.loading import checked_params
from pipeline.config.plan_files import StudyPlan
from pipeline.config.settings import Settings
from pipeline.datasets.images import open_image
from pipeline.datasets.readers import m2cai
from pipeline.features import encoder
from pipeline.features import tokenizer as text
from pipeline.methods.cedo import dlr
from pipeline.methods.cedo.margins import MarginLoss
from pipeline.methods.radiology.spec import BRANCHES
from pipeline.planning.plan import ProjectPlan
from pipeline.planning.studies import plan_studies
from pipeline.runs import worker
from pipeline.store import fingerprints
from pipeline.store.project import Project
from pipeline.training import data as batches
from pipeline.training import loop
from pipeline.workflow import plan

pytestmark = pytest.mark.slow
STORED = verdict.read()
NEARBY = [
    *("encoder/timm", "encoder/transformers", "encoder/pixels", "tokenizer", "network/updn"),
    *("network/updn_with_branch", "network/updn: with all of CEDO", "network/san", "update/gms"),
    *("loss/rubi", "loss/lpf", "loss/margin", "loss/contrastive", "control/prior"),
    *("control/prior: rarer", "loop: defaults", "loss/margin: defaults"),
    *("loss/contrastive: with DLR", "encoder/tuned", "loop: the held-out epoch", "loop: one cycle"),
    *("metrics", "metrics: the held-out rule", "reader/m2cai", "reader/folds: of whole videos"),
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    made = Lab(tmp_path_factory.mktemp("probes"))
    assert made.runs
    return made


def test_every_component_behaves_as_its_revision_did(lab):
    found = verdict.measure(lab, lab.probes)
    blamed = verdict.culprits(STORED, found)
    assert not blamed, verdict.advice(blamed)
    assert STORED["revisions"] == verdict.revisions(), "`make probes` stores a raised revision"
    assert {name: list(x) for name, x in found.items()} == {
        name: list(x["values"]) for name, x in STORED["probes"].items()
    }, "`make probes` stores a new probe, metric or setting; that needs no raised revision"


def test_every_component_has_a_revision_and_a_probe_of_its_own(lab):
    assert all(verdict.revisions().values())
    assert {lab.through(name)[0] for name in lab.probes} == set(verdict.revisions())


def raise_revision(patch, component):
    """To 99, wherever it is declared."""
    for table in (revisions.NAMING, revisions.SHARED):
        if component in table:
            return patch.setitem(table, component, 99)
    if component == "pretraining/mevf":
        raised = replace(BRANCHES, revision=99)
        networks = [x for x in registry.NETWORKS.values() if x.pretraining is BRANCHES]
        for network in networks:
            patch.setitem(registry.NETWORKS, network.name, replace(network, pretraining=raised))
        return None
    table = registry.COMPONENTS if component in registry.COMPONENTS else registry.NETWORKS
    name = component.removeprefix("network/")
    return patch.setitem(table, name, replace(table[name], revision=99))


def swap_rubi_and_lpf(patch):
    rubi, lpf = registry.COMPONENTS["loss/rubi"], registry.COMPONENTS["loss/lpf"]
    patch.setitem(registry.COMPONENTS, "loss/rubi", replace(rubi, code=lpf.code))
    patch.setitem(registry.COMPONENTS, "loss/lpf", replace(lpf, code=rubi.code))


def fit_the_prior_on_test_rows(patch):
    real = worker.predict_prior
    patch.setattr(
        worker,
        "predict_prior",
        lambda train, rows, rule: real(pd.concat([train, rows]), rows, rule),
    )


def change_a_default(patch):
    other = Settings(margin={"scale": 8})
    patch.setattr("probes.lab.Settings", lambda: other)


def start_the_learned_margin_late(patch):
    real = MarginLoss.start_epoch
    patch.setattr(MarginLoss, "start_epoch", lambda self, epoch: real(self, max(epoch - 1, 0)))


def pad_on_the_left(patch):
    real = text.tokenize

    def tokenize(*arguments):
        return np.stack([np.roll(row, (row == 0).sum()) for row in real(*arguments)])

    patch.setattr(text, "tokenize", tokenize)
    patch.setattr(batches, "tokenize", tokenize)


def resample_bicubically(patch):
    def resized(path, features):
        return np.asarray(open_image(path).resize(features.size[::-1], Image.Resampling.BICUBIC))

    patch.setattr(encoder, "resized", resized)


def leave_out_dlrs_softplus(patch):
    real = dlr.dlr_weights
    patch.setattr(dlr, "dlr_weights", lambda counts: real(counts).expm1().log())


def keep_the_last_weights(patch):
    patch.setattr(loop, "held_out", lambda rules: "last")


def hold_out_the_best_test_epoch(patch):
    patch.setattr("probes.lab.held_out", lambda rules: "test_best")


def score_on_other_videos(patch):
    patch.setattr(m2cai, "TEST_VIDEOS", ("v01", "v08"))


@pytest.mark.parametrize(
    ("edit", "components"),
    [
        (swap_rubi_and_lpf, {"loss/rubi", "loss/lpf"}),
        (fit_the_prior_on_test_rows, {"control/prior"}),
        (change_a_default, {"loss/margin"}),
        (start_the_learned_margin_late, {"loss/margin"}),
        (pad_on_the_left, {"tokenizer"}),
        (resample_bicubically, {"encoder/timm", "encoder/transformers"}),
        (leave_out_dlrs_softplus, {"loss/contrastive"}),
        (keep_the_last_weights, {"loop"}),
        (hold_out_the_best_test_epoch, {"metrics"}),
        (score_on_other_videos, {"reader/m2cai"}),
    ],
)
def test_a_change_of_behaviour_names_the_revision_to_raise(lab, monkeypatch, edit, components):
    edit(monkeypatch)
    blamed = verdict.culprits(STORED, verdict.measure(lab, NEARBY))
    assert set(blamed) == components
    assert all(f"'{name}' changed" in verdict.advice(blamed) for name in components)


def test_a_changed_probe_is_stored_only_under_a_raised_revision(lab, monkeypatch, tmp_path):
    path = shutil.copyfile(verdict.STORED, tmp_path / "stored.json")
    verdict.store(lab, verdict.measure(lab, ["loss/margin"]), path)  # as after a refactor
    start_the_learned_margin_late(monkeypatch)
    found = verdict.measure(lab, ["loss/margin", "network/updn"])
    raise_revision(monkeypatch, "network/otas")
    with pytest.raises(verdict.Refused, match="'loss/margin' changed"):
        verdict.store(lab, found, path)
    assert verdict.read(path) == STORED
    raise_revision(monkeypatch, "loss/margin")
    verdict.store(lab, found, path)
    assert not verdict.culprits(verdict.read(path), found)
    assert verdict.read(path)["revisions"]["loss/margin"] == 99


ROWS = {x: {"method": x} for x in ("prior", "updn", "rmlvqa", "cedo", "rubi", "lpf", "mevf_san")}


def several_methods():
    params = tiny_params()
    params["studies"]["tiny"]["rows"] = ROWS
    return params


def planned():
    (study,) = plan_studies(checked_params(several_methods()))
    return {run.row: run for run in study.runs}


@pytest.mark.parametrize(
    ("component", "renamed", "aged"),
    [
        ("network/updn", {"updn", "rmlvqa", "cedo"}, set()),
        ("loss/lpf", {"lpf"}, set()),
        ("update/gms", {"cedo"}, set()),
        ("pretraining/mevf", {"mevf_san"}, set()),
        ("network/otas", set(), set()),
        ("generator", set(ROWS), set()),
        ("loop", set(), set(ROWS) - {"prior"}),
        ("metrics", set(), set(ROWS)),
        ("reader/slake", set(), set(ROWS)),
        ("encoder/pixels", set(), {"mevf_san"}),
        ("reader/endovis", set(), set()),
    ],
)
def test_a_raised_revision_reaches_only_the_runs_that_use_it(monkeypatch, component, renamed, aged):
    before = planned()
    raise_revision(monkeypatch, component)
    after = planned()
    assert {row for row in ROWS if after[row].id != before[row].id} == renamed
    stale = {row for row in ROWS if after[row].made_from != before[row].made_from}
    assert stale - renamed == aged


def test_a_refactor_that_has_been_accepted_retrains_nothing_and_ages_nothing(tmp_path):
    copy = shutil.copytree(REPOSITORY / "pipeline", tmp_path / "pipeline")
    for path in copy.rglob("*.py"):
        path.write_text(path.read_text("utf-8") + "\n_UNUSED = 1\n", "utf-8")
    write_params(tmp_path, several_methods())
    shutil.copytree(REPOSITORY / "tests/probes", tmp_path / "probes")
    accept = "from probes.verdict import accept_source; accept_source()"
    for arguments in (["-c", accept], ["-m", "pipeline", "plan"]):
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
    edited = StudyPlan.read(Project("demo", tmp_path).study_plan("tiny")).runs
    (study,) = ProjectPlan.of(checked_params(several_methods()), tmp_path).studies
    assert [(x.id, x.made_from) for x in edited] == [(x.id, x.made_from) for x in study.runs]


def test_the_accepted_source_is_todays():
    stored, now = fingerprints.accepted(), verdict.source_of_revisions()
    assert stored["behind"] == now["behind"] and all(now["behind"].values()), "run `make probes`"
    assert fingerprints.edited_files(now["files"]) == {}, "run `make probes`"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, which planning takes for the one that is installed."""
    copy = shutil.copytree(fingerprints.PACKAGE, tmp_path / "package")
    for module in (fingerprints, registry):
        monkeypatch.setattr(module, "PACKAGE", copy)
    yield copy
    registry.edits_to.cache_clear()


@pytest.mark.parametrize(
    ("file", "added", "renamed", "stale"),
    [
        ("methods/otas/otam.py", "SCALE = 2", {"otas"}, set()),
        ("methods/otas/otam.py", "# a remark", set(), set()),
        ("methods/cedo/gms.py", "SCALE = 2", {"cedo"}, set()),
        ("layers/trunk.py", "SCALE = 2", {"otas", "cat_vil"}, set()),
        ("training/loop.py", "SCALE = 2", set(), {"otas", "cat_vil", "cedo"}),
    ],
)
def test_an_edit_to_the_package_reaches_the_runs_that_use_it_and_no_others(
    package, tmp_path, capsys, file, added, renamed, stale
):
    params = tiny_params()
    rows = {name: {"method": name} for name in ("otas", "cat_vil", "cedo", "prior")}
    params["studies"] = {"tiny": {"datasets": ["endovis18"], "rows": rows}}
    write_params(tmp_path, params)

    def runs():
        return {x.row: x for x in StudyPlan.read(plan.run(tmp_path).study_plan("tiny")).runs}

    before = runs()
    with (package / file).open("a") as source:
        source.write(f"{added}\n")
    after = runs()
    assert {row for row in rows if after[row].id != before[row].id} == renamed
    assert {row for row in rows if after[row].made_from != before[row].made_from} == stale
    named = re.findall(rf"pipeline/{file} has been edited.*: (\d+)", capsys.readouterr().err)
    assert named == [str(len(renamed | stale))] * bool(renamed | stale)


def test_a_new_file_that_an_edited_one_imports_counts_too(package):
    with (package / "methods/otas/otam.py").open("a") as source:
        source.write("from pipeline.methods.otas.mine import SCALE\n")
    names = set()
    for scale in (1, 2):
        (package / "methods/otas/mine.py").write_text(f"SCALE = {scale}")
        registry.edits_to.cache_clear()
        names.add(registry.revisions_of(["network/otas"])["revision/network/otas"])
    assert len(names) == 2
