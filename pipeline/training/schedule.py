"""Learning-rate schedules, as functions of the run's history, so that resuming needs no state."""

import math

from pipeline.evaluation.selection import History

WARM_UP = 0.3
PATIENCE = 5
DECAY = 0.8


def one_cycle(progress: float) -> float:
    """Cosine curves from 1/25 up to 1, then down to nearly 0, as in PyTorch's `OneCycleLR`."""
    if progress < WARM_UP:
        low, angle = 1 / 25, 1 - progress / WARM_UP
    else:
        low, angle = 1 / 25e4, (progress - WARM_UP) / (1 - WARM_UP)
    return low + (1 - low) * (1 + math.cos(math.pi * angle)) / 2


def plateau(history: History) -> float:
    """× 0.8 for every 5 epochs in a row without a gain.

    The surgical baselines' code watches the test accuracy. This watches the validation accuracy or,
    without that split, the training loss.
    """
    watched = history.get("validation/accuracy") or [-x for x in history.get("train/loss", [])]
    factor, best, waited = 1.0, -math.inf, 0
    for value in watched:
        best, waited = (value, 0) if value > best else (best, waited + 1)
        if waited and waited % PATIENCE == 0:
            factor *= DECAY
    return factor


def warm_decay(epoch: int) -> float:
    """MEVF's: 0.5, 1, 1.5 and 2 in epochs 0 to 3, then × 0.75 in every second epoch from 10."""
    return min(epoch + 1, 4) / 2 * 0.75 ** max(0, (epoch - 8) // 2)


def rate_factor(schedule: str, progress: float, history: History) -> float:
    """What to multiply the rates by once a share `progress` of all steps is done."""
    if schedule == "one_cycle":
        return one_cycle(progress)
    if schedule == "warm_decay":
        return warm_decay(len(history.get("train/loss", [])))
    return plateau(history) if schedule == "plateau" else 1.0
