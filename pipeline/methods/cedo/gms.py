"""GMS: Pareto weights and conflict removal for three losses (CEDO Eq. 8-13).

Both steps give a linear combination of the three gradients, and need only their inner products. So
they run on the 3 × 3 Gram matrix. The losses are in the order joint, question, image.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.config.common import Common
from pipeline.contracts.network import Output
from pipeline.contracts.term import Batch, Targets, Term
from pipeline.contracts.update import Update
from pipeline.errors import UserError
from pipeline.layers.cpu.shared_backward import Gradients, separate_gradients
from pipeline.methods.cedo.pareto import TINY, iterated_pareto_weights, pareto_weights
from pipeline.methods.cedo.spec import Gms, GmsSettings

if TYPE_CHECKING:
    from pipeline.training.model import Model

RELEASED_TENSORS = (
    *("gru.weight_hh_l0", "gru.bias_ih_l0", "gru.bias_hh_l0", "question_fc.0.bias"),
    *("score.gain", "score.weight", "image_fc.0.bias"),
)
"""The parameters of UpDn that the CEDO release projects, by a slip in its indexing."""


def without_conflicts(gram: Tensor, weights: Tensor) -> Tensor:
    """Coefficients of the raw gradients in Eq. 13.

    Each weighted gradient loses, in turn, its projection on each other one that it points against.
    """
    rows = torch.diag(weights)
    corners = torch.eye(3, dtype=gram.dtype, device=gram.device)
    for other in range(3):
        overlap = (rows @ gram[other]).clamp(max=0) / gram[other, other].clamp(min=TINY)
        overlap = overlap * (1 - corners[other]) * (weights[other] > 0)
        rows = rows - overlap[:, None] * corners[other]
    return rows.sum(0)


def without_conflicts_shuffled(gram: Tensor, weights: Tensor, orders: list[list[int]]) -> Tensor:
    """As `without_conflicts`, but each gradient meets all three, itself too, in its own order."""
    rows = torch.diag(weights)
    for row, order in zip(rows, orders, strict=True):
        for other in order:
            overlap = (row @ gram[other]).clamp(max=0) / gram[other, other].clamp(min=TINY)
            row[other] -= overlap * (weights[other] > 0)
    return rows.sum(0)


def random_orders() -> list[list[int]]:
    return [torch.randperm(3).tolist() for _ in range(3)]


def _gram(gradients: list[Gradients], parameters: Sequence[Tensor]) -> Tensor:
    def inner(first: Gradients, second: Gradients) -> Tensor:
        products = [first[x].flatten().dot(second[x].flatten()) for x in parameters]
        return torch.stack(products).sum()

    upper = {(i, j): inner(gradients[i], gradients[j]) for i in range(3) for j in range(i, 3)}
    entries = [upper[min(i, j), max(i, j)] for i in range(3) for j in range(3)]
    return torch.stack(entries).view(3, 3).double()


def _weights(gram: Tensor, losses: Tensor, settings: Gms) -> Tensor:
    """Eq. 9, on gradients that are each divided by their norm times their loss.

    A loss without any gradient gets no weight. By Eq. 9 it would take all, and nothing would train.
    """
    scales = (gram.diagonal().sqrt() * losses).clamp(min=1e-12)
    scaled = gram / scales.outer(scales)
    scaled = scaled + torch.diag((gram.diagonal() == 0) * 1e6 * scaled.trace())
    if settings.solver == "iterative":
        return iterated_pareto_weights(scaled)
    return pareto_weights(scaled)


def synergy_backward(
    joint_loss: Tensor,
    question_loss: Tensor,
    image_loss: Tensor,
    question: Sequence[Tensor],
    others: Sequence[Tensor],
    settings: Gms | None = None,
    projected: Sequence[Tensor] | None = None,
) -> dict[str, Tensor]:
    """Set every parameter's gradient, and return what is worth logging.

    The two unimodal losses are differentiated only as far as `settings.others` needs, so by default
    the image side has one backward pass.

    Args:
        question: The parameters that read the question.
        others: All the rest.
        projected: The parameters whose conflicts are removed, if they are not `question`.
    """
    settings, projected = settings or Gms(), projected or question
    parameters, unimodal = [*question, *others], [question_loss, image_loss]
    everywhere = settings.others == "all"
    wanted = parameters if everywhere else [*dict.fromkeys([*question, *projected])]
    gradients = separate_gradients(joint_loss, parameters, unimodal, wanted, everywhere)

    gram = _gram(gradients, question)
    losses = torch.stack([joint_loss, *unimodal]).detach()
    alpha = _weights(gram, losses, settings)
    if projected is not question:
        gram = _gram(gradients, projected)
    if settings.order == "shuffled":
        mix = without_conflicts_shuffled(gram, alpha, random_orders()).float()
    else:
        mix = without_conflicts(gram, alpha).float()

    share, in_question, in_projected = alpha[0].float(), set(question), set(projected)
    for parameter in parameters:
        joint = gradients[0][parameter]
        if parameter in in_projected:
            factors = mix / 3 if settings.total == "mean" and parameter in in_question else mix
            mixed = (joint * factors[0]).addcmul_(gradients[1][parameter], factors[1])
            parameter.grad = mixed.addcmul_(gradients[2][parameter], factors[2])
        elif everywhere:
            parameter.grad = joint + gradients[1][parameter] + gradients[2][parameter]
        else:
            parameter.grad = joint * share
    return {
        "gms_loss_question": losses[1],
        "gms_loss_image": losses[2],
        "gms_weight_joint": alpha[0],
        "gms_weight_question": alpha[1],
        "gms_weight_image": alpha[2],
        "gms_conflict_rate": (gram < 0).sum() / 6,
    }


class GmsUpdate(Update):
    def __init__(self, model: "Model", settings: Common, terms: list[Term], bfloat16: bool) -> None:
        super().__init__(model, settings, terms, bfloat16)
        self.gms = GmsSettings.of(settings).gms
        self.capturable = self.gms.solver == "exact" and self.gms.order == "fixed"
        self.question = self.projected = model.network.modalities()["question"]
        question = set(self.question)
        self.others = [parameter for parameter in self.parameters if parameter not in question]
        self.tuned_cells: list[Tensor] = []
        if self.gms.projected == "released":
            named = dict(model.network.named_parameters())
            if not named.keys() >= set(RELEASED_TENSORS):
                raise UserError(
                    "`gms.projected: released` names UpDn's parameters, so it needs UpDn"
                )
            self.projected = [named[name] for name in RELEASED_TENSORS]

    def forward(self, batch: Batch) -> Output:
        """A network without the branches of Eq. 5-7 is run again, with each modality blank."""
        output = super().forward(batch)
        self.tuned_cells = [batch.image] if batch.image.requires_grad else []
        if output.question_logits is None:
            no_image = torch.zeros_like(batch.image)
            output.question_logits = self.model(no_image, batch.questions).logits
        if output.image_logits is None:
            output.image_logits = self.model(batch.image, batch.questions.blank()).logits
        return output

    def differentiate(self, loss: Tensor, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.question_logits is not None and output.image_logits is not None
        labels = targets.answer if targets.soft is None else targets.soft
        question_loss = F.cross_entropy(output.question_logits.float(), labels)
        image_loss = F.cross_entropy(output.image_logits.float(), labels)
        others = [*self.others, *self.tuned_cells]
        return synergy_backward(
            loss, question_loss, image_loss, self.question, others, self.gms, self.projected
        )
