"""The optimal-transport loss between image cells and words (OTAS section 3.3)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.models.contract import Output
from pipeline.objectives.contract import Targets, Term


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


class TransportLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.aligned is not None
        transport, mask = self.settings.transport, output.aligned.mask
        cells = F.normalize(output.aligned.cells.float(), dim=-1)
        words = F.normalize(output.aligned.words.float(), dim=-1)
        distance = relaxed_transport(1 - cells @ words.mT, mask, transport.direction).mean()
        return {
            "loss_transport": transport.weight * distance,
            # The mean cosine between a sample's cells. At 1 they have collapsed to one direction,
            # which is the cheap way for the distance to reach 0.
            "cell_similarity": cells.detach().mean(1).square().sum(-1).mean(),
        }
