"""The gradients of several losses, with one walk back through the GRU for all of them.

This is the fast path of GMS. It stands in for one call of `torch.autograd.grad` for each loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

Cotangents = tuple[Tensor | None, ...]
Gradients = dict[Tensor, Tensor]
"""One loss's gradient for each parameter."""


@dataclass
class Deferral:
    """The state that several backward passes through one call of the GRU share.

    While `holding` is set, a pass stops at the GRU. The next pass takes the held ones along.

    Attributes:
        to_inputs: Add the held passes' gradients to the one that leaves by the GRU's input.
        held: What each held pass brought to the GRU's outputs, by the key in `holding`.
        gradients: By the same keys, what those passes give the GRU's parameters.
    """

    holding: int | None = None
    to_inputs: bool = False
    held: dict[int, Cotangents] = field(default_factory=dict)
    gradients: dict[int, Gradients] = field(default_factory=dict)


def find_cpu_gru(loss: Tensor) -> Deferral | None:
    """Return the state of the CPU's GRU, if just one in the loss's graph read a blank question."""
    if not loss.is_cpu:
        return None
    visited: set[Any] = set()
    waiting = [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in visited:
            visited.add(node)
            waiting += [child for child, _ in node.next_functions]
    deferrals = [x.deferral for x in visited if getattr(x, "has_blank", False)]
    return deferrals[0] if len(deferrals) == 1 else None


def _total(parameter: Tensor, *pieces: Tensor | None) -> Tensor:
    present = [piece for piece in pieces if piece is not None]
    return sum(present[1:], present[0]) if present else torch.zeros_like(parameter)


def gradients_in_one_walk(
    gru: Deferral,
    losses: Sequence[Tensor],
    parameters: Sequence[Tensor],
    wanted: Sequence[Tensor],
    summed_below: bool,
) -> list[Gradients]:
    """Return the first loss's gradient for `parameters`, then each other loss's for `wanted`.

    Args:
        gru: What `find_cpu_gru` gave for the first loss.
        summed_below: Below the GRU, the first loss's gradient holds the other losses' too.
            Otherwise these do not go below it.
    """
    gru.to_inputs = summed_below
    direct = []
    for key, loss in enumerate(losses[1:]):
        gru.holding = key
        direct.append(torch.autograd.grad(loss, wanted, retain_graph=True, allow_unused=True))
    gru.holding = None
    first = torch.autograd.grad(losses[0], parameters, materialize_grads=True)
    gradients = [dict(zip(parameters, first, strict=True))]
    for key, pieces in enumerate(direct):
        deferred = gru.gradients.pop(key, {})
        pairs = zip(wanted, pieces, strict=True)
        gradients.append({x: _total(x, piece, deferred.get(x)) for x, piece in pairs})
    return gradients
