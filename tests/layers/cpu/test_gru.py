"""The GRU over a tree of prefixes, against PyTorch's."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pipeline.layers.cpu.gru import prefix_tree, read
from pipeline.layers.cpu.shared_backward import find_cpu_gru, gradients_in_one_walk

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


@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.slow)])
@given(rows=questions, length=st.integers(1, 8), summed_below=st.booleans())
def test_one_walk_back_gives_each_loss_its_own_gradient(threads, rows, length, summed_below):
    torch.manual_seed(0)
    gru, embedding = nn.GRU(3, 4, batch_first=True).double(), nn.Embedding(4, 3).double()
    parameters = list(gru.parameters())

    def losses(states, blank):
        return [states.exp().sum(), states.sin().sum(), blank.cos().sum(), (states * blank).sum()]

    plain = torch.cat([gru(embedding(torch.tensor(row)))[1] for row in [*rows, [0] * length]])
    expected = [
        torch.autograd.grad(loss, [*parameters, embedding.weight], retain_graph=True)
        for loss in losses(plain[:-1], plain[-1:])
    ]
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        reading = read(gru, embedding, pad(rows), pad(rows) > 0, length)
        ours = losses(reading.states, reading.blank)
        everything = [*parameters, embedding.weight]
        gru_state = find_cpu_gru(ours[0])
        walked = gradients_in_one_walk(gru_state, ours, everything, parameters, summed_below)
    finally:
        torch.set_num_threads(before)
    at_gru = [[gradients[parameter] for parameter in parameters] for gradients in walked]
    torch.testing.assert_close(at_gru, [x[:-1] for x in expected])
    reaching = expected if summed_below else expected[:1]
    torch.testing.assert_close(walked[0][embedding.weight], sum(x[-1] for x in reaching))


def test_the_fast_path_needs_exactly_one_gru_that_read_a_blank_question():
    gru, embedding, tokens = nn.GRU(3, 4, batch_first=True), nn.Embedding(4, 3), pad([[1, 2]])

    def loss(blank_length):
        return read(gru, embedding, tokens, tokens > 0, blank_length).states.sum()

    assert find_cpu_gru(loss(2) + loss(0))
    assert find_cpu_gru(loss(0)) is None
    assert find_cpu_gru(loss(2) + loss(2)) is None


@given(questions)
def test_sorted_questions_compute_each_prefix_once(rows):
    tokens = pad(sorted(rows))
    prefixes = {tuple(row[: end + 1]) for row in rows for end in range(len(row))}
    assert len(prefix_tree(tokens, tokens > 0)[1]) == len(prefixes)
