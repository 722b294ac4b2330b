"""How the losses of a batch become gradients."""

from typing import Any

import torch
from torch import Tensor, nn

from pipeline.config.settings import Settings
from pipeline.models.assemble import Model
from pipeline.models.contract import Output
from pipeline.objectives.contract import Batch, Targets, Term
from pipeline.objectives.synergy import synergy_backward


def parameter_groups(model: Model, settings: Settings) -> list[dict[str, Any]]:
    """With MHO (CEDO Eq. 3-4) each modality has its own rate. The rest keep the common one."""
    modalities = model.network.modalities() if settings.mho.enabled else {}
    groups = [(getattr(settings.mho, name), members) for name, members in modalities.items()]
    return rate_groups(model, groups, settings.train.learning_rate)


def rate_groups(
    model: Model, groups: list[tuple[float, list[nn.Parameter]]], common: float
) -> list[dict[str, Any]]:
    """The optimiser's groups: those given with their rates, then all other parameters."""
    grouped = {parameter for _, members in groups for parameter in members}
    groups = [*groups, (common, [p for p in model.parameters() if p not in grouped])]
    return [{"params": members, "lr": rate, "base_rate": rate} for rate, members in groups]


class Update:
    """Plain backpropagation of the sum of the losses. The optimiser steps after each `backward`.

    Attributes:
        updates: How many such steps each batch gets.
    """

    def __init__(self, model: Model, settings: Settings, terms: list[Term], bfloat16: bool) -> None:
        self.model, self.settings, self.terms, self.bfloat16 = model, settings, terms, bfloat16
        self.updates = max(term.updates for term in terms)
        self.parameters = list(model.parameters())
        self.clipped = list(model.network.parameters())  # as released, not the margin head

    def groups(self) -> list[dict[str, Any]]:
        return parameter_groups(self.model, self.settings)

    def autocast(self) -> torch.autocast:
        return torch.autocast("cuda", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def clear(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def clip(self, parameters: list[nn.Parameter]) -> None:
        if self.settings.train.clip is not None:
            nn.utils.clip_grad_norm_(parameters, self.settings.train.clip)

    def losses(self, output: Output, targets: Targets, update: int) -> dict[str, Tensor]:
        """Every term's scalars, and under `loss` the objective."""
        for term in self.terms:
            term.update = update
        logged = {name: x for term in self.terms for name, x in term(output, targets).items()}
        loss = torch.stack([x for name, x in logged.items() if name.startswith("loss_")]).sum()
        return {"loss": loss, **logged}

    def differentiate(self, loss: Tensor, output: Output, targets: Targets) -> dict[str, Tensor]:
        """Set the gradients, and return any further scalars to log."""
        loss.backward()
        return {}

    def backward(self, batch: Batch, update: int) -> dict[str, Tensor]:
        """A batch's later updates add to the gradients of its first, as in GGE's release."""
        if update == 0:
            self.clear()
        with self.autocast():
            output = self.model(batch.image, batch.questions)
        logged = self.losses(output, batch.targets, update)
        logged |= self.differentiate(logged["loss"], output, batch.targets)
        self.clip(self.clipped)
        return logged


class GmsUpdate(Update):
    def __init__(self, model: Model, settings: Settings, terms: list[Term], bfloat16: bool) -> None:
        super().__init__(model, settings, terms, bfloat16)
        self.question = model.network.modalities()["question"]
        question = set(self.question)
        self.others = [parameter for parameter in self.parameters if parameter not in question]

    def differentiate(self, loss: Tensor, output: Output, targets: Targets) -> dict[str, Tensor]:
        labels = targets.answer if targets.soft is None else targets.soft
        return synergy_backward(loss, output, labels, self.question, self.others, self.settings.gms)
