"""A GRU that, on a CPU, computes each distinct prefix of a batch's questions once.

Questions start alike ("what is the ..."), so their prefixes form a tree with far fewer nodes than
the batch has words. The recurrence walks that tree depth by depth.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.layers.cpu.shared_backward import Cotangents, Deferral
from pipeline.layers.precision import without_autocast

BLANK = -1  # padding under a name that no question shares a prefix with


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


class _Subtree(NamedTuple):
    """The questions' or the blank's share of a tree. They have only the root in common."""

    ends: Tensor
    nodes: Tensor
    stems: Tensor
    words: slice


class _Tree:
    """A prefix tree and its stems: the nodes with children, whose states alone meet the weight."""

    def __init__(self, tokens: Tensor, mask: Tensor, blank_length: int) -> None:
        count, blanks = len(tokens), int(blank_length > 0)
        if blanks:
            margins = (0, max(0, blank_length - tokens.shape[1]), 0, 1)
            tokens, mask = F.pad(tokens, margins, value=BLANK), F.pad(mask, margins)
            tokens[-1], mask[-1, :blank_length] = BLANK, True
        nodes, node_tokens, self.parents, offsets = prefix_tree(tokens, mask)
        self.tokens, self.word_of = node_tokens.unique(return_inverse=True)
        self.stems, self.stem_of = self.parents.unique_consecutive(return_inverse=True)
        stem_offsets = [*self.stem_of[offsets[:-1]].tolist(), len(self.stems)]
        self.depths = list(zip(pairwise(offsets), pairwise(stem_offsets), strict=True))

        ends = nodes.gather(1, mask.sum(1, keepdim=True) - 1).squeeze(1)
        blank = node_tokens == BLANK
        self.parts = [
            _Subtree(last, members, members[self.stems[1:] - 1].nonzero().squeeze(1) + 1, words)
            for last, members, words in (
                (ends[:count], ~blank, slice(blanks, None)),
                (ends[count:], blank, slice(blanks)),
            )
        ]


def _short_product(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix`, with a block of columns for each thread: BLAS shares out few rows badly."""
    threads = torch.get_num_threads()
    if threads == 1 or matrix.shape[1] % threads:
        return rows @ matrix
    blocks = matrix.unflatten(1, (threads, -1)).transpose(0, 1)
    return torch.bmm(rows.expand(threads, -1, -1), blocks).transpose(0, 1).flatten(1)


