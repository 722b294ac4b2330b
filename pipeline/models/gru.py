"""A GRU that, on a CPU, computes each distinct prefix of a batch's questions once.

Questions start alike ("what is the ..."), so their prefixes form a tree with far fewer nodes than
the batch has words. The recurrence walks that tree depth by depth.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def prefix_tree(tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, list[int]]:
    """Number the prefixes by depth, from 1; node 0 is the empty prefix.

    A row shares a prefix only with the row above it, so sorted rows share the most.

    Returns:
        The node at each position of `tokens`, each node's token, each node's parent, and the
        offsets at which the depths start and end in those two lists.
    """
    differs = torch.ones_like(mask)
    differs[1:] = ((tokens[1:] != tokens[:-1]) | ~mask[:-1]).cummax(1).values
    new = (differs & mask).T
    nodes = new.flatten().cumsum(0).view(new.shape)
    parents = F.pad(nodes[:-1], (0, 0, 1, 0))
    return nodes.T, tokens.T[new], parents[new], [0, *new.sum(1).cumsum(0).unique().tolist()]


class _TreeRecurrence(torch.autograd.Function):
    """The GRU equations over a tree.

    Autograd would add up one weight-sized gradient for each depth. This backward pass only carries
    the state's gradient up the tree, and gets the weight's from a single matrix product.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, parents: Tensor, offsets: list[int]
    ) -> Tensor:
        width = weight.shape[1]
        states = inputs.new_zeros(len(inputs) + 1, width)
        hidden, gates = torch.empty_like(inputs), torch.empty_like(inputs)
        for start, end in pairwise(offsets):
            x, h, gate = inputs[start:end], hidden[start:end], gates[start:end]
            before = states.index_select(0, parents[start:end])
            if start == 0:
                h.copy_(bias)
            else:  # with few rows, BLAS is up to four times as fast this way round
                torch.add((weight @ before.T).T, bias, out=h)
            reset, update, candidate = gate.chunk(3, 1)
            gate[:, : 2 * width] = (x[:, : 2 * width] + h[:, : 2 * width]).sigmoid_()
            candidate.copy_(torch.addcmul(x[:, 2 * width :], reset, h[:, 2 * width :]).tanh_())
            torch.lerp(candidate, before, update, out=states[start + 1 : end + 1])
        ctx.save_for_backward(states, hidden[:, 2 * width :], gates, weight, parents)
        ctx.offsets = offsets
        return states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        states, hidden_candidate, gates, weight, parents = ctx.saved_tensors
        reset, update, candidate = gates.chunk(3, 1)
        before = states.index_select(0, parents)
        # How each gate's pre-activation moves the new state.
        via_candidate = (1 - update) * (1 - candidate.square())
        via_hidden = via_candidate * reset
        d_hidden = torch.stack(
            [
                via_hidden * hidden_candidate * (1 - reset),
                (before - candidate) * update * (1 - update),
                via_hidden,
            ],
            dim=1,
        )
        d_states = gradient.clone()
        for start, end in reversed(list(pairwise(ctx.offsets))):
            d_state = d_states[start + 1 : end + 1]
            d_gates = d_hidden[start:end].mul_(d_state[:, None]).flatten(1)
            if start > 0:
                d_before = (d_state * update[start:end]).addmm_(d_gates, weight)
                d_states.index_add_(0, parents[start:end], d_before)
        d_weight, d_bias = d_hidden.flatten(1).T @ before, d_hidden.flatten(1).sum(0)
        torch.mul(via_candidate, d_states[1:], out=d_hidden[:, 2])  # the inputs skip the reset gate
        return d_hidden.flatten(1), d_weight, d_bias, None, None


def last_state(gru: nn.GRU, embedding: nn.Embedding, tokens: Tensor, mask: Tensor) -> Tensor:
    """(questions, width): the state after each question's last word. `gru` is batch-first."""
    last = mask.sum(1, keepdim=True) - 1
    if tokens.device.type != "cpu":
        # cuDNN's one fused call beats the tree's many small ones. Autocast would make it float16.
        with torch.autocast("cuda", enabled=False):
            states = gru(embedding(tokens))[0]
        return states.take_along_dim(last[..., None], 1).squeeze(1)
    nodes, node_tokens, parents, offsets = prefix_tree(tokens, mask)
    weight_in, weight, bias_in, bias = gru.parameters()
    distinct, places = node_tokens.unique(return_inverse=True)
    inputs = F.linear(embedding(distinct), weight_in, bias_in).index_select(0, places)
    states = _TreeRecurrence.apply(inputs, weight, bias, parents, offsets)
    return states.index_select(0, nodes.gather(1, last).squeeze(1))
