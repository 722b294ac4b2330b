"""GMS: Pareto weights and conflict removal for three losses (CEDO Eq. 8-13).

Both steps give a linear combination of the three gradients, and need only their inner products. So
they run on the 3 × 3 Gram matrix. The losses are in the order joint, question, image.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.config.settings import Settings
from pipeline.contracts.deferral import Deferral
from pipeline.contracts.network import Output
from pipeline.contracts.term import Batch, Targets, Term
from pipeline.contracts.update import Update
from pipeline.methods.cedo.pareto import TINY, iterated_pareto_weights, pareto_weights
from pipeline.methods.cedo.settings import Gms
from pipeline.user_code import is_code_name

if TYPE_CHECKING:
    from pipeline.training.model import Model

RELEASED_TENSORS = (
    *("gru.weight_hh_l0", "gru.bias_ih_l0", "gru.bias_hh_l0", "question_fc.0.bias"),
    *("score.gain", "score.weight", "image_fc.0.bias"),
)
"""The parameters of UpDn that the CEDO release projects, by a slip in its indexing."""
Gradients = dict[Tensor, Tensor]
"""By parameter."""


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


def _total(parameter: Tensor, *pieces: Tensor | None) -> Tensor:
    present = [piece for piece in pieces if piece is not None]
    return sum(present[1:], present[0]) if present else torch.zeros_like(parameter)


def _differentiate(
    joint_loss: Tensor,
    parameters: Sequence[Tensor],
    unimodal: Sequence[Tensor],
    wanted: Sequence[Tensor],
    deferral: Deferral,
) -> list[Gradients]:
    """The joint loss's gradient for `parameters`, then each unimodal loss's for `wanted`."""
    direct = []
    for key, loss in enumerate(unimodal):
        deferral.holding = key
        direct.append(torch.autograd.grad(loss, wanted, retain_graph=True, allow_unused=True))
    deferral.holding = None
    joint = torch.autograd.grad(joint_loss, parameters, materialize_grads=True)
    assert not deferral.held, "the joint loss must pass through the deferred layer"
    gradients = [dict(zip(parameters, joint, strict=True))]
    for key, pieces in enumerate(direct):
        late = deferral.gradients.pop(key, {})
        pairs = zip(wanted, pieces, strict=True)
        gradients.append({x: _total(x, piece, late.get(x)) for x, piece in pairs})
    return gradients


def _weights(gram: Tensor, losses: Tensor, settings: Gms, skip_vanished: bool) -> Tensor:
    """Eq. 9, on gradients that are each divided by their norm times their loss."""
    scales = (gram.diagonal().sqrt() * losses).clamp(min=1e-12)
    scaled = gram / scales.outer(scales)
    if skip_vanished:
        scaled = scaled + torch.diag((gram.diagonal() == 0) * 1e6 * scaled.trace())
    return (
        iterated_pareto_weights(scaled)
        if settings.solver == "iterative"
        else pareto_weights(scaled)
    )


def synergy_backward(
    joint_loss: Tensor,
    output: Output,
    answer: Tensor,
    question: list[nn.Parameter],
    others: list[nn.Parameter],
    settings: Gms,
    skip_vanished: bool = False,
    projected: list[nn.Parameter] | None = None,
) -> dict[str, Tensor]:
    """Set every parameter's gradient, and return what is worth logging.

    The unimodal losses are differentiated only as far as `settings.others` needs, so by default
    the image side has one backward pass.

    Args:
        skip_vanished: Give no weight to a loss without any gradient on `question`. By Eq. 9 it
            takes all of it, and nothing trains.
        projected: The parameters whose conflicts are removed, if they are not `question`.
    """
    assert output.question_logits is not None and output.image_logits is not None
    unimodal = [
        F.cross_entropy(x.float(), answer) for x in (output.question_logits, output.image_logits)
    ]
    projected = projected or question
    wanted = (
        question + others if settings.others == "all" else [*dict.fromkeys(question + projected)]
    )
    deferral = output.deferral or Deferral()
    deferral.to_inputs = settings.others == "all"  # where only the three losses' sum matters
    gradients = _differentiate(joint_loss, question + others, unimodal, wanted, deferral)

    gram = _gram(gradients, question)
    losses = torch.stack([joint_loss, *unimodal]).detach()
    alpha = _weights(gram, losses, settings, skip_vanished)
    if projected is not question:
        gram = _gram(gradients, projected)
    if settings.order == "shuffled":
        mix = without_conflicts_shuffled(gram, alpha, random_orders()).float()
    else:
        mix = without_conflicts(gram, alpha).float()

    share, in_question, in_projected = alpha[0].float(), set(question), set(projected)
    for parameter in question + others:
        joint = gradients[0][parameter]
        if parameter in in_projected:
            factors = mix / 3 if settings.total == "mean" and parameter in in_question else mix
            mixed = (joint * factors[0]).addcmul_(gradients[1][parameter], factors[1])
            parameter.grad = mixed.addcmul_(gradients[2][parameter], factors[2])
        elif settings.others == "all":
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
    def __init__(
        self, model: "Model", settings: Settings, terms: list[Term], bfloat16: bool
    ) -> None:
        super().__init__(model, settings, terms, bfloat16)
        self.question = model.network.modalities()["question"]
        self.cells: list[Any] = []
        question = set(self.question)
        self.others = [parameter for parameter in self.parameters if parameter not in question]
        self.projected = self.question
        if settings.gms.projected == "released":
            self.projected = [model.network.get_parameter(name) for name in RELEASED_TENSORS]

    def forward(self, batch: Batch) -> Output:
        """A network without the branches of Eq. 5-7 is run again, with each modality blank."""
        output = super().forward(batch)
        self.cells = [batch.image] * batch.image.requires_grad  # for a fine-tuned encoder
        if output.question_logits is None:
            output.question_logits = self.model(
                torch.zeros_like(batch.image), batch.questions
            ).logits
        if output.image_logits is None:
            output.image_logits = self.model(batch.image, batch.questions.blank()).logits
        return output

    def differentiate(self, loss: Tensor, output: Output, targets: Targets) -> dict[str, Tensor]:
        labels = targets.answer if targets.soft is None else targets.soft
        users = is_code_name(self.settings.network)  # its blank question may reach no parameter
        others = self.others + self.cells
        return synergy_backward(
            loss, output, labels, self.question, others, self.settings.gms, users, self.projected
        )
