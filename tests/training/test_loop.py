"""The training loop: its precision, and what an interruption keeps."""

import pytest
import torch
from tiny import OTAS, build

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.config.refs import DataRef, TableRef
from pipeline.layers.tokens import Tokens
from pipeline.training import step as graphs
from pipeline.training.loop import fit
from pipeline.training.step import Stepper

RARE_CHECKPOINTS = Execution(device="cpu", checkpoint_seconds=3600)


@pytest.fixture(scope="module")
def run_and_data():
    values = OTAS | {"train": {"epochs": 3, "batch_size": 60, "average": 0.9}}
    settings, data, _ = build(values)
    table = DataRef(table=TableRef(key="generated", dataset="generated"))
    run = Run(id="a", row="otas", seed=0, settings=settings, data=[table], synthetic=True)
    return run.model_copy(update={"keep_weights": True}), data


def test_ctrl_c_keeps_the_finished_epochs_and_the_rest_repeat(run_and_data, tmp_path, monkeypatch):
    whole, weights = fit(*run_and_data, RARE_CHECKPOINTS)
    checkpoint, steps, real_step = tmp_path / "checkpoint.safetensors", [], Stepper.step

    def step(stepper, batch):
        steps.append(batch)
        logged = real_step(stepper, batch)
        if len(steps) == 5:  # the first of the third epoch's two
            raise KeyboardInterrupt
        return logged

    monkeypatch.setattr(Stepper, "step", step)
    with pytest.raises(KeyboardInterrupt):
        fit(*run_and_data, RARE_CHECKPOINTS, checkpoint)
    resumed, resumed_weights = fit(*run_and_data, RARE_CHECKPOINTS, checkpoint)
    assert len(steps) == 5 + 2
    assert resumed.history == whole.history and resumed.results == whole.results
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)


def test_a_run_that_trains_in_bfloat16_is_scored_in_float32(run_and_data, monkeypatch):
    """So that its record agrees with every later use of its weights, as in an ensemble."""
    seen, real_forward = set(), Tokens.forward

    def forward(tokens, image, questions):
        seen.add((tokens.training, tokens.cell(image).dtype))
        return real_forward(tokens, image, questions)

    monkeypatch.setattr(graphs, "uses_bfloat16", lambda *_: True)
    monkeypatch.setattr(Tokens, "forward", forward)
    fit(*run_and_data, RARE_CHECKPOINTS)
    assert seen == {(True, torch.bfloat16), (False, torch.float32)}
