"""How the losses of a batch become gradients."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from pipeline.config.common import Common
from pipeline.contracts.network import Output
from pipeline.contracts.term import Batch, Targets, Term

if TYPE_CHECKING:
    from pipeline.training.model import Model

Rates = list[tuple[float, list[nn.Parameter]]]
"""Learning rates, each with the parameters that get it."""


class Update:
    """Plain backpropagation of the sum of the losses. The optimiser steps after each `backward`.

    Attributes:
        updates: How many such steps each batch gets.
        capturable: Its step reads no value back from the device, so a CUDA graph can replay it.
    """

    capturable = True

    def __init__(self, model: "Model", settings: Common, terms: list[Term], bfloat16: bool) -> None:
        self.model, self.settings, self.terms, self.bfloat16 = model, settings, terms, bfloat16
        self.updates = max(term.updates for term in terms)
        self.parameters = model.above_encoder()
        self.clipped = list(model.network.parameters())  # as released, not the margin head

    def rates(self) -> Rates:
        """Return the parameters that do not take `train.learning_rate`, with their rates."""
        return []

    def optimizer(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        decay = self.settings.train.weight_decay
        if self.settings.train.optimizer == "adamax":
            return torch.optim.Adamax(groups, weight_decay=decay, foreach=True)
        return torch.optim.Adam(groups, weight_decay=decay, decoupled_weight_decay=True, fused=True)

    def autocast(self) -> torch.autocast:
        device = "cuda" if self.parameters[0].is_cuda else "cpu"
        return torch.autocast(device, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def clear(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def clip(self, parameters: list[nn.Parameter]) -> None:
        if self.settings.train.clip is not None:
            nn.utils.clip_grad_norm_(parameters, self.settings.train.clip)

    def losses(self, output: Output, targets: Targets, update: int) -> dict[str, Tensor]:
        """Return every term's scalars, and the objective as `loss`. A later term's name wins."""
        for term in self.terms:
            term.update = update
        logged = {name: x for term in self.terms for name, x in term(output, targets).items()}
        loss = torch.stack([x for name, x in logged.items() if name.startswith("loss_")]).sum()
        return {"loss": loss, **logged}

    def forward(self, batch: Batch) -> Output:
        return self.model(batch.image, batch.questions)

    def differentiate(self, loss: Tensor, output: Output, targets: Targets) -> dict[str, Tensor]:
        """Set the gradients, and return any further scalars to log."""
        loss.backward()
        return {}

    def backward(self, batch: Batch, update: int) -> dict[str, Tensor]:
        """Set the gradients for one of the batch's updates, and return the scalars to log.

        A batch's later updates add to the gradients of its first, as in GGE's release.
        """
        if update == 0:
            self.clear()
        with self.autocast():
            output = self.forward(batch)
        logged = self.losses(output, batch.targets, update)
        logged |= self.differentiate(logged["loss"], output, batch.targets)
        self.clip(self.clipped)
        return logged
