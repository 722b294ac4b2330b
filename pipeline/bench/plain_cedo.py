"""UpDn, RMLVQA and CEDO written line by line from their definitions, with no thought for speed.

It shares only its parameters with the tuned code, and has none of the released variants.
"""

import math
from itertools import combinations
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.config.settings import Settings
from pipeline.contracts.term import Batch
from pipeline.methods.cedo.spec import (
    ContrastiveSettings,
    Gms,
    GmsSettings,
    Margin,
    MarginSettings,
)


def _linear(layer: Any, x: Tensor) -> Tensor:
    return F.linear(x, layer.gain * layer.weight / layer.weight.norm(), layer.bias)


def _fc(layer: Any, x: Tensor) -> Tensor:
    return _linear(layer[0], x).relu()


def _forward(
    net: Any, image: Tensor | None, tokens: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    h = net.gru(net.embedding(tokens))[0][torch.arange(len(tokens)), lengths - 1]
    x = _fc(net.question_fc, h)
    if image is not None:
        product = _fc(net.key_fc, image) * _fc(net.query_fc, h)[:, None]
        attention = _linear(net.score, F.dropout(product, net.attention_dropout.rate)).softmax(1)
        x = x * _fc(net.image_fc, (attention * image).sum(1))
    return x, _linear(net.head[2], F.dropout(_fc(net.head[0], x), net.head[1].rate))


def _margin_loss(
    margin: Margin, cosine: Tensor, logits: Tensor, counts: Tensor, answer: Tensor, epoch: int
) -> Tensor:
    p = counts / counts.sum(1, keepdim=True)
    entropy = -(p * p.clamp(min=1e-30).log2()).sum(1)
    p[entropy >= margin.entropy_limit] = 0
    r = p + margin.noise * torch.randn_like(p)
    s = (torch.where(p > 0, logits, -1000) / margin.temperature).softmax(1)
    beta = 1 - margin.learned_step * (epoch // margin.learned_every)
    m = 1 - torch.where(F.one_hot(answer, p.shape[1]).bool(), beta * r + (1 - beta) * s, r)
    theta = cosine.acos()
    shifted = torch.where(theta + m.abs() < math.pi, (theta + m).cos(), cosine - m * m.sin())
    return F.cross_entropy(margin.scale * shifted, answer)


def _contrastive_loss(
    settings: ContrastiveSettings, x: Tensor, counts: Tensor, answer: Tensor
) -> Tensor:
    weight = torch.ones_like(x[:, :1])
    if settings.dlr.enabled:
        of_type, of_answer = counts.sum(1, keepdim=True), counts.gather(1, answer[:, None])
        weight = (1 + (1 / (of_type * of_answer)).exp()).log()
    similarity = (F.normalize(x) @ F.normalize(x).T / settings.contrastive.temperature).exp()
    same = answer[:, None] == answer[None]
    if settings.contrastive.form == "released":
        return -(weight * (similarity / similarity[~same].sum()).log())[same].mean()
    terms = -weight * (similarity / (similarity * ~same).sum(1, keepdim=True)).log()
    return torch.stack([row[chosen].mean() for row, chosen in zip(terms, same, strict=True)]).mean()


def _min_norm(vectors: Tensor) -> Tensor:
    """Solve Eq. 9 through the stationary point of every face of the simplex."""
    gram = (vectors @ vectors.T).double().cpu()
    candidates = []
    for face in (list(face) for size in (1, 2, 3) for face in combinations(range(3), size)):
        alpha = torch.zeros(3, dtype=torch.float64)
        alpha[face] = torch.linalg.pinv(gram[face][:, face]).sum(1)
        if (alpha >= 0).all() and alpha.sum() > 0:
            candidates.append(alpha / alpha.sum())
    return min(candidates, key=lambda alpha: float(alpha @ gram @ alpha)).to(vectors)


def _synergy(model: Any, gms: Gms, losses: list[Tensor]) -> None:
    question = [*model.network.gru.parameters(), *model.network.question_fc.parameters()]
    flat = []
    for loss in losses:
        model.zero_grad()
        loss.backward(retain_graph=True)
        flat.append(torch.cat([parameter.grad.flatten() for parameter in question]))
    scaled = [g / (g.norm() * loss.item()) for g, loss in zip(flat, losses, strict=True)]
    alpha = _min_norm(torch.stack(scaled))
    weighted = [a * g for a, g in zip(alpha, flat, strict=True)]
    total = torch.zeros_like(flat[0])
    for current, gradient in enumerate(weighted):
        for index, other in enumerate(weighted):
            if index != current and gradient @ other < 0:
                gradient = gradient - (gradient @ other) / (other @ other) * other
        total += gradient
    model.zero_grad()
    (torch.stack(losses).sum() if gms.others == "all" else alpha[0] * losses[0]).backward()
    for parameter, piece in zip(question, total.split([p.numel() for p in question]), strict=True):
        parameter.grad = piece.view_as(parameter).clone()


def backward(
    model: Any, settings: Settings, counts: Tensor, batch: Batch, epoch: int = 0
) -> Tensor:
    """Set the gradients, and return the joint loss."""
    net, answer = model.network, batch.targets.answer
    tokens = batch.questions.tokens[batch.questions.rows]
    tokens = F.pad(tokens, (0, settings.text.length - tokens.shape[1]))
    lengths = (tokens > 0).sum(1)
    counts = counts.to(answer.device)[batch.targets.question_type]

    margin, gms = MarginSettings.of(settings).margin, GmsSettings.of(settings).gms
    contrast = ContrastiveSettings.of(settings)

    x, logits = _forward(net, batch.image, tokens, lengths)
    loss = F.cross_entropy(logits, answer)
    if margin.enabled:
        cosine = F.normalize(x) @ F.normalize(model.margin_head.weight).T
        loss = loss + _margin_loss(margin, cosine, logits, counts, answer, epoch)
    if contrast.contrastive.enabled:
        loss = loss + _contrastive_loss(contrast, x, counts, answer)

    if gms.enabled:
        whole = torch.full_like(lengths, settings.text.length)
        question_loss = F.cross_entropy(_forward(net, None, tokens, lengths)[1], answer)
        image_loss = F.cross_entropy(_forward(net, batch.image, tokens * 0, whole)[1], answer)
        _synergy(model, gms, [loss, question_loss, image_loss])
    else:
        model.zero_grad()
        loss.backward()
    if settings.train.clip is not None:
        torch.nn.utils.clip_grad_norm_(net.parameters(), settings.train.clip)
    return loss.detach()
