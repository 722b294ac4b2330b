"""Losses on the answer: cross-entropy with plain, smoothed or soft targets, and the binary one."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term
from pipeline.losses.spec import AnswerSettings


class AnswerLoss(Term):
    """Cross-entropy, with label smoothing (Szegedy et al. 2016) if `answers.smoothing` is set."""

    settings: AnswerSettings

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        share = self.settings.answers.smoothing
        loss = F.cross_entropy(output.logits.float(), targets.answer, label_smoothing=share)
        return {"loss_answer": loss}


class SoftAnswerLoss(Term):
    """Cross-entropy with soft targets, whose rows need not add up to 1."""

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits = output.logits.float()
        return {"loss_answer": F.cross_entropy(logits, targets.scores(logits))}


def binary_loss(logits: Tensor, scores: Tensor) -> Tensor:
    """Return the binary cross-entropy, summed over the answers and averaged over the batch."""
    return F.binary_cross_entropy_with_logits(logits, scores, reduction="sum") / len(logits)


class BinaryLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits = output.logits.float()
        return {"loss_answer": binary_loss(logits, targets.scores(logits))}
