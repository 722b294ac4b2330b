"""What defines our reconstruction of MSCD."""

import pytest
import torch
from tiny import ROWS, UPDN, build, gradients
from torch.nn import functional as F
from torch.testing import assert_close

from pipeline.methods.cedo.margins import add_margin
from pipeline.methods.radiology.mscd import MASK
from pipeline.training.step import Stepper

MSCD = UPDN | {"network": "mscd", "margin": {"noise": 0}, "mscd": {"words": 2}}


@pytest.fixture
def mscd():
    settings, data, model = build(MSCD)
    return Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)


def test_importance_is_each_samples_own_gradient_of_its_true_cosine(mscd):
    stepper, batch = mscd
    net, answer = stepper.model.network, batch.targets.answer
    scores = F.one_hot(answer, net.shapes.answers).float()
    output, regions, words = net.with_importance(batch.image, batch.questions, scores)
    assert_close(output.cosine, net(batch.image, batch.questions).cosine)
    image = batch.image.clone().requires_grad_()
    cosine = net(image, batch.questions).cosine[3, answer[3]]
    by_image, by_token = torch.autograd.grad(cosine, [image, net.embedding.weight])
    assert_close(regions[3], by_image[3].sum(1))
    tokens = batch.questions.tokens[batch.questions.rows[3]]
    assert_close(torch.zeros(len(by_token)).index_add(0, tokens, words[3]), by_token.sum(1))


def test_counterexamples_change_only_the_most_important_regions_and_words(mscd):
    bias = mscd[0].model.network.bias_model
    image, importance = torch.rand(2, 9, 10) + 1, torch.arange(9.0).expand(2, -1)
    changed = (bias.corrupt_regions(image, importance) != image).any(2)
    assert changed.tolist() == [[False] * 6 + [True] * 3] * 2
    tokens = torch.tensor([[5, 6, 7, 8, 9], [5, 6, 7, 0, 0]])
    importance = torch.tensor([[9.0, 1, 3, 0, 2], [9, 9, 1, 9, 9]])
    masked = bias.mask_words(tokens, importance, torch.tensor([1, 2]))
    assert masked.tolist() == [[5, 6, MASK, 8, MASK], [5, 6, MASK, 0, 0]]


def test_each_update_reaches_its_own_model_alone(mscd):
    stepper, batch = mscd
    for update in (0, 1):
        stepper.backward(batch, update)
        moved = {name for name, x in gradients(stepper.model).items() if x.any()}
        assert {"bias_model" in name for name in moved} == {update == 0}
        assert any("generator" in name for name in moved) == (update == 0)
    assert [group["lr"] for group in stepper.optimizer.param_groups] == [0.001, 0.002]


@pytest.mark.parametrize(("bias", "target"), [(0, 1), (-3, 1), (1, 2 / (1 + torch.e**2))])
def test_the_main_model_learns_what_the_bias_model_leaves(mscd, bias, target):
    stepper, batch = mscd
    net, last = stepper.model.network, stepper.model.network.bias_model.updn.head[2]
    last.gain.data.zero_()
    last.bias.data.fill_(bias)
    stepper.backward(batch, 0)
    shares = stepper.terms[0].shares[batch.targets.question_type]
    logits = 16 * add_margin(net(batch.image, batch.questions).cosine, 1 - shares)
    expected = target * F.cross_entropy(logits, batch.targets.answer)
    assert_close(stepper.backward(batch, 1)["loss"], expected)
