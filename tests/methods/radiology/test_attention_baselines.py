"""What defines SAN, MFB and BAN."""

import torch
from tiny import RADIOLOGY, ROWS, build, outputs_of
from torch.nn import functional as F
from torch.testing import assert_close


def network(name, base=RADIOLOGY):
    _, data, model = build(base | {"network": name})
    return model.network, data.train.batch(ROWS)


def test_san_follows_its_equations_and_ignores_the_order_of_regions():
    net, batch = network("san")
    questions, expected = batch.questions, []
    for image, row in zip(batch.image, questions.rows, strict=True):
        words = net.words.embedding(questions.tokens[row][questions.mask[row]])
        u = net.words.lstm(words)[0][-1]
        for number, hop in enumerate(net.hops):
            g, query = hop.image(image), hop.question(u)
            u = (u if number else query) + hop.score((g + query).tanh())[:, 0].softmax(0) @ g
        expected.append(net.head(u))
    assert_close(net(batch.image.flip(1), questions).logits, torch.stack(expected))


def test_mfb_pools_five_products_to_a_unit_vector_and_normalises_across_regions():
    net, batch = network("mfb")
    guide, parts = (
        outputs_of(net.guide),
        [outputs_of(net.fusion.image), outputs_of(net.fusion.question)],
    )
    joint = net(batch.image, batch.questions).joint
    z = 5 * F.avg_pool1d(parts[0][0][:, 0] * parts[1][0], 5)
    assert_close(joint, F.normalize(z.sign() * z.abs().sqrt()), atol=2e-3, rtol=0)
    assert_close(guide[0].norm(dim=(1, 2)), torch.ones(len(ROWS)))


def test_ban_attends_jointly_over_all_pairs_and_adds_each_glimpse_to_every_word():
    net, batch = network("ban")
    maps, attention = outputs_of(net.attention), net.attention
    logits = net(batch.image, batch.questions).logits
    assert_close(maps[0].sum((2, 3)), torch.ones(len(ROWS), 2))
    states = net.words(batch.questions)
    for sample, (v, row) in enumerate(zip(batch.image, batch.questions.rows, strict=True)):
        q = states[row][batch.questions.mask[row]]
        scores = attention.score(attention.image(v)[:, None] * attention.words(q)[None])
        for glimpse, pairs in zip(net.glimpses, scores.flatten(0, 1).softmax(0).T, strict=True):
            products = glimpse.image(v)[:, None] * glimpse.words(q)[None]
            q = q + glimpse.out(pairs @ products.flatten(0, 1))
        assert_close(logits[sample], net.head(q.sum(0)))
