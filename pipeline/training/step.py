"""One training step, for every method. Nothing in it reads a value back from the device."""

from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.config.registry import loss_terms
from pipeline.config.settings import Settings
from pipeline.models.assemble import Model
from pipeline.objectives.contract import Term
from pipeline.objectives.synergy import synergy_backward
from pipeline.training.batches import Batch


def parameter_groups(model: Model, settings: Settings) -> list[dict[str, Any]]:
    """With MHO (CEDO Eq. 3-4) each modality has its own rate. The rest keep the common one."""
    modalities = model.network.modalities() if settings.mho.enabled else {}
    groups = [(getattr(settings.mho, name), members) for name, members in modalities.items()]
    grouped = {parameter for _, members in groups for parameter in members}
    groups.append(
        (settings.train.learning_rate, [p for p in model.parameters() if p not in grouped])
    )
    return [{"params": members, "lr": rate, "base_rate": rate} for rate, members in groups]


class Stepper:
    """A model with its objective and its optimiser.

    Args:
        counts: (question types, answers), the number of training rows of each.
        bfloat16: Run the network, but not the losses, under CUDA's autocast.
    """

    def __init__(
        self, model: Model, settings: Settings, counts: Tensor, bfloat16: bool = False
    ) -> None:
        self.model, self.settings, self.bfloat16 = model, settings, bfloat16
        device = next(model.parameters()).device
        self.terms: list[Term] = [
            resolve_name(code)(settings, counts).to(device) for code in loss_terms(settings)
        ]
        groups = parameter_groups(model, settings)
        decay = settings.train.weight_decay
        self.optimizer = (
            torch.optim.Adamax(groups, weight_decay=decay, foreach=True)
            if settings.train.optimizer == "adamax"
            else torch.optim.Adam(
                groups, weight_decay=decay, decoupled_weight_decay=True, fused=True
            )
        )
        self.clipped = list(model.network.parameters())  # as released, not the margin head
        self.question = model.network.modalities()["question"] if settings.gms.enabled else []
        question = set(self.question)
        self.others = [parameter for parameter in model.parameters() if parameter not in question]

    def autocast(self) -> torch.autocast:
        return torch.autocast("cuda", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def start_epoch(self, epoch: int) -> None:
        self.model.train()
        for term in self.terms:
            term.start_epoch(epoch)

    def scale_rates(self, factor: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = group["base_rate"] * factor

    def backward(self, batch: Batch, update: int = 0) -> dict[str, Tensor]:
        """Set every parameter's gradient, and return the scalars to log.

        A batch's later updates add to the gradients of its first, as GGE's released code does.
        """
        if update == 0:
            self.optimizer.zero_grad()
        for term in self.terms:
            term.update = update
        with self.autocast():
            output = self.model(batch.image, batch.questions)
        logged = {name: x for term in self.terms for name, x in term(output, batch.targets).items()}
        loss = torch.stack([x for name, x in logged.items() if name.startswith("loss_")]).sum()
        if self.settings.gms.enabled:
            labels = batch.targets.answer if batch.targets.soft is None else batch.targets.soft
            logged |= synergy_backward(
                loss, output, labels, self.question, self.others, self.settings.gms
            )
        else:
            loss.backward()
        if self.settings.train.clip is not None:
            nn.utils.clip_grad_norm_(self.clipped, self.settings.train.clip)
        return {name: x.detach().float() for name, x in {"loss": loss, **logged}.items()}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        logged: dict[str, Tensor] = {}
        for update in range(max(term.updates for term in self.terms)):
            logged |= self.backward(batch, update)
            self.optimizer.step()
        return logged
