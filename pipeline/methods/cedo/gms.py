"""GMS: Pareto weights and conflict removal for three losses (CEDO Eq. 8-13).

Both steps give a linear combination of the three gradients, and need only their inner products. So
they run on the 3 × 3 Gram matrix G. The losses are in the order joint, question, image.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.config.common import Common
from pipeline.contracts.network import Output
from pipeline.contracts.term import Batch, Targets, Term
from pipeline.contracts.update import Update
from pipeline.errors import UserError
from pipeline.layers.cpu.shared_backward import Gradients, find_cpu_gru, gradients_in_one_walk
from pipeline.methods.cedo.spec import Gms, GmsSettings

if TYPE_CHECKING:
    from pipeline.training.model import Model


TINY = 1e-30
MAX_ROUNDS, TOLERANCE, END_SHARE = 250, 1e-5, 0.001
RELEASED_TENSORS = (
    *("gru.weight_hh_l0", "gru.bias_ih_l0", "gru.bias_hh_l0", "question_fc.0.bias"),
    *("score.gain", "score.weight", "image_fc.0.bias"),
)
"""The parameters of UpDn that the CEDO release projects, by a slip in its indexing."""


def synergy_backward(
    joint_loss: Tensor,
    question_loss: Tensor,
    image_loss: Tensor,
    question: Sequence[Tensor],
    others: Sequence[Tensor],
    settings: Gms | None = None,
    projected: Sequence[Tensor] | None = None,
) -> dict[str, Tensor]:
    """Set every parameter's gradient, and return the scalars to log.

    Args:
        question: The parameters that read the question, θ_q in the paper.
        others: All the rest. They get α_t ∇L_t or, with `others: all`, the gradient of Eq. 7.
        projected: The parameters whose conflicts are removed, if they are not `question`.
    """
    settings = settings or Gms()
    projected = projected or question
    parameters = [*question, *others]
    losses = [joint_loss, question_loss, image_loss]
    sum_all = settings.others == "all"

    # Eq. 8. The unimodal losses are differentiated only where their gradients are used.
    unimodal_parameters = parameters if sum_all else [*dict.fromkeys([*question, *projected])]
    if gru := find_cpu_gru(joint_loss):  # the fast path, with one pass back through the GRU
        gradients = gradients_in_one_walk(gru, losses, parameters, unimodal_parameters, sum_all)
    else:
        unimodal = [_gradients(x, unimodal_parameters, retain_graph=True) for x in losses[1:]]
        gradients = [_gradients(joint_loss, parameters, retain_graph=False), *unimodal]

    # Eq. 9
    gram = _gram(gradients, question)
    solve = iterated_pareto_weights if settings.solver == "iterative" else pareto_weights
    alpha = solve(_normalised(gram, torch.stack(losses).detach()))

    # Eq. 10-12
    if projected is not question:
        gram = _gram(gradients, projected)
    if settings.order == "shuffled":
        mix = without_conflicts_shuffled(gram, alpha, random_orders()).float()
    else:
        mix = without_conflicts(gram, alpha).float()

    # Eq. 13
    g_joint, g_question, g_image = gradients
    alpha_joint = alpha[0].float()
    in_question, in_projected = set(question), set(projected)
    for parameter in parameters:
        if parameter in in_projected:
            factors = mix / 3 if settings.total == "mean" and parameter in in_question else mix
            parameter.grad = g_joint[parameter] * factors[0]
            parameter.grad.addcmul_(g_question[parameter], factors[1])
            parameter.grad.addcmul_(g_image[parameter], factors[2])
        elif sum_all:
            parameter.grad = g_joint[parameter] + g_question[parameter] + g_image[parameter]
        else:
            parameter.grad = g_joint[parameter] * alpha_joint
    return {
        "gms_loss_question": question_loss.detach(),
        "gms_loss_image": image_loss.detach(),
        "gms_weight_joint": alpha[0],
        "gms_weight_question": alpha[1],
        "gms_weight_image": alpha[2],
        "gms_conflict_rate": (gram < 0).sum() / 6,
    }


def _gradients(loss: Tensor, parameters: Sequence[Tensor], retain_graph: bool) -> Gradients:
    """Return the loss's gradient for each parameter, which is zero where it has no effect."""
    grads = torch.autograd.grad(loss, parameters, retain_graph=retain_graph, materialize_grads=True)
    return dict(zip(parameters, grads, strict=True))


