"""The training loop of every method."""

import math
import time
from typing import TYPE_CHECKING

import numpy as np
import torch

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.evaluation.metrics import score, yes_share
from pipeline.evaluation.selection import held_out, select_epochs
from pipeline.files import write_text
from pipeline.training.checkpoint import Weights, resume, save_checkpoint, save_tensors
from pipeline.training.data import RunData
from pipeline.training.graphs import make_stepper
from pipeline.training.inference import predict
from pipeline.training.model import Model
from pipeline.training.outcome import Outcome, Result
from pipeline.training.sampling import epoch_rows
from pipeline.training.schedule import rate_factor
from pipeline.training.step import Stepper

if TYPE_CHECKING:
    from pipeline.runs.store import RunFiles


def _train_epoch(
    run: Run, stepper: Stepper, data: RunData, epoch: int, outcome: Outcome
) -> dict[str, float]:
    """The epoch's mean of each logged scalar. Raises `FloatingPointError` if one is not finite."""
    train = run.settings.train
    random = np.random.default_rng([run.seed, epoch])
    torch.manual_seed(int(random.integers(2**63)))
    stepper.start_epoch(epoch)
    steps = math.ceil(len(data.train) / train.batch_size)
    weighted = plain = torch.zeros((), device=data.train.images.device)
    split, order = epoch_rows(data.train, run.settings, random)
    for index, batch in enumerate(split.batches(order, train.batch_size)):
        progress = (epoch + index / steps) / train.epochs
        stepper.scale_rates(rate_factor(train.schedule, progress, outcome.history))
        logged = stepper.step(batch)
        stepper.average.update(epoch * steps + index)
        values = torch.stack(list(logged.values()))
        weighted, plain = weighted + values * batch.size, plain + values
    means = (weighted / len(data.train)).tolist()
    if not all(map(math.isfinite, means)):
        raise FloatingPointError
    summary = {}
    for name, mean, total in zip(logged, means, plain.tolist(), strict=True):
        summary[f"train/{name}"] = total if name.startswith("count_") else float(f"{mean:.5g}")
    return summary


def _score_epoch(
    stepper: Stepper, data: RunData, logged: dict[str, float], outcome: Outcome
) -> None:
    """Add the epoch to the history, and keep its predictions for as long as a rule selects it."""
    vocabulary = data.vocabulary
    with stepper.autocast(), stepper.average.in_use():
        said = {
            name: predict(stepper.model, split, vocabulary) for name, split in data.tests.items()
        }
        results = {name: Result.of(data.tests[name].table, said[name]) for name in said}
        own = next(iter(said))
        scores = {"test": results[own].metrics | yes_share(data.tests[own].table, said[own])}
        if data.validation:
            truth, predicted = (
                data.validation.table,
                predict(stepper.model, data.validation, vocabulary),
            )
            scores["validation"] = score(truth, predicted) | yes_share(truth, predicted)
    scored = {f"{split}/{name}": x for split, named in scores.items() for name, x in named.items()}
    for name, value in (logged | scored).items():
        outcome.history.setdefault(name, []).append(value)
    outcome.selected = {rule: epoch + 1 for rule, epoch in select_epochs(outcome.history).items()}
    outcome.results[outcome.selected["last"]] = results
    outcome.results = {epoch: outcome.results[epoch] for epoch in sorted(outcome.selected.values())}


def fit(run: Run, data: RunData, files: "RunFiles", execution: Execution) -> Outcome:
    """Train `run`, from its checkpoint if it has one. A loss that is not finite ends it."""
    device = data.train.images.device
    torch.manual_seed(run.seed)
    model = Model(run.settings, data.shapes)
    model.network.load_pretrained()
    model.start_from(data.made)
    stepper = make_stepper(model.to(device), run.settings, data.vocabulary.counts, execution)

    facts = {"parameters": float(sum(parameter.numel() for parameter in model.parameters()))}
    facts |= {name: value for term in stepper.terms for name, value in term.facts().items()}
    facts |= data.facts
    signature = f"{run.shared_code} {list(data.tests)} {run.keep_weights}"
    kept: Weights
    outcome, kept = resume(files.checkpoint, stepper, signature) or (Outcome(facts=facts), {})

    epochs, saved = run.settings.train.epochs, time.monotonic()
    for epoch in range(outcome.selected.get("last", 0), epochs):
        started, busy = time.monotonic(), time.process_time()
        try:
            _score_epoch(stepper, data, _train_epoch(run, stepper, data, epoch, outcome), outcome)
        except FloatingPointError:
            return outcome.model_copy(update={"state": "diverged", "selected": {}, "results": {}})
        outcome.seconds = round(outcome.seconds + time.monotonic() - started, 3)
        outcome.cpu_seconds = round(outcome.cpu_seconds + time.process_time() - busy, 3)
        if run.keep_weights and outcome.selected[held_out(outcome.selected)] == epoch + 1:
            with stepper.average.in_use():
                kept = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        if time.monotonic() - saved >= execution.checkpoint_seconds:
            save_checkpoint(files.checkpoint, stepper, outcome, kept, signature)
            saved = time.monotonic()
        write_text(files.progress, str((epoch + 1) / epochs))

    if kept:
        notes = {
            "settings": run.settings.changed(),
            "shapes": vars(data.shapes),
            "answers": list(data.vocabulary.answers),
            "tokenizer": data.vocabulary.tokenizer.to_str(),
        }
        save_tensors(files.weights, kept, notes)
    return outcome
