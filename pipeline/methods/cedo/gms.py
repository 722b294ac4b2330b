"""GMS: Pareto weights and conflict removal for three losses (CEDO Eq. 8-13).

Both steps give a linear combination of the three gradients, and need only their inner products. So
they run on the 3 × 3 Gram matrix, on its device, with no branch on its values.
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
from pipeline.methods.cedo.settings import Gms
from pipeline.user_code import is_code_name

if TYPE_CHECKING:
    from pipeline.training.model import Model

TINY = 1e-30


def pareto_weights(gram: Tensor) -> Tensor:
    """The exact solution of Eq. 9: the point of the simplex that minimises αᵀ G α.

    It lies on one of the three edges, or is the stationary point of the plane, α ∝ adj(G) 1.
    """
    gram = gram / gram.trace().clamp(min=TINY)
    corners = torch.eye(3, dtype=gram.dtype, device=gram.device)
    steps = corners.roll(1, 0) - corners
    along = -((corners @ gram) * steps).sum(1) / ((steps @ gram) * steps).sum(1).clamp(min=TINY)
    edges = corners + along.clamp(0, 1)[:, None] * steps
    inner = torch.linalg.cross(gram.roll(2, 0), gram.roll(1, 0)).sum(1).clamp(min=TINY)
    candidates = torch.cat([edges, (inner / inner.sum())[None]])
    best = ((candidates @ gram) * candidates).sum(1).argmin(0, keepdim=True)
    return candidates.index_select(0, best)[0]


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


def _gram(gradients: Sequence[Sequence[Tensor]]) -> Tensor:
    def inner(first: int, second: int) -> Tensor:
        pairs = zip(gradients[first], gradients[second], strict=True)
        return torch.stack([a.flatten().dot(b.flatten()) for a, b in pairs]).sum()

    upper = {(i, j): inner(i, j) for i in range(3) for j in range(i, 3)}
    return torch.stack([upper[min(i, j), max(i, j)] for i in range(3) for j in range(3)]).view(3, 3)


def _total(parameter: Tensor, *pieces: Tensor | None) -> Tensor:
    present = [piece for piece in pieces if piece is not None]
    return sum(present[1:], present[0]) if present else torch.zeros_like(parameter)


def _differentiate(
    joint_loss: Tensor,
    parameters: Sequence[Tensor],
    unimodal: Sequence[Tensor],
    wanted: Sequence[Tensor],
    deferral: Deferral,
) -> list[Sequence[Tensor]]:
    """The joint loss's gradient for `parameters`, then each unimodal loss's for `wanted`."""
    direct = []
    for key, loss in enumerate(unimodal):
        deferral.holding = key
        direct.append(torch.autograd.grad(loss, wanted, retain_graph=True, allow_unused=True))
    deferral.holding = None
    gradients: list[Sequence[Tensor]] = [
        torch.autograd.grad(joint_loss, parameters, materialize_grads=True)
    ]
    assert not deferral.held, "the joint loss must pass through the deferred layer"
    for key, pieces in enumerate(direct):
        late = deferral.gradients.pop(key, {})
        gradients.append([_total(p, x, late.get(p)) for p, x in zip(wanted, pieces, strict=True)])
    return gradients


def synergy_backward(
    joint_loss: Tensor,
    output: Output,
    answer: Tensor,
    question: list[nn.Parameter],
    others: list[nn.Parameter],
    settings: Gms,
    skip_vanished: bool = False,
) -> dict[str, Tensor]:
    """Set every parameter's gradient, and return what is worth logging.

    The unimodal losses are differentiated only as far as `settings.others` needs, so by default
    the image side has one backward pass.

    Args:
        skip_vanished: Give no weight to a loss without any gradient on `question`. By Eq. 9 it
            takes all of it, and nothing trains.
    """
    assert output.question_logits is not None and output.image_logits is not None
    unimodal = [
        F.cross_entropy(x.float(), answer) for x in (output.question_logits, output.image_logits)
    ]
    wanted = question + others if settings.others == "all" else question
    deferral = output.deferral or Deferral()
    deferral.to_inputs = settings.others == "all"  # where only the three losses' sum matters
    gradients = _differentiate(joint_loss, question + others, unimodal, wanted, deferral)

    count = len(question)
    gram = _gram([gradient[:count] for gradient in gradients]).double()
    losses = torch.stack([joint_loss, *unimodal]).detach()
    scales = (gram.diagonal().sqrt() * losses).clamp(min=1e-12)
    scaled = gram / scales.outer(scales)
    if skip_vanished:
        scaled = scaled + torch.diag((gram.diagonal() == 0) * 1e6 * scaled.trace())
    alpha = pareto_weights(scaled)
    mix, share = without_conflicts(gram, alpha).float(), alpha[0].float()

    for index, parameter in enumerate(question + others):
        joint = gradients[0][index]
        if index < count:
            mixed = (joint * mix[0]).addcmul_(gradients[1][index], mix[1])
            parameter.grad = mixed.addcmul_(gradients[2][index], mix[2])
        elif settings.others == "all":
            parameter.grad = joint + gradients[1][index] + gradients[2][index]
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
            loss, output, labels, self.question, others, self.settings.gms, users
        )
