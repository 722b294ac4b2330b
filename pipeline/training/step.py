"""One training step, for every method, eager or as a CUDA graph.

Nothing in it reads a value back from the device.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pipeline.config.params import Execution
from pipeline.config.registry import used_of_kind, users_classes
from pipeline.config.settings import Settings
from pipeline.contracts.term import Batch, Term
from pipeline.contracts.update import Rates, Update
from pipeline.errors import UserError
from pipeline.layers.dropout import Dropout
from pipeline.layers.normed import NormedLinear
from pipeline.training.machine import uses_bfloat16, uses_graphs
from pipeline.training.model import Model
from pipeline.user_code import build

WARM_UP_STEPS = 3  # eager steps before a CUDA graph is captured


class Average:
    """An exponential moving average of the weights. It is off if `decay` is 0.

    Each step keeps a share `decay` of it, and less at first.
    """

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.decay = decay
        self.live = dict(model.named_parameters()) if decay else {}
        self.weights = {name: x.detach().clone() for name, x in self.live.items()}

    def update(self, step: int) -> None:
        """Mix in the current weights. `step` counts from 0, over all epochs."""
        if self.live:
            mix = get_ema_multi_avg_fn(min(self.decay, step / (step + 9)))
            mix([*self.weights.values()], [*self.live.values()], None)

    @torch.no_grad()
    def _swap(self) -> None:
        for name, live in self.live.items():
            previous = live.clone()
            live.copy_(self.weights[name])  # in place, since a CUDA graph knows them by address
            self.weights[name] = previous

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()


def parameter_groups(
    model: Model, settings: Settings, more: Rates | None = None
) -> list[dict[str, Any]]:
    """Return the optimiser's groups: those with special rates, such as MHO's, then the rest."""
    groups: Rates = []
    for component in used_of_kind(settings, "rates"):
        groups += component.code()(model.network, component.settings.of(settings))
    groups += more or []
    if model.encoder is not None:
        groups.append((settings.train.encoder_rate, list(model.encoder.parameters())))
    grouped = {parameter for _, members in groups for parameter in members}
    groups.append(
        (settings.train.learning_rate, [p for p in model.parameters() if p not in grouped])
    )
    return [{"params": members, "lr": rate, "base_rate": rate} for rate, members in groups]


def _terms(settings: Settings, counts: Tensor) -> list[Term]:
    """Build the method's losses, then the user's."""
    terms = [x.code()(x.settings.of(settings), counts) for x in used_of_kind(settings, "loss")]
    return terms + [build(x, "loss", settings.options, settings, counts) for x in settings.losses]


def _update_rule(model: Model, settings: Settings, terms: list[Term], bfloat16: bool) -> Update:
    if settings.update:
        given = model, settings, terms, bfloat16
        return build(settings.update, "update rule", settings.options, *given)
    built_in = used_of_kind(settings, "update")
    kind = built_in[0].code() if built_in else Update
    return kind(model, settings, terms, bfloat16)


class Stepper:
    """A model with its objective, its update rule and its optimiser.

    Args:
        counts: (question types, answers), the number of training rows of each.
        bfloat16: Run the network, but not the losses, under autocast.
    """

    def __init__(
        self, model: Model, settings: Settings, counts: Tensor, bfloat16: bool = False
    ) -> None:
        self.model, self.settings = model, settings
        self.tuned = [] if model.encoder is None else list(model.encoder.parameters())
        device = next(model.parameters()).device
        self.terms = [term.to(device) for term in _terms(settings, counts)]
        for module in model.modules():  # a loss that a user added may differentiate a gradient
            if isinstance(module, NormedLinear | Dropout):
                module.first_order = not users_classes(settings)
        self.rule = _update_rule(model, settings, self.terms, bfloat16)
        self.average = Average(model, settings.train.average)
        self.optimizer = self.rule.optimizer(parameter_groups(model, settings, self.rule.rates()))

    def start_epoch(self, epoch: int) -> None:
        self.model.train()
        for term in self.terms:
            term.start_epoch(epoch)

    def scale_rates(self, factor: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = group["base_rate"] * factor

    def backward(self, batch: Batch, update: int = 0) -> dict[str, Tensor]:
        """Set the gradients for one of the batch's updates, and return the scalars to log."""
        return {name: x.detach().float() for name, x in self.rule.backward(batch, update).items()}

    def _through_encoder(self, cells: Tensor, gradient: Tensor | None) -> None:
        if gradient is None:
            raise UserError("to fine-tune, the update rule must leave a gradient in `batch.image`")
        cells.backward(gradient)
        self.rule.clip(self.tuned)

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Train on one batch, and return the scalars to log.

        A fine-tuned encoder runs once, and learns from all the batch's updates in the last.
        """
        logged: dict[str, Tensor] = {}
        if self.tuned:
            for parameter in self.tuned:
                parameter.grad = None
            with self.rule.autocast():
                cells = self.model.cells(batch.image, batch.pictures)
            batch = Batch(cells.detach().requires_grad_(), batch.questions, batch.targets)
        for update in range(self.rule.updates):
            logged |= self.backward(batch, update)
            if self.tuned and update == self.rule.updates - 1:
                self._through_encoder(cells, batch.image.grad)
            self.optimizer.step()
        return logged


class GraphedStepper(Stepper):
    """Captures one step and replays it. Batches must have fixed shapes (see `Split`).

    What changes between steps lives in tensors that the graph reads: the batch, the learning rates
    and the terms' buffers. An epoch's last, smaller batch takes the ordinary step.
    """

    def __init__(self, model: Model, settings: Settings, counts: Tensor, bfloat16: bool) -> None:
        super().__init__(model, settings, counts, bfloat16)
        for group in self.optimizer.param_groups:
            group.update(capturable=True, lr=torch.tensor(group["lr"], device="cuda"))
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()
        self.steps = 0

    def scale_rates(self, factor: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"].fill_(group["base_rate"] * factor)

    def _warm_up(self, batch: Batch) -> dict[str, Tensor]:
        """Take a real step on the stream that will be captured, to allocate its workspaces."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            logged = super().step(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return logged

    def _capture(self, batch: Batch) -> None:
        self.batch = copy.deepcopy(batch)
        self.optimizer.zero_grad()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.logged = super().step(self.batch)

    def step(self, batch: Batch) -> dict[str, Tensor]:
        if batch.size != self.settings.train.batch_size or not self.rule.capturable:
            return super().step(batch)
        self.steps += 1
        if self.steps <= WARM_UP_STEPS:
            return self._warm_up(batch)
        if self.steps == WARM_UP_STEPS + 1:
            self._capture(batch)
        for captured, new in zip(self.batch.tensors(), batch.tensors(), strict=True):
            captured.copy_(new)
        self.graph.replay()
        return self.logged


def make_stepper(model: Model, settings: Settings, counts: Tensor, execution: Execution) -> Stepper:
    """Return the stepper that `execution` asks for, on the model's device."""
    device = next(model.parameters()).device
    kind = GraphedStepper if uses_graphs(execution, device) else Stepper
    return kind(model, settings, counts, uses_bfloat16(execution, device, settings))
