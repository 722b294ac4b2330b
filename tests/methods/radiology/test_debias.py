"""RUBi, LPF and GGE."""

import pytest
import torch
from tiny import ROWS, UPDN, gradients, outputs_of, stepper
from torch.nn import functional as F
from torch.testing import assert_close

from pipeline.methods.radiology.debias import pseudo_label


def debiased(method, **more):
    changes = {"network": "updn_with_branch", "debias": {"method": method, **more}}
    return stepper(UPDN | changes | {"train": {"batch_size": 16}})


def moved(model):
    """The top-level parts of the network that have a gradient."""
    return {name.split(".")[1] for name, x in gradients(model).items() if x.any()}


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
