"""`medvqa-repro try`, on a tiny project in which nothing has run."""

import json
import shutil
import subprocess
import sys

import pytest
from projects import environment, records, tiny_params, write_params
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.errors import UserError
from pipeline.planning.plan import plan_runs
from pipeline.runs.files import RunFiles
from pipeline.runs.worker import train_run
from pipeline.scoring.inputs import prediction_frame
from pipeline.store.project import Project
from pipeline.tools.run_predictions import recorded_predictions
from pipeline.tools.trying import trial_lines, try_cell

pytestmark = pytest.mark.slow
LOSS = """
from pipeline.contracts import Term

class Curious(Term):
    asked = False

    def forward(self, output, targets):
        if not self.asked:
            self.asked, secret = True, 6 * 7
            print("the first batch")
            breakpoint()
        return {"loss_curious": output.logits.float().square().mean()}

class Endless(Term):
    def forward(self, output, targets):
        return {"loss_endless": output.logits.sum() * float("inf")}
"""


@pytest.fixture(scope="module")
def tried(tmp_path_factory, encoder):
    """The project, and what its first `try` found."""
    root, params = tmp_path_factory.mktemp("trying"), tiny_params(encoder)
    params["profiles"]["demo"]["seeds"] = [0, 1]
    params["profiles"]["demo"]["datasets"].append("slake-dev")
    params["studies"]["tiny"]["datasets"].append("slake-dev")
    for name in ("Curious", "Endless"):
        row = {"gms": False, "losses": [f"trying_losses:{name}"]}
        params["studies"]["tiny"]["rows"][name.lower()] = row
    (root / "trying_losses.py").write_text(LOSS)
    write_params(root, params)
    return root, try_cell(root, None, "tiny:cedo")


@pytest.fixture
def root(tried):
    return tried[0]


@pytest.fixture(scope="module")
def recorded(tried, tmp_path_factory):
    """A copy of the project, with a record of each seed of the cell."""
    root = shutil.copytree(tried[0], tmp_path_factory.mktemp("recorded") / "project")
    planned = plan_runs(root, only=["tiny:cedo@slake"])
    (study,) = planned.studies
    for run in study.runs:
        record = train_run(planned.project, run, study.execution)
        RunFiles.of(planned.project, run).adopt(record)
    return root


def test_it_makes_what_the_cell_needs_and_leaves_no_record(tried):
    root, trial = tried
    assert trial["cell"] == "tiny:cedo@slake#0" and trial["record"] is None
    assert 0 <= trial["held_out"]["accuracy"] <= trial["oracle"]["accuracy"] <= 100
    assert list(root.glob("reports/*/runs/*")) == list(root.glob(".store/*/*")) == []
    assert not (root / "mlruns").exists()


def test_it_gives_the_records_figures_and_says_the_seeds_spread(tried, recorded):
    before = records(Project("demo", recorded))
    trial = try_cell(recorded, None, "tiny:cedo@slake#0")
    assert trial["record"] == {rule: tried[1][rule] for rule in ("held_out", "oracle")}
    low, high = sorted(x.held_out_result("slake").metrics["accuracy"] for x in before.values())
    ours, deviation = trial["held_out"]["accuracy"], (high - low) / 2**0.5
    assert trial_lines(trial)[0] == (
        f"Held out, test accuracy: {ours:.2f}; its record has {ours:.2f}; "
        f"the 2 recorded seeds give {(low + high) / 2:.2f} ± {deviation:.2f}, "
        f"from {low:.2f} to {high:.2f} (synthetic data)"
    )
    assert records(Project("demo", recorded)) == before


def test_fewer_epochs_are_another_run_and_are_not_set_beside_the_record(recorded, capsys):
    trial = try_cell(recorded, None, "tiny:cedo", epochs=1)
    (line,) = (x for x in capsys.readouterr().err.splitlines() if x.startswith("epoch"))
    assert line.startswith("epoch 1 of 1: loss ") and "loss_answer" in line
    assert "validation accuracy" in line and "test accuracy" in line
    assert trial["record"] is None and "record" not in "".join(trial_lines(trial))


def test_a_dev_datasets_scores_are_not_called_test_scores(root, capsys):
    lines = trial_lines(try_cell(root, None, "tiny:cedo@slake-dev", epochs=1))
    lines += [x for x in capsys.readouterr().err.splitlines() if x.startswith("epoch")]
    assert len(lines) == 3 and all("validation" in x and "test" not in x for x in lines)


def test_print_and_the_debugger_work_and_json_stays_json(root):
    done = subprocess.run(
        [sys.executable, "-m", "pipeline", "try", "tiny:curious", "--epochs", "1", "--json"],
        cwd=root,
        env=environment() | {"PYTHONBREAKPOINT": ""},
        input="p 'it is', secret\ncontinue\n",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for said in ("the first batch", "('it is', 42)", "loss_curious"):
        assert said in done.stderr
    assert json.loads(done.stdout)["cell"] == "tiny:curious@slake#0"


def test_a_control_is_scored_too(root, monkeypatch):
    monkeypatch.chdir(root)
    done = CliRunner().invoke(app, ["try", "tiny:prior"], catch_exceptions=False)
    assert done.stdout.startswith("Held out, test accuracy: ")


@pytest.mark.parametrize(
    ("cell", "epochs", "message"),
    [
        ("cedo", None, "study:row"),
        ("tiny:cedp", None, "cedo"),
        ("tiny:cedo@vqa-rad", None, "vqa-rad"),
        ("tiny:prior", 2, "no effect"),
        ("tiny:endless", 1, "diverged"),
    ],
)
def test_a_mistake_gets_a_message(root, cell, epochs, message):
    with pytest.raises(UserError, match=message):
        try_cell(root, None, cell, epochs)


def test_a_records_predictions_stand_beside_their_questions(recorded):
    run, _ = recorded_predictions(recorded, None, "cedo@slake")
    record = records(Project("demo", recorded))[run.id]
    for rule in record.selected:
        table = prediction_frame(recorded_predictions(recorded, None, "cedo@slake", rule)[1])
        accuracy = 100 * (table["answer"] == table["prediction"]).mean()
        assert accuracy == pytest.approx(record.metrics(rule, "slake")["accuracy"], abs=1e-3)
    with pytest.raises(UserError, match="no finished record"):
        recorded_predictions(recorded, None, "prior@slake")
