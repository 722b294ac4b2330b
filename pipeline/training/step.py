"""One training step, for every method. Nothing in it reads a value back from the device."""

from pkgutil import resolve_name

import torch
from torch import Tensor

from pipeline.config.registry import loss_terms, own_components, update_rule
from pipeline.config.revisions import revision
from pipeline.config.settings import Settings
from pipeline.models.assemble import Model
from pipeline.models.dropout import Dropout
from pipeline.models.normed import NormedLinear
from pipeline.objectives.contract import Batch, Term
from pipeline.objectives.update import Update, parameter_groups

__all__ = ["Stepper", "parameter_groups"]


class Stepper:
    """A model with its objective, its update rule and its optimiser.

    Args:
        counts: (question types, answers), the number of training rows of each.
        bfloat16: Run the network, but not the losses, under CUDA's autocast.
    """

    def __init__(
        self, model: Model, settings: Settings, counts: Tensor, bfloat16: bool = False
    ) -> None:
        self.model, self.settings = model, settings
        built_in = all(map(revision, own_components(settings)))
        device = next(model.parameters()).device
        self.terms: list[Term] = [
            resolve_name(code)(settings, counts).to(device) for code in loss_terms(settings)
        ]
        for module in model.modules():  # a loss that a user added may differentiate a gradient
            if isinstance(module, NormedLinear | Dropout):
                module.first_order = built_in
        rule = resolve_name(update_rule(settings))
        self.rule: Update = rule(model, settings, self.terms, bfloat16)
        groups, decay = self.rule.groups(), settings.train.weight_decay
        self.optimizer = (
            torch.optim.Adamax(groups, weight_decay=decay, foreach=True)
            if settings.train.optimizer == "adamax"
            else torch.optim.Adam(
                groups, weight_decay=decay, decoupled_weight_decay=True, fused=True
            )
        )

    def autocast(self) -> torch.autocast:
        return self.rule.autocast()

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

    def step(self, batch: Batch) -> dict[str, Tensor]:
        logged: dict[str, Tensor] = {}
        for update in range(self.rule.updates):
            logged |= self.backward(batch, update)
            self.optimizer.step()
        return logged
