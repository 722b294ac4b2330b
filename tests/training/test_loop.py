"""The training loop: its precision, interruptions, order of rows and learning-rate schedules."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import OTAS, UPDN, build, seeds

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.config.refs import DataRef, TableRef
from pipeline.config.settings import Settings
from pipeline.layers.tokens import Tokens
from pipeline.training import step
from pipeline.training.loop import epoch_rows, fit, one_cycle, plateau, rate_factor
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

    monkeypatch.setattr(step, "uses_bfloat16", lambda *_: True)
    monkeypatch.setattr(Tokens, "forward", forward)
    fit(*run_and_data, RARE_CHECKPOINTS)
    assert seen == {(True, torch.bfloat16), (False, torch.float32)}


@pytest.fixture(scope="module")
def split():
    return build(UPDN)[1].train


@given(seeds, st.integers(2, 200))
def test_every_row_comes_once_and_an_images_rows_come_in_runs(split, seed, together):
    order = epoch_rows(split, Settings(train={"together": together}), np.random.default_rng(seed))[
        1
    ]
    assert sorted(order) == [*range(len(split))]
    runs = 1 + np.count_nonzero(np.diff(split.image[order]))
    assert runs <= np.ceil(np.bincount(split.image) / together).sum()


def test_one_cycle_follows_pytorchs():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=1000)
    for index in range(999):
        assert one_cycle(index / 1000) == pytest.approx(theirs.get_last_lr()[0], abs=0.005)
        optimizer.step()
        theirs.step()


def test_the_plateau_schedule_never_watches_the_test_set():
    flat, rising = [1.0] * 11, list(range(11))
    assert plateau({"validation/accuracy": flat, "test/accuracy": rising}) == pytest.approx(0.64)
    assert plateau({"train/loss": rising[::-1], "test/accuracy": flat}) == 1


def test_mevfs_schedule():
    factors = [rate_factor("warm_decay", 0, {"train/loss": [1] * epoch}) for epoch in range(14)]
    assert factors == [0.5, 1, 1.5] + [2] * 7 + [1.5] * 2 + [1.125] * 2