def _gram(gradients: list[Gradients], parameters: Sequence[Tensor]) -> Tensor:
    """Return the inner products of the three gradients, taken over `parameters`."""

    def inner(first: Gradients, second: Gradients) -> Tensor:
        products = [first[x].flatten().dot(second[x].flatten()) for x in parameters]
        return torch.stack(products).sum()

    upper = {(i, j): inner(gradients[i], gradients[j]) for i in range(3) for j in range(i, 3)}
    entries = [upper[min(i, j), max(i, j)] for i in range(3) for j in range(3)]
    return torch.stack(entries).view(3, 3).double()


def _normalised(gram: Tensor, losses: Tensor) -> Tensor:
    """Return the Gram matrix of the gradients, each divided by its norm times its loss.

    A zero gradient is made long instead, or Eq. 9 would give it all the weight and stop training.
    """
    scales = (gram.diagonal().sqrt() * losses).clamp(min=1e-12)
    scaled = gram / scales.outer(scales)
    return scaled + torch.diag((gram.diagonal() == 0) * 1e6 * scaled.trace())


def pareto_weights(gram: Tensor) -> Tensor:
    """Solve Eq. 9 exactly: return the point α of the simplex that minimises αᵀ G α.

    It lies on one of the three edges, or is the stationary point of the plane, α ∝ adj(G) 1.
    Nothing branches on the matrix's values, so a CUDA graph can replay this.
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
    """Return the coefficients of the raw gradients in Eq. 13.

    Each weighted gradient loses, in turn, its projection on each other one that it points against.
    """
    rows = torch.diag(weights)
    corners = torch.eye(3, dtype=gram.dtype, device=gram.device)
    for other in range(3):
        overlap = (rows @ gram[other]).clamp(max=0) / gram[other, other].clamp(min=TINY)
        overlap = overlap * (1 - corners[other]) * (weights[other] > 0)
        rows = rows - overlap[:, None] * corners[other]
    return rows.sum(0)


class GmsUpdate(Update):
    """The update rule that adds the unimodal losses of Eq. 5-6 and calls `synergy_backward`."""

    def __init__(self, model: "Model", settings: Common, terms: list[Term], bfloat16: bool) -> None:
        super().__init__(model, settings, terms, bfloat16)
        self.gms = GmsSettings.of(settings).gms
        self.capturable = self.gms.solver == "exact" and self.gms.order == "fixed"
        self.question = model.network.modalities()["question"]
        self.projected = self.question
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
        """Run the network, and again with each modality blank if it has no unimodal branches."""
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


# The released code's variants: `solver: iterative` and `order: shuffled`.


def iterated_pareto_weights(gram: Tensor) -> Tensor:
    """Approximate Eq. 9 by the method of Sener and Koltun (2018).

    It starts on the best edge, and takes projected gradient steps until they are small.
    """
    matrix = gram.cpu().numpy()
    edges = [_best_between(matrix, *corners) for corners in combinations(np.eye(3), 2)]
    weights = min(edges, key=lambda point: point @ matrix @ point)
    for _ in range(MAX_ROUNDS):
        moved = _best_between(matrix, weights, _downhill(matrix, weights))
        if not np.abs(moved - weights).sum() >= TOLERANCE:  # a NaN also ends it
            break
        weights = moved
    return torch.from_numpy(weights).to(gram)


def _best_between(gram: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the lowest point of a segment, or stop just short if that is one of its ends."""
    step = end - start
    slope, curvature = start @ gram @ step, step @ gram @ step
    if slope >= 0:
        return start + END_SHARE * step
    if slope + curvature <= 0:
        return end - END_SHARE * step
    return start - slope / curvature * step


def _downhill(gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Follow the gradient within the plane until a weight reaches 0 or 1."""
    direction = -gram @ weights
    direction -= direction.mean()
    moving = direction != 0
    lengths = ((direction > 0) - weights)[moving] / direction[moving]
    lengths = lengths[lengths > 1e-7]
    return _onto_simplex(weights + direction * (lengths.min() if len(lengths) else 1))


def _onto_simplex(point: np.ndarray) -> np.ndarray:
    shifts = (np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)
    return (point - shifts.max()).clip(min=0)


def without_conflicts_shuffled(gram: Tensor, weights: Tensor, orders: list[list[int]]) -> Tensor:
    """Project as `without_conflicts` does, but on all three gradients, in each row's `orders`."""
    rows = torch.diag(weights)
    for row, order in zip(rows, orders, strict=True):
        for other in order:
            overlap = (row @ gram[other]).clamp(max=0) / gram[other, other].clamp(min=TINY)
            row[other] -= overlap * (weights[other] > 0)
    return rows.sum(0)


def random_orders() -> list[list[int]]:
    return [torch.randperm(3).tolist() for _ in range(3)]
