"""Learning-rate schedules."""

import pytest
import torch

from pipeline.training.loop import one_cycle, plateau, rate_factor


def test_one_cycle_follows_pytorchs():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=1000)
    for step in range(999):
        assert one_cycle(step / 1000) == pytest.approx(theirs.get_last_lr()[0], abs=0.005)
        optimizer.step()
        theirs.step()


def test_the_plateau_schedule_never_watches_the_test_set():
    flat, rising = [1.0] * 11, list(range(11))
    assert plateau({"validation/accuracy": flat, "test/accuracy": rising}) == pytest.approx(0.64)
    assert plateau({"train/loss": rising[::-1], "test/accuracy": flat}) == 1


def test_mevfs_schedule():
    factors = [rate_factor("warm_decay", 0, {"train/loss": [1] * epoch}) for epoch in range(14)]
    assert factors == [0.5, 1, 1.5] + [2] * 7 + [1.5] * 2 + [1.125] * 2
