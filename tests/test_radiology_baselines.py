"""What defines each baseline of CEDO's Tables 1 and 2."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from tiny import MEVF, RADIOLOGY, RMLVQA, ROWS, UPDN, build, gradients, inputs_of, outputs_of
from torch.nn import functional as F
from torch.testing import assert_close

from pipeline.config.settings import Mevf
from pipeline.errors import UserError
from pipeline.objectives.debias import pseudo_label
from pipeline.training import pretrain
from pipeline.training.schedule import rate_factor
from pipeline.training.step import Stepper


def network(name, base=RADIOLOGY):
    _, data, model = build(base | {"network": name})
    return model.network, data.train.batch(ROWS)


def stepper(values):
    settings, data, model = build(values)
    return Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)


def debiased(method, **more):
    changes = {"network": "updn_with_branch", "debias": {"method": method, **more}}
    return stepper(UPDN | changes | {"train": {"batch_size": 16}})


def moved(model):
    """The top-level parts of the network that have a gradient."""
    return {name.split(".")[1] for name, x in gradients(model).items() if x.any()}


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


@pytest.mark.parametrize("name", ["mevf_san", "mevf_ban"])
def test_mevf_gives_one_token_and_keeps_its_two_losses_apart(name):
    step, batch = stepper(MEVF | {"network": name})
    net, token = step.model.network, inputs_of(step.model.network.reasoner)
    output = net(batch.image, batch.questions)
    assert token[0].shape == (len(ROWS), 1, 16)
    parts = [net.eyes.maml, net.eyes.auto_encoder.encoder, net.eyes.auto_encoder.decoder]

    def reached(loss):
        firsts = [next(part.parameters()) for part in parts]
        slopes = torch.autograd.grad(loss, firsts, retain_graph=True, materialize_grads=True)
        return [bool(slope.any()) for slope in slopes]

    loss = step.terms[-1](output, batch.targets)["loss_reconstruction"]
    assert reached(loss) == [False, True, True]
    assert reached(output.logits.square().sum()) == [True, True, False]
    restored = net.eyes.auto_encoder.decode(net.eyes.auto_encoder.encode(batch.image))
    assert_close(loss, 0.001 * F.mse_loss(restored, batch.image) / len(ROWS))


def test_the_maml_gradient_goes_through_the_inner_step():
    torch.manual_seed(0)
    learner = torch.nn.Linear(4, 3).double()
    (support, query), labels = torch.randn(2, 6, 4).double(), torch.arange(6) % 3

    def after_one_step(shift):
        twin = copy.deepcopy(learner)
        twin.weight.data[0, 0] += shift
        F.cross_entropy(twin(support), labels).backward()
        torch.optim.SGD(twin.parameters(), pretrain.INNER_RATE).step()
        return F.cross_entropy(twin(query), labels)

    (slope,) = torch.autograd.grad(
        pretrain.task_loss(learner, support, query, labels), learner.weight
    )
    assert_close(slope[0, 0], (after_one_step(1e-5) - after_one_step(-1e-5)) / 2e-5)


def test_pretraining_lowers_both_losses_and_needs_two_classes():
    kinds = np.arange(24) % 3
    train = pd.DataFrame({"image": np.arange(24).astype(str), "image_class": kinds.astype(str)})
    torch.manual_seed(0)
    pixels = (
        torch.tensor(kinds / 8, dtype=torch.float32)[:, None, None] + torch.rand(24, 32, 32) / 20
    )
    _, losses = pretrain.pretrain(
        train, pixels, Mevf(channels=8, denoising_steps=30, maml_steps=12)
    )
    assert all(np.mean(values[-3:]) < 0.95 * np.mean(values[:3]) for values in losses.values())
    with pytest.raises(UserError, match="two classes"):
        pretrain.class_members(train.assign(image_class=["head"] * 19 + ["chest"] * 5))


def test_rubi_masks_only_while_training_and_its_branch_loss_spares_the_base_model():
    step, batch = debiased("rubi")
    output = step.model(batch.image, batch.questions)
    losses = step.terms[0](output, batch.targets)
    masked = (output.logits * output.branch.sigmoid()).log_softmax(1)
    assert_close(losses["loss_answer"], -masked[ROWS, batch.targets.answer].mean())
    losses["loss_branch"].backward(retain_graph=True)
    assert moved(step.model) == {"branch", "branch_head"}
    step.model.zero_grad()
    losses["loss_answer"].backward()
    assert {"branch", "gru"} <= moved(step.model)
    predicted = step.model.probabilities(step.model.eval()(batch.image, batch.questions))
    assert_close(predicted, output.logits.softmax(1))


@pytest.mark.parametrize("gamma", [0, 5])
def test_lpf_weights_each_sample_by_the_branchs_doubt(gamma):
    step, batch = debiased("lpf", gamma=gamma)
    output = step.model(batch.image, batch.questions)
    main, alpha = (
        x.softmax(1)[ROWS, batch.targets.answer] for x in (output.logits, output.branch_logits)
    )
    loss = sum(step.terms[0](output, batch.targets).values())
    assert_close(loss, -((1 - alpha) ** gamma * main.log() + alpha.log()).mean())


def test_gges_pseudo_label():
    scores, ensemble = torch.tensor([[0], [0.3], [1]]), torch.linspace(0, 2, 5)
    labels = pseudo_label(scores, ensemble)
    assert_close(labels[:, :1], scores)
    assert not labels[0].any() and (labels[1:].diff() < 0).all()


def test_gge_updates_the_branch_and_then_after_a_new_forward_pass_the_network():
    step, batch = debiased("gge_iter")
    passes, updates = outputs_of(step.model), []
    step.optimizer.register_step_pre_hook(lambda *_: updates.append(moved(step.model)))
    logged = step.step(batch)
    assert updates[0] == {"branch", "branch_head"} and updates[1] > updates[0] | {"gru", "head"}
    assert not torch.equal(passes[0].branch, passes[1].branch)
    y = F.one_hot(batch.targets.answer, passes[1].logits.shape[1]).float()
    label = pseudo_label(
        y, step.terms[0].prior[batch.targets.question_type] + passes[1].branch.sigmoid()
    )
    expected = F.binary_cross_entropy(passes[1].logits.sigmoid(), label, reduction="none")
    assert_close(logged["loss_answer"], expected.sum(1).mean())


def test_soft_losses_equal_the_hard_ones_on_a_single_answer_and_grow_with_a_second():
    (hard, batch), (soft, _) = stepper(RMLVQA), stepper(RMLVQA | {"answers": {"soft": True}})
    for step in (hard, soft):
        step.start_epoch(30)  # the learned margin has set in
    expected = hard.backward(batch)
    assert_close(soft.backward(batch), expected)
    assert_close(gradients(soft.model), gradients(hard.model))
    single = F.one_hot(batch.targets.answer, len(hard.model.margin_head.weight)).float()
    batch.targets.soft = single + 0.3 * single.roll(1, 1)
    more = soft.backward(batch)
    assert (
        more["loss_answer"] > expected["loss_answer"]
        and more["loss_margin"] > expected["loss_margin"]
    )


def test_mevfs_schedule():
    factors = [rate_factor("warm_decay", 0, {"train/loss": [1] * epoch}) for epoch in range(14)]
    assert factors == [0.5, 1, 1.5] + [2] * 7 + [1.5] * 2 + [1.125] * 2
