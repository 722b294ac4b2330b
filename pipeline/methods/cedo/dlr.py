"""DLR, and RMLVQA's supervised contrastive loss that it reweights (CEDO Eq. 14-16)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term
from pipeline.methods.cedo.spec import Contrastive, ContrastiveSettings


def dlr_weights(counts: Tensor) -> Tensor:
    """Return Eq. 14-15 for each question type and answer. Pairs absent from training go unused."""
    return F.softplus(1 / (counts.sum(1, keepdim=True) * counts).clamp(min=1))


def contrastive_loss(
    joint: Tensor, answer: Tensor, weights: Tensor, settings: Contrastive
) -> Tensor:
    """Return Eq. 16, or 0 for a batch with one answer.

    Samples with the same answer are positive pairs, and each is paired with itself too.

    The `paper` form normalises by each anchor's negatives and averages over anchors. The `released`
    form normalises by all negative pairs of the batch and averages over positive pairs.
    """
    unit = F.normalize(joint)
    similarity = unit @ unit.T / settings.temperature
    positive = answer[:, None] == answer
    any_negative = ~positive.all()
    negatives = similarity.masked_fill(positive & any_negative, -torch.inf)
    if settings.form == "paper":
        normaliser, pairs = negatives.logsumexp(1, keepdim=True), positive.sum(1) * len(answer)
    else:
        normaliser, pairs = negatives.logsumexp((0, 1)), positive.sum()
    return (((normaliser - similarity) * positive).sum(1) * weights / pairs).sum() * any_negative


class ContrastiveLoss(Term):
    settings: ContrastiveSettings

    weights: Tensor

    def __init__(self, settings: ContrastiveSettings, counts: Tensor) -> None:
        super().__init__(settings, counts)
        self.seen = counts > 0
        weights = dlr_weights(counts) if settings.dlr.enabled else torch.ones_like(counts)
        self.register_buffer("weights", weights)

    def facts(self) -> dict[str, float]:
        if not self.settings.dlr.enabled:
            return {}
        used = self.weights.cpu()[self.seen]
        return {"dlr_weight_min": used.min().item(), "dlr_weight_max": used.max().item()}

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        weights = self.weights[targets.question_type, targets.answer]
        loss = contrastive_loss(
            output.joint.float(), targets.answer, weights, self.settings.contrastive
        )
        one_answer = (targets.answer == targets.answer[0]).all()
        return {"loss_contrastive": loss, "count_one_answer_batches": one_answer}
