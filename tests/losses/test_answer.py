"""The losses on the answer."""

from tiny import RMLVQA, gradients, stepper
from torch.nn import functional as F
from torch.testing import assert_close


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
