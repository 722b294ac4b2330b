"""The two papers crossed."""

import torch
from tiny import CEDO, OTAS, ROWS, build, gradients

from pipeline.training.step import Stepper

CEDO_SWITCHES = {"mho": True, "gms": True, "dlr": True, "contrastive": True}


def test_otas_with_branches_is_otas_and_each_branch_sees_one_modality():
    plain = build(OTAS)[2]
    _, data, model = build(OTAS | CEDO_SWITCHES | {"network": "otas_with_branches"})
    first, second = data.train.batch(ROWS), data.train.batch(ROWS + 16)
    output = model(first.image, first.questions)
    torch.testing.assert_close(output.logits, plain(first.image, first.questions).logits)
    other_image, other_words = (
        model(second.image, first.questions),
        model(first.image, second.questions),
    )
    assert output.question_logits.equal(other_image.question_logits)
    assert not output.question_logits.equal(other_words.question_logits)
    assert output.image_logits.equal(other_words.image_logits)
    assert not output.image_logits.equal(other_image.image_logits)


def test_cedos_transport_loss_reaches_both_the_keys_and_the_words():
    both = []
    for weight in (0, 1):
        asam = {"enabled": True, "heads": 2}
        values = {
            "network": "updn_with_transport",
            "transport": {"enabled": True, "weight": weight},
            "asam": asam,
        }
        settings, data, model = build(CEDO | values | {"gms": False, "train": {"clip": None}})
        Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
        both.append(gradients(model))
    moved = {name.split(".")[1] for name in both[0] if not both[0][name].allclose(both[1][name])}
    assert moved == {"key_fc", "embedding", "word_map"}
    assert both[0]["network.head.1.answers"].any()
