"""The gradients of several losses, with one walk back through the GRU for all of them.

`separate_gradients` is the boundary: it gives what one `torch.autograd.grad` a loss would give.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

import torch
from torch import Tensor

Cotangents = tuple[Tensor | None, ...]
Gradients = dict[Tensor, Tensor]
"""By parameter."""


@dataclass
class Deferral:
    """While `holding`, a pass stops at the GRU. The next pass takes the held ones along.

    Attributes:
        to_inputs: Add the held passes' gradients to the one that leaves by the GRU's input.
        held: What each held pass brought to the GRU's outputs, by the key in `holding`.
        gradients: By the same keys, what those passes give the GRU's parameters.
    """

    holding: int | None = None
    to_inputs: bool = False
    held: dict[int, Cotangents] = field(default_factory=dict)
    gradients: dict[int, Gradients] = field(default_factory=dict)


_current: ContextVar[Deferral | None] = ContextVar("deferral", default=None)


def current_deferral() -> Deferral:
    return _current.get() or Deferral()


def _total(parameter: Tensor, *pieces: Tensor | None) -> Tensor:
    present = [piece for piece in pieces if piece is not None]
    return sum(present[1:], present[0]) if present else torch.zeros_like(parameter)


def separate_gradients(
    main_loss: Tensor,
    parameters: Sequence[Tensor],
    side_losses: Sequence[Tensor],
    wanted: Sequence[Tensor],
    summed_below: bool,
) -> list[Gradients]:
    """The main loss's gradient for `parameters`, then each side loss's for `wanted`.

    Args:
        summed_below: Below the GRU, the main loss's gradient holds the side losses' too. Otherwise
            these do not go below it.
    """
    deferral = Deferral(to_inputs=summed_below)
    token = _current.set(deferral)
    try:
        direct = []
        for key, loss in enumerate(side_losses):
            deferral.holding = key
            direct.append(torch.autograd.grad(loss, wanted, retain_graph=True, allow_unused=True))
        deferral.holding = None
        main = torch.autograd.grad(main_loss, parameters, materialize_grads=True)
    finally:
        _current.reset(token)
    assert not deferral.held, "the main loss must pass through the GRU"
    gradients = [dict(zip(parameters, main, strict=True))]
    for key, pieces in enumerate(direct):
        late = deferral.gradients.get(key, {})
        pairs = zip(wanted, pieces, strict=True)
        gradients.append({x: _total(x, piece, late.get(x)) for x, piece in pairs})
    return gradients
