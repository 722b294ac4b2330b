"""RMLVQA (Basu et al. 2023): a cosine classifier with wider angular margins for rare answers."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term
from pipeline.layers.precision import without_autocast
from pipeline.methods.cedo.spec import MarginSettings


class MarginHead(nn.Module):
    def __init__(self, width: int, answers: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(answers, width)))

    def forward(self, joint: Tensor) -> Tensor:
        """Return (batch, answers) cosines, in float32 since bfloat16 is too coarse for angles."""
        with without_autocast():
            return F.linear(F.normalize(joint.float()), F.normalize(self.weight))

    def probabilities(self, output: Output, temperature: float) -> Tensor:
        """Return the mean of both heads' distributions, each from scores of unit length."""
        assert output.cosine is not None
        plain = F.normalize(output.logits.float()) / temperature
        return (F.normalize(output.cosine).softmax(-1) + plain.softmax(-1)) / 2


def answer_shares(counts: Tensor, entropy_limit: float) -> Tensor:
    """Return each answer's share of its question type, or zeros from `entropy_limit` bits up."""
    shares = counts / counts.sum(1, keepdim=True)
    entropy = torch.special.entr(shares).sum(1, keepdim=True) / math.log(2)
    return shares * (entropy < entropy_limit)


def add_margin(cosine: Tensor, margin: Tensor) -> Tensor:
    """Return cos(θ + m), or cos θ - m sin m once the angle passes π."""
    sine = (1 - cosine.square()).clamp(min=1e-12).sqrt()
    cos_m, sin_m = margin.cos(), margin.sin()
    return torch.where(cosine > -cos_m, cosine * cos_m - sine * sin_m, cosine - margin * sin_m)


class MarginLoss(Term):
    settings: MarginSettings

    shares: Tensor
    learned: Tensor

    def __init__(self, settings: MarginSettings, counts: Tensor) -> None:
        super().__init__(settings, counts)
        self.register_buffer("shares", answer_shares(counts, settings.margin.entropy_limit))
        self.register_buffer("learned", torch.zeros(()))  # 1 - β

    def start_epoch(self, epoch: int) -> None:
        margin = self.settings.margin
        self.learned.fill_(min(1.0, margin.learned_step * (epoch // margin.learned_every)))

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.cosine is not None
        margin, answer = self.settings.margin, targets.answer[:, None]
        shares = self.shares.index_select(0, targets.question_type)
        noisy = shares + margin.noise * torch.randn_like(shares)
        masked = output.logits.float().masked_fill(shares == 0, -1000)
        belief = (masked / margin.temperature).softmax(1)
        mixed = torch.lerp(noisy.gather(1, answer), belief.gather(1, answer), self.learned)
        logits = margin.scale * add_margin(output.cosine, 1 - noisy.scatter(1, answer, mixed))
        return {"loss_margin": F.cross_entropy(logits, self.labels(logits, targets))}

    def labels(self, logits: Tensor, targets: Targets) -> Tensor:
        return targets.answer


class SoftMarginLoss(MarginLoss):
    """Only the consensus answer gets the learned margin, as with hard targets."""

    def labels(self, logits: Tensor, targets: Targets) -> Tensor:
        return targets.scores(logits)