def _walk_back(
    tree: _Tree, d_states: Tensor, weight: Tensor, states: Tensor, gates: Tensor, candidate: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Carry `d_states`, (nodes + 1, lanes, width), up the tree in place.

    Returns:
        The gradients, each (rows, lanes, 3 × width), of the stems' products with the weight, of the
        words' products with theirs, and of each part's recurrent bias.
    """
    reset, update, hidden_candidate = gates.chunk(3, 1)
    lanes, width = d_states.shape[1:]
    # How each gate's pre-activation moves the new state.
    renewed = 1 - update
    via_candidate = torch.addcmul(renewed, renewed, candidate.square(), value=-1)
    via = gates.new_empty(len(gates), 1, 3, width)
    via_reset, via_update, via_hidden = via[:, 0].unbind(1)
    torch.mul(via_candidate, reset, out=via_hidden)
    torch.mul(via_hidden, (1 - reset).mul_(hidden_candidate), out=via_reset)
    change = states.index_select(0, tree.parents).sub_(candidate)
    torch.mul(change.mul_(update), renewed, out=via_update)

    d_gates = gates.new_empty(len(gates), lanes, 3, width)
    d_stems = gates.new_zeros(len(tree.stems), lanes, 3, width)
    for (start, end), (first, last) in reversed(tree.depths):
        d_state = d_states[start + 1 : end + 1]
        d_gate = torch.mul(via[start:end], d_state[:, :, None], out=d_gates[start:end])
        if start > 0:
            d_stems.index_add_(0, tree.stem_of[start:end], d_gate)
            d_before = _short_product(d_stems[first:last].view(-1, 3 * width), weight)
            d_states.index_add_(0, tree.stems[first:last], d_before.view(-1, lanes, width))
            d_states.index_add_(0, tree.parents[start:end], d_state * update[start:end, None])
    members = torch.stack([part.nodes for part in tree.parts]).to(gates.dtype)
    d_biases = (members @ d_gates.flatten(1)).unflatten(1, (lanes, -1))
    # The words skip the reset gate.
    torch.mul(via_candidate[:, None], d_states[1:], out=d_gates[:, :, 2])
    d_words = gates.new_zeros(len(tree.tokens), lanes, 3, width)
    return d_stems.flatten(2), d_words.index_add_(0, tree.word_of, d_gates).flatten(2), d_biases


class _TreeRecurrence(torch.autograd.Function):
    """The GRU equations over a tree, giving the last states of each of its parts.

    Autograd would add up one weight-sized gradient for each depth. This backward pass only carries
    the state's gradient up the tree, and gets the weight's from a single matrix product. Deferred
    passes go up side by side, in lanes; two that start from different parts share a lane.
    """

    @staticmethod
    def forward(
        ctx: Any, tree: _Tree, has_blank: bool, words: Tensor, *parameters: Tensor
    ) -> tuple[Tensor, ...]:
        weight_in, weight, bias_in, bias = parameters
        count, width = len(tree.parents), weight.shape[1]
        inputs = F.linear(words, weight_in, bias_in).index_select(0, tree.word_of)
        states = inputs.new_zeros(count + 1, width)
        hidden = inputs.new_empty(len(tree.stems), 3 * width)
        gates, candidates = torch.empty_like(inputs), inputs.new_empty(count, width)
        for (start, end), (first, last) in tree.depths:
            if start == 0:
                hidden[first:last] = bias
            else:
                stems = states.index_select(0, tree.stems[first:last])
                torch.add(_short_product(stems, weight.T), bias, out=hidden[first:last])
            x = inputs[start:end]
            gate = torch.index_select(hidden, 0, tree.stem_of[start:end], out=gates[start:end])
            gate[:, : 2 * width].add_(x[:, : 2 * width]).sigmoid_()
            reset, update, hidden_candidate = gate.chunk(3, 1)
            candidate = candidates[start:end]
            torch.addcmul(x[:, 2 * width :], reset, hidden_candidate, out=candidate).tanh_()
            before = states.index_select(0, tree.parents[start:end])
            torch.lerp(candidate, before, update, out=states[start + 1 : end + 1])
        ctx.save_for_backward(words, states, gates, candidates, *parameters)
        ctx.set_materialize_grads(False)
        ctx.tree, ctx.has_blank, ctx.parameters = tree, has_blank, parameters
        ctx.deferral = Deferral()  # `find_cpu_gru` reads it from the graph
        return tuple(states.index_select(0, part.ends) for part in tree.parts)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        tree, deferral = ctx.tree, ctx.deferral
        if deferral.holding is not None:
            deferral.held[deferral.holding] = cotangents
            return (None,) * 7
        words, states, gates, candidates, weight_in, weight, _, _ = ctx.saved_tensors
        passes: list[Cotangents] = [cotangents, *deferral.held.values()]
        trips = []
        for subtree in range(len(tree.parts)):
            arrivals = [
                (at, d) for at, brought in enumerate(passes) if (d := brought[subtree]) is not None
            ]
            trips += [(at, subtree, lane, d) for lane, (at, d) in enumerate(arrivals)]
        if not trips:
            return (None,) * 7
        lanes = 1 + max(lane for _, _, lane, _ in trips)
        d_states = states.new_zeros(len(states), lanes, states.shape[1])
        for _, subtree, lane, cotangent in trips:
            d_states[:, lane].index_add_(0, tree.parts[subtree].ends, cotangent)
        d_stems, d_words, d_biases = _walk_back(tree, d_states, weight, states, gates, candidates)

        totals: list[dict[Tensor, Tensor]] = [{} for _ in passes]
        d_leaving = torch.zeros_like(d_words[:, 0])
        for at, subtree, lane, _ in trips:
            part = tree.parts[subtree]
            d_input, d_stem = (
                d_words[part.words, lane],
                d_stems[:, lane].index_select(0, part.stems),
            )
            gradients = (
                d_input.T @ words[part.words],
                d_stem.T @ states.index_select(0, tree.stems[part.stems]),
                d_input.sum(0),
                d_biases[subtree, lane].clone(),
            )
            for parameter, gradient in zip(ctx.parameters, gradients, strict=True):
                earlier = totals[at].get(parameter)
                totals[at][parameter] = gradient if earlier is None else earlier.add_(gradient)
            if at == 0 or deferral.to_inputs:
                d_leaving[part.words] += d_input
        deferral.gradients = dict(zip(deferral.held, totals[1:], strict=True))
        deferral.held = {}
        d_embedded = d_leaving @ weight_in if ctx.needs_input_grad[2] else None
        return None, None, d_embedded, *map(totals[0].get, ctx.parameters)


@dataclass
class Reading:
    """The last states of the questions, and of a blank one if it was asked for."""

    states: Tensor
    blank: Tensor | None = None


def _fused(gru: nn.GRU, words: Tensor) -> Tensor:
    """cuDNN's one call beats the tree's many small ones. Autocast would make it float16."""
    with without_autocast():
        return gru(words)[0]


def read(
    gru: nn.GRU, embedding: nn.Embedding, tokens: Tensor, mask: Tensor, blank_length: int = 0
) -> Reading:
    """Read the questions, and a blank one of `blank_length` padding tokens."""
    if tokens.device.type != "cpu":
        last = mask.sum(1)[:, None, None] - 1
        reading = Reading(_fused(gru, embedding(tokens)).take_along_dim(last, 1).squeeze(1))
        if blank_length:
            reading.blank = _fused(gru, embedding(tokens.new_zeros(1, blank_length)))[:, -1]
        return reading
    tree = _Tree(tokens, mask, blank_length)
    words = embedding(tree.tokens.clamp(min=0))
    states, blank = _TreeRecurrence.apply(tree, blank_length > 0, words, *gru.parameters())
    return Reading(states, blank if blank_length else None)


def read_left_padded(
    gru: nn.GRU,
    embedding: nn.Embedding,
    tokens: Tensor,
    mask: Tensor,
    length: int,
    blank_length: int = 0,
) -> Reading:
    """As `read`, but each question first goes through the padding that makes it `length` long."""
    lengths = mask.sum(1, keepdim=True)
    places = (torch.arange(length, device=tokens.device) + lengths) % length
    padded = F.pad(tokens, (0, length - tokens.shape[1])).gather(1, places)
    # Sorted by length, neighbours share their padding as a prefix.
    order = lengths.squeeze(1).argsort(stable=True)
    everywhere = torch.ones_like(padded, dtype=torch.bool)
    reading = read(gru, embedding, padded[order], everywhere, blank_length)
    reading.states = reading.states.index_select(0, order.argsort())
    return reading
