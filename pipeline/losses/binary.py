"""Binary cross-entropy on every answer, the loss of the bottom-up VQA models."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term


def binary_loss(logits: Tensor, scores: Tensor) -> Tensor:
    """Summed over the answers, and averaged over the batch."""
    return F.binary_cross_entropy_with_logits(logits, scores, reduction="sum") / len(logits)


class BinaryLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits = output.logits.float()
        return {"loss_answer": binary_loss(logits, targets.scores(logits))}
