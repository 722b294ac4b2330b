"""OTAM: two residual maps, and the transport loss between cells and words (OTAS section 3.3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Aligned, Output
from pipeline.contracts.term import Targets, Term
from pipeline.methods.otas.solvers import ipot, relaxed_plan, sinkhorn
from pipeline.methods.otas.spec import TransportCost, TransportSettings


def relaxed_transport(cost: Tensor, words: Tensor, direction: str = "both") -> Tensor:
    """(batch,) lower bounds on the transport cost: all mass goes to its nearest target (Eq. 7-9).

    Args:
        cost: (batch, cells, length) cosine distances.
        words: (batch, length), false at padding, which carries no mass.
        direction: `image_to_question` is Eq. 7, `question_to_image` Eq. 8, and `both` their mean.
    """
    from_cells = cost.masked_fill(~words[:, None], torch.inf).amin(2).mean(1)
    from_words = (cost.amin(1) * words).sum(1) / words.sum(1)
    if direction == "both":
        return (from_cells + from_words) / 2
    return from_cells if direction == "image_to_question" else from_words


def transport_plan(cost: Tensor, words: Tensor, settings: TransportCost) -> Tensor:
    """(batch, cells, length): the mass that the chosen solver moves between each cell and word."""
    if settings.solver == "sinkhorn":
        return sinkhorn(cost, words, settings.epsilon, settings.rounds)
    if settings.solver == "ipot":
        return ipot(cost, words, settings.beta, settings.rounds)
    return relaxed_plan(cost, words, settings.direction)


def transport_distance(cost: Tensor, words: Tensor, settings: TransportCost) -> Tensor:
    """(batch,) costs. The plan is a constant, so the gradient flows through `cost` alone."""
    if settings.solver == "relaxed":
        return relaxed_transport(cost, words, settings.direction)
    return (cost * transport_plan(cost, words, settings)).sum((1, 2))


def cosine_cost(aligned: Aligned) -> Tensor:
    """(batch, cells, length), by Eq. 5."""
    cells, words = (F.normalize(x.float(), dim=-1) for x in (aligned.cells, aligned.words))
    return 1 - cells @ words.mT


@torch.no_grad()
def similarity(tokens: Tensor, mask: Tensor) -> Tensor:
    """The mean cosine between two different tokens of a sample: 1 once they have collapsed."""
    total, count = (F.normalize(tokens.float(), dim=-1) * mask[..., None]).sum(1), mask.sum(1)
    return (total.square().sum(-1) - count).sum() / (count * (count - 1)).sum().clamp(min=1)


def transport_loss(
    cells: Tensor, words: Tensor, mask: Tensor, settings: TransportCost | None = None
) -> Tensor:
    """Eq. 9 as a mean over the batch, before λ. `mask` is (batch, length), false at padding."""
    cost = cosine_cost(Aligned(cells, words, mask))
    return transport_distance(cost, mask, settings or TransportCost()).mean()


class TransportLoss(Term):
    settings: TransportSettings

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        aligned, transport = output.aligned, self.settings.transport
        assert aligned is not None
        distance = transport_loss(aligned.cells, aligned.words, aligned.mask, transport)
        return {
            "loss_transport": transport.weight * distance,
            "transport_cost": distance,
            # Making all embeddings alike is the cheap way for the cost to reach 0.
            "cell_similarity": similarity(aligned.cells, torch.ones_like(aligned.cells[..., 0])),
            "word_similarity": similarity(aligned.words, aligned.mask),
        }


class Otam(nn.Module):
    """One residual linear map for each modality. The transport loss is taken on their outputs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.image = nn.Linear(width, width)
        self.text = nn.Linear(width, width)

    def forward(self, cells: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        return cells + self.image(cells), words + self.text(words)
