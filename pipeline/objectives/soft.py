"""The two cross-entropies on soft targets, whose rows need not add up to 1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.models.contract import Output
from pipeline.objectives.contract import Targets, Term
from pipeline.objectives.margins import MarginLoss, add_margin


class SoftAnswerLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits = output.logits.float()
        return {"loss_answer": F.cross_entropy(logits, targets.scores(logits))}


class SoftMarginLoss(MarginLoss):
    """Only the consensus answer gets the learned margin, as with hard targets."""

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.cosine is not None
        margin, shares = self.settings.margin, self.shares[targets.question_type]
        plain = output.logits.float().masked_fill(shares == 0, -1000) / margin.temperature
        learned = torch.zeros_like(shares).scatter(1, targets.answer[:, None], 1.0) * self.learned
        noisy = shares + margin.noise * torch.randn_like(shares)
        logits = margin.scale * add_margin(output.cosine, 1 - noisy.lerp(plain.softmax(1), learned))
        return {"loss_margin": F.cross_entropy(logits, targets.scores(logits))}
