"""OTAS written line by line from its equations, with no thought for speed.

It shares only its parameters with the tuned code. Every question is padded to the number of cells.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert, generalized_box_iou_loss

from pipeline.config.settings import Settings
from pipeline.contracts.term import Batch
from pipeline.methods.otas.spec import OtasSettings


def _attention(heads: int, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    """Eq. 1-2."""
    q, k, v = (x.view(*x.shape[:2], heads, -1) for x in (q, k, v))
    scores = torch.einsum("bihd,bjhd->bhij", q, k) / math.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores.masked_fill(~mask[:, None, None], -math.inf)
    return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1), v).flatten(2)


def _residual(layer: Any, x: Tensor, inner: Tensor) -> Tensor:
    return layer.norm(x + F.dropout(layer.out(inner), layer.dropout.rate))


def _self(layer: Any, x: Tensor, mask: Tensor | None = None) -> Tensor:
    q, k, v = layer.qkv(x).chunk(3, -1)
    return _residual(layer, x, _attention(layer.heads, q, k, v, mask))


def _cross(layer: Any, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
    k, v = layer.key_value(context).chunk(2, -1)
    return _residual(layer, x, _attention(layer.heads, layer.query(x), k, v, mask))


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    return _residual(layer, x, layer.inner(x).relu())


def _cam(cam: Any, v: Tensor, t: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    for layer in cam.text:
        t = _feed_forward(layer.feed_forward, _self(layer.attention, t, mask))
    for layer in cam.image:
        v = _feed_forward(
            layer.feed_forward, _cross(layer.guide, _self(layer.attention, v), t, mask)
        )
    return v, t


def _transport(v: Tensor, t: Tensor, mask: Tensor, direction: str) -> Tensor:
    """Eq. 5-9, one sample at a time."""
    distances = []
    for cells, words, real in zip(v, t, mask, strict=True):
        cost = 1 - F.normalize(cells) @ F.normalize(words[real]).T
        if direction != "question_to_image":
            distances.append(cost.min(1).values.mean())
        if direction != "image_to_question":
            distances.append(cost.min(0).values.mean())
    return torch.stack(distances).mean()


def _trunk(trunk: Any, x: Tensor) -> Tensor:
    x = F.dropout(trunk.entry[0](x), trunk.entry[1].rate)
    for block in trunk.blocks:
        q, k, v = block.qkv(block.norm1(x)).chunk(3, -1)
        x = x + block.proj(_attention(block.heads, q, k, v))
        x = x + block.fc2(F.gelu(block.fc1(block.norm2(x))))
    return trunk.norm(x)


def _asam(asam: Any, fused: Tensor) -> Tensor:
    """Eq. 12-13."""
    a = asam.answers.repeat(len(fused), 1, 1)
    for layer in asam.layers:
        a = _feed_forward(layer.feed_forward, _cross(layer.read, _self(layer.attention, a), fused))
    weights = asam.logit.weight.expand_as(a[0])  # one for each answer, or one for all
    return torch.einsum("bad,ad->ba", a, weights) + asam.logit.bias


def backward(
    model: Any, settings: Settings, counts: Tensor, batch: Batch, epoch: int = 0
) -> Tensor:
    """Set the gradients, and return the loss of Eq. 15."""
    otas = OtasSettings.of(settings)
    net, embed, transport = model.network, model.network.tokens, otas.transport
    cells = batch.image.shape[1]
    tokens = batch.questions.tokens[batch.questions.rows]
    tokens = F.pad(tokens, (0, cells - tokens.shape[1]))
    mask = tokens > 0
    positions = F.pad(embed.word_position.weight, (0, 0, 0, cells - settings.text.length))
    t = embed.word(tokens) + positions + embed.kind[1]
    v = embed.cell(batch.image) + embed.cell_position + embed.kind[0]

    loss = v.new_zeros(())
    for module in ("cam", "otam") if transport.position == "after" else ("otam", "cam"):
        if module == "cam":
            v, t = _cam(net.cam, v, t, mask)
        elif transport.enabled:
            mapped = v + net.otam.image(v), t + net.otam.text(t)
            loss = transport.weight * _transport(*mapped, mask, transport.direction)
            if not transport.side_branch:
                v, t = mapped
    t = t * mask[..., None]
    fused = _trunk(net.trunk, v + (net.gate.image(v) + net.gate.text(t)).sigmoid() * t)  # Eq. 10-11

    logits = _asam(net.head, fused) if otas.asam.enabled else net.head(fused.mean(1))
    box, true = net.box(fused.mean(1)), batch.targets.box
    loss = loss + F.cross_entropy(logits, batch.targets.answer)
    loss = loss + (box - box_convert(true, "xyxy", "cxcywh")).abs().sum(1).mean()
    loss = loss + generalized_box_iou_loss(box_convert(box, "cxcywh", "xyxy"), true, "mean")
    model.zero_grad()
    loss.backward()
    return loss.detach()
