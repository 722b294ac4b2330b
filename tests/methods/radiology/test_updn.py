"""UpDn. training/test_step.py compares its gradients with the plain version's."""

import torch
from tiny import CEDO, ROWS, build, gradients


def test_updn_gives_the_images_gradient_and_then_the_parameters_from_one_batch():
    _, data, model = build(CEDO)
    batch, results = data.train.batch(ROWS), []
    for probe in (False, True):
        model.zero_grad()
        loss = model(batch.image.requires_grad_(), batch.questions).logits.square().sum()
        if probe:
            assert torch.autograd.grad(loss, batch.image, retain_graph=True)[0].any()
        loss.backward()
        results.append(gradients(model))
    torch.testing.assert_close(*results)
