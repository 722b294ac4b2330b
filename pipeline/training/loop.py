"""The training loop of every method, with its order of rows and its learning-rate schedules."""

import math
import time
from collections.abc import Callable
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.config.settings import Settings
from pipeline.features.pixels import Alteration, copy_name
from pipeline.scoring.metrics import score, yes_share
from pipeline.scoring.selection import History, held_out, select_epochs
from pipeline.training.checkpoint import Checkpoint, Weights, on_cpu, resume
from pipeline.training.data import RunData, Split
from pipeline.training.model import Model, predict
from pipeline.training.outcome import Outcome, Result
from pipeline.training.step import Stepper, make_stepper

WARM_UP = 0.3
PATIENCE = 5
DECAY = 0.8


def fit(
    run: Run,
    data: RunData,
    execution: Execution,
    checkpoint: Path | None = None,
    after_epoch: Callable[[Outcome], object] = lambda _: None,
    after_building: Callable[[], object] = lambda: None,
) -> tuple[Outcome, Weights]:
    """Train `run`, from its checkpoint if it has one. A loss that is not finite ends it.

    Returns:
        The outcome, and the weights of the held-out epoch if the run keeps them.
    """
    stepper, outcome = _start(run, data, execution)
    after_building()
    inputs = checkpoint_inputs(run)
    kept: Weights = {}
    if checkpoint and (resumed := resume(checkpoint, stepper, inputs)):
        outcome, kept = resumed
    unsaved, saved_at = None, time.monotonic()
    is_cheap_to_copy = data.train.images.device.type == "cpu" and outcome.facts["parameters"] < 1e8
    try:
        for epoch in range(outcome.selected.get("last", 0), run.settings.train.epochs):
            started, cpu_started = time.monotonic(), time.process_time()
            logged = _train_epoch(run, stepper, data, epoch, outcome)
            _score_epoch(stepper, data, logged, outcome)
            outcome.seconds = round(outcome.seconds + time.monotonic() - started, 3)
            outcome.cpu_seconds = round(outcome.cpu_seconds + time.process_time() - cpu_started, 3)
            if run.keep_weights and outcome.selected[held_out(outcome.selected)] == epoch + 1:
                with stepper.average.in_use():
                    kept = {}  # first, so that two copies are never held
                    kept = on_cpu(stepper.model.state_dict())
            unsaved = None
            if checkpoint and time.monotonic() - saved_at >= execution.checkpoint_seconds:
                Checkpoint.of(stepper, outcome, kept, inputs, copy=False).save(checkpoint)
                saved_at = time.monotonic()
            elif checkpoint and is_cheap_to_copy:  # for a Ctrl-C in the next epoch
                unsaved = Checkpoint.of(stepper, outcome, kept, inputs, copy=True)
            after_epoch(outcome)
    except FloatingPointError:
        return outcome.model_copy(update={"state": "diverged", "selected": {}, "results": {}}), {}
    except KeyboardInterrupt:
        if checkpoint and unsaved:
            unsaved.save(checkpoint)
        raise
    return outcome, kept


def checkpoint_inputs(run: Run) -> dict[str, str]:
    return run.made_from | {"scored on": " ".join(run.scored), "weights": str(run.keep_weights)}


def _start(run: Run, data: RunData, execution: Execution) -> tuple[Stepper, Outcome]:
    torch.manual_seed(run.seed)
    model = Model(run.settings, data.shapes)
    model.network.load_pretrained()
    model.start_from(data.pretrained)
    model.to(data.train.images.device)
    stepper = make_stepper(model, run.settings, data.vocabulary.counts, execution)
    facts = {"parameters": float(sum(parameter.numel() for parameter in model.parameters()))}
    for term in stepper.terms:
        facts |= term.facts()
    return stepper, Outcome(facts=facts | data.facts)


def _train_epoch(
    run: Run, stepper: Stepper, data: RunData, epoch: int, outcome: Outcome
) -> dict[str, float]:
    """Train for one epoch, and return the mean of each logged scalar.

    Raises `FloatingPointError` if one is not finite.
    """
    train = run.settings.train
    random = np.random.default_rng([run.seed, epoch])
    torch.manual_seed(int(random.integers(2**63)))
    stepper.start_epoch(epoch)
    steps = math.ceil(len(data.train) / train.batch_size)
    weighted = summed = torch.zeros((), device=data.train.images.device)
    split, order = epoch_rows(data.train, run.settings, random)
    for index, batch in enumerate(split.batches(order, train.batch_size)):
        progress = (epoch + index / steps) / train.epochs
        stepper.scale_rates(rate_factor(train.schedule, progress, outcome.history))
        logged = stepper.step(batch)
        stepper.average.update(epoch * steps + index)
        values = torch.stack(list(logged.values()))
        weighted = weighted + values * batch.size
        summed = summed + values
    means = (weighted / len(data.train)).tolist()
    if not all(map(math.isfinite, means)):
        raise FloatingPointError
    summary = {}
    for name, mean, total in zip(logged, means, summed.tolist(), strict=True):
        summary[f"train/{name}"] = total if name.startswith("count_") else float(f"{mean:.5g}")
    return summary


