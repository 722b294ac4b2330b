"""The GRU over a tree of prefixes, against PyTorch's."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pipeline.layers.cpu.gru import prefix_tree, read

questions = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=5), min_size=1, max_size=8)


def pad(rows):
    return torch.tensor([row + [0] * (6 - len(row)) for row in rows])


@given(questions)
def test_the_tree_gru_equals_pytorchs_in_any_order(rows):
    torch.manual_seed(0)
    gru, embedding = nn.GRU(3, 4, batch_first=True).double(), nn.Embedding(4, 3).double()
    ours = read(gru, embedding, pad(rows), pad(rows) > 0).states
    theirs = torch.cat([gru(embedding(torch.tensor(row)))[1] for row in rows])
    torch.testing.assert_close(ours, theirs)
    parameters, direction = [*gru.parameters(), embedding.weight], torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, parameters, direction) for x in (ours, theirs))
    )


@pytest.mark.parametrize("threads", [1, 2])
@given(rows=questions, length=st.integers(1, 8), to_inputs=st.booleans())
def test_deferred_gru_passes_equal_separate_ones(threads, rows, length, to_inputs):
    torch.manual_seed(0)
    gru, embedding = nn.GRU(3, 4, batch_first=True).double(), nn.Embedding(4, 3).double()
    parameters = list(gru.parameters())

    def losses(states, blank):
        return [states.sin().sum(), blank.cos().sum(), (states * blank).sum(), states.exp().sum()]

    plain = torch.cat([gru(embedding(torch.tensor(row)))[1] for row in [*rows, [0] * length]])
    expected = [
        torch.autograd.grad(loss, [*parameters, embedding.weight], retain_graph=True)
        for loss in losses(plain[:-1], plain[-1:])
    ]
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        reading = read(gru, embedding, pad(rows), pad(rows) > 0, length)
        *held, last = losses(reading.states, reading.blank)
        deferral = reading.deferral
        deferral.to_inputs = to_inputs
        for key, loss in enumerate(held):
            deferral.holding = key
            torch.autograd.grad(loss, parameters, retain_graph=True, allow_unused=True)
        deferral.holding = None
        *own, d_embedding = torch.autograd.grad(last, [*parameters, embedding.weight])
    finally:
        torch.set_num_threads(before)
    found = [[deferral.gradients[key][p] for p in parameters] for key in range(len(held))]
    torch.testing.assert_close([*found, own], [x[:-1] for x in expected])
    reaching = expected if to_inputs else expected[-1:]
    torch.testing.assert_close(d_embedding, sum(x[-1] for x in reaching))


@given(questions)
def test_sorted_questions_compute_each_prefix_once(rows):
    tokens = pad(sorted(rows))
    prefixes = {tuple(row[: end + 1]) for row in rows for end in range(len(row))}
    assert len(prefix_tree(tokens, tokens > 0)[1]) == len(prefixes)
