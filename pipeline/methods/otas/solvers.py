"""Transport plans between image cells and words, for a whole batch on its device.

Each function takes `cost`, (batch, cells, length), and `words`, (batch, length), which is false at
padding. Cells share a mass of 1 equally, and so do the words; padding has none. The iterations run
in the log domain, so a small regularisation does not underflow, and for a fixed number of rounds,
so a GPU never waits for the host.
"""

import math

import torch
from torch import Tensor


def _scale(kernel: Tensor, cells: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """Do one Sinkhorn round on logarithms, and return the scalings of the cells and of the words.

    The words' scalings stay finite at padding, which is hidden from the cells instead.
    """
    mask = words[:, None]
    log_word_mass = -mask.sum(2, keepdim=True).to(kernel.dtype).log()
    columns = log_word_mass - (kernel + cells).logsumexp(1, True)
    visible = kernel + columns.masked_fill(~mask, -torch.inf)
    return -math.log(kernel.shape[1]) - visible.logsumexp(2, True), columns


@torch.no_grad()
def sinkhorn(cost: Tensor, words: Tensor, epsilon: float, rounds: int) -> Tensor:
    """Return the plan of entropy-regularised transport (Cuturi 2013)."""
    kernel = -cost / epsilon
    cells, columns = torch.zeros_like(cost[..., :1]), torch.zeros_like(cost[:, :1])
    for _ in range(rounds):
        cells, columns = _scale(kernel, cells, words)
    return (kernel + cells + columns).exp() * words[:, None]


@torch.no_grad()
def ipot(cost: Tensor, words: Tensor, beta: float, rounds: int) -> Tensor:
    """Take proximal steps toward the exact plan, with one Sinkhorn round each (Xie et al. 2020)."""
    step = -cost / beta
    plan, cells = torch.zeros_like(cost), torch.zeros_like(cost[..., :1])
    for _ in range(rounds):
        kernel = plan + step
        cells, columns = _scale(kernel, cells, words)
        plan = kernel + cells + columns
    return plan.exp() * words[:, None]


@torch.no_grad()
def relaxed_plan(cost: Tensor, words: Tensor, direction: str = "both") -> Tensor:
    """Return Eq. 6: each cell's mass goes to its nearest word, each word's to its nearest cell."""
    mask, blank = words[:, None], torch.zeros_like(cost)
    nearest_word = cost.masked_fill(~mask, torch.inf).argmin(2, keepdim=True)
    from_cells = blank.scatter(2, nearest_word, 1 / cost.shape[1])
    from_words = blank.scatter(1, cost.argmin(1, keepdim=True), 1) * mask / mask.sum(2, True)
    if direction == "both":
        return (from_cells + from_words) / 2
    return from_cells if direction == "image_to_question" else from_words