def _score_epoch(
    stepper: Stepper, data: RunData, logged: dict[str, float], outcome: Outcome
) -> None:
    """Add the epoch to the history, and keep its predictions for as long as a rule selects it."""
    with stepper.average.in_use():  # in float32, as every later use of the weights is
        results: dict[str, Result] = {}
        scores: dict[str, dict[str, float]] = {}
        for name, split in data.tests.items():
            predicted = predict(stepper.model, split, data.vocabulary)
            results[name] = Result.of(split.table, predicted)
            scores.setdefault("test", results[name].metrics | yes_share(split.table, predicted))
        if data.validation:
            truth = data.validation.table
            predicted = predict(stepper.model, data.validation, data.vocabulary)
            scores["validation"] = score(truth, predicted) | yes_share(truth, predicted)
    scored = {f"{split}/{name}": x for split, named in scores.items() for name, x in named.items()}
    for name, value in (logged | scored).items():
        outcome.history.setdefault(name, []).append(value)
    outcome.selected = {rule: epoch + 1 for rule, epoch in select_epochs(outcome.history).items()}
    outcome.results[outcome.selected["last"]] = results
    outcome.results = {epoch: outcome.results[epoch] for epoch in sorted(outcome.selected.values())}


# The order and augmentation of an epoch's rows


def epoch_rows(
    split: Split, settings: Settings, random: np.random.Generator
) -> tuple[Split, np.ndarray]:
    """Return the split with this epoch's augmented copies, and the order of its rows.

    Rows that `train.together` groups are neighbours and share a copy, so it is encoded once.
    """
    together, copies = settings.train.together, settings.features.augment.copies
    groups = _groups(split.image, together, random) if together > 1 else np.arange(len(split))
    count = int(groups.max()) + 1
    turns = random.permutation(count)
    order = np.argsort(turns[groups], kind="stable") if together > 1 else turns
    if copies:
        split = _with_copies(split, random.integers(copies + 1, size=count)[groups], settings)
    return split, order


def _groups(images: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Return a group number for each row, which up to `size` random rows of one image share."""
    order = random.permutation(len(images))
    turn = np.empty_like(order)
    turn[order] = pd.Series(images[order]).groupby(images[order]).cumcount() // size
    return np.unique(images * len(images) + turn, return_inverse=True)[1]


def _with_copies(split: Split, copies: np.ndarray, settings: Settings) -> Split:
    altered = copy(split)
    pairs = list(zip(split.table["image"], copies.tolist(), strict=True))
    altered.image = np.array([split.images.rows[copy_name(*pair)] for pair in pairs])
    if split.box is not None:
        maps = {pair: Alteration.of(*pair, settings.features).box_map for pair in {*pairs}}
        factor, offset = np.stack([maps[pair] for pair in pairs], 1)
        altered.box = (split.box * factor + offset).astype(np.float32)
    return altered


# Learning-rate schedules


def rate_factor(schedule: str, progress: float, history: History) -> float:
    """Return the factor on the learning rates once a share `progress` of all steps is done."""
    if schedule == "one_cycle":
        return one_cycle(progress)
    if schedule == "warm_decay":
        return _warm_decay(len(history.get("train/loss", [])))
    return plateau(history) if schedule == "plateau" else 1.0


def one_cycle(progress: float) -> float:
    """Rise from 1/25 to 1 and fall to nearly 0 along cosines, as PyTorch's `OneCycleLR` does."""
    if progress < WARM_UP:
        low, angle = 1 / 25, 1 - progress / WARM_UP
    else:
        low, angle = 1 / 25e4, (progress - WARM_UP) / (1 - WARM_UP)
    return low + (1 - low) * (1 + math.cos(math.pi * angle)) / 2


def plateau(history: History) -> float:
    """Multiply by 0.8 for every 5 epochs in a row without a gain.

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


def _warm_decay(epoch: int) -> float:
    """Follow MEVF: 0.5, 1, 1.5 and 2 in epochs 0 to 3, then × 0.75 every second epoch from 10."""
    return min(epoch + 1, 4) / 2 * 0.75 ** max(0, (epoch - 8) // 2)
