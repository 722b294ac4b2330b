"""What defines each baseline of OTAS's Table 1."""

import pytest
import torch
from tiny import ROWS, SURGICAL, build, inputs_of, outputs_of
from torch.nn import functional as F
from torch.testing import assert_close

CELLS, LENGTH, WIDTH = 9, 8, 16
UNNORMALISED = SURGICAL["fusion"] | {"normalise": False}


def network(name, **changes):
    _, data, model = build(SURGICAL | {"network": name} | changes)
    return model.network, data.train.batch(ROWS)


def fused(net, text, image):
    return net.out(net.combine(net.text(text), net.image(image)))


def test_mutan_is_a_bilinear_map_whose_core_has_the_stated_rank():
    net, _ = network("mutan")
    for name, parameter in net.named_parameters():
        if name.endswith("bias"):
            parameter.data.zero_()
    first, second, image = torch.randn(3, WIDTH)
    expected = 2 * fused(net, first, image) - fused(net, second, image)
    assert_close(fused(net, 2 * first - second, image), expected)
    basis = torch.eye(12)
    core = net.combine(net.text[1](basis)[:, None], net.image[1](basis)[None])
    assert torch.linalg.matrix_rank(core.permute(2, 0, 1), rtol=1e-4).tolist() == [3] * 12


def test_mfhs_second_stage_is_multiplied_by_its_first():
    net, _ = network("mfh", fusion=UNNORMALISED)
    text, image = torch.rand(2, 2, 12, 3)  # stage, output, factor
    first, second = net.combine(text.flatten(), image.flatten()).chunk(2)
    assert_close(first, (text[0] * image[0]).sum(1))
    assert_close(second, (text * image).prod(0).sum(1))
    text[0] = 0
    assert not net.combine(text.flatten(), image.flatten()).any()


def test_each_chunk_of_block_tucker_is_pytorchs_bilinear_map_of_that_chunk_normalised():
    net, _ = network("block_tucker")
    text, image = torch.randn(2, 5, 12)
    for chunk, actual in enumerate(net.combine(text, image).chunk(4, -1)):
        sides = (x.chunk(4, -1)[chunk] for x in (text, image))
        z = F.bilinear(*sides, net.cores[chunk], net.bias[chunk])
        assert_close(actual, F.normalize(z.sign() * z.abs().sqrt()), atol=1e-4, rtol=0)


def test_mcans_text_stream_ignores_the_image_and_its_image_stream_reads_the_text():
    net, batch = network("mcan")
    text, image = outputs_of(net.text), outputs_of(net.image)
    net(batch.image, batch.questions)
    net(batch.image.roll(1, 0), batch.questions)
    batch.questions.rows = batch.questions.rows.roll(1)
    net(batch.image, batch.questions)
    assert torch.equal(text[0], text[1]) and not torch.allclose(image[0], image[2])


@pytest.mark.parametrize(("name", "same"), [("visualbert", True), ("visualbert_resmlp", False)])
def test_only_resmlp_tells_the_order_of_cells_that_share_a_position(name, same):
    net, batch = network(name, positions="shared")
    logits = [net(x, batch.questions).logits for x in (batch.image, batch.image.flip(1))]
    assert torch.allclose(*logits, atol=1e-5) == same


def test_visualberts_layers_are_pytorchs_post_norm_encoder_layers():
    net, batch = network(
        "visualbert",
        trunk={"layers": 1, "heads": 4},
        bert={"markers": False, "initial_scale": None},
    )
    attention, mixer = net.attention[0], net.mixers[0]
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 4, 24, 0, "gelu", batch_first=True)
    layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = attention.qkv.parameters()
    layer.self_attn.out_proj, layer.norm1 = attention.out, attention.norm
    layer.linear1, layer.linear2, layer.norm2 = mixer.inner, mixer.out, mixer.norm
    tokens = inputs_of(attention)
    pooled = net(batch.image, batch.questions).joint
    words = batch.questions.sample_mask
    padding = F.pad(F.pad(~words, (0, LENGTH - words.shape[1]), value=True), (0, CELLS))
    assert_close(pooled, net.pooler(layer(tokens[0], src_key_padding_mask=padding)[:, 0]).tanh())


@pytest.mark.parametrize(
    ("name", "tokens"),
    [("vqa_deit", LENGTH + CELLS)]
    + [(name, CELLS) for name in ("mutan", "mfh", "block_tucker", "gvle_lvit", "cat_vil")],
)
def test_how_many_tokens_reach_the_trunk(name, tokens):
    net, batch = network(name)
    seen = inputs_of(net.trunk)
    net(batch.image, batch.questions)
    assert seen[0].shape == (len(ROWS), tokens, WIDTH)


@pytest.mark.parametrize("name", ["gvle_lvit", "cat_vil"])
def test_the_gate_starts_as_the_mean_and_then_mixes_with_one_scalar_a_sample(name):
    net, batch = network(name)
    parts = [outputs_of(x) for x in (net.gate.text, net.gate.image, net.gate)]
    net(batch.image, batch.questions)
    torch.nn.init.normal_(net.gate.balance, std=0.1)
    net(batch.image, batch.questions)
    text, image = parts[0][0].tanh()[batch.questions.rows], parts[1][0].tanh()
    start, later = (x.flatten(1) for x in parts[2])
    assert_close(start, (text + image) / 2)
    share = (torch.cat([text, image], 1) @ net.gate.balance).sigmoid()
    assert_close(later, image.lerp(text, share[:, None]))
    assert share.std() > 0.01 and later.abs().max() <= 1


@pytest.mark.parametrize(("name", "guided"), [("gvle_lvit", False), ("cat_vil", True)])
def test_only_in_cat_vil_do_the_cells_read_the_question_before_the_gate(name, guided):
    net, batch = network(name)
    cells = inputs_of(net.gate)
    net(batch.image, batch.questions)
    batch.questions.rows = batch.questions.rows.roll(1)
    net(batch.image, batch.questions)
    assert torch.equal(*cells) != guided


@pytest.mark.parametrize(
    ("name", "attended"),
    [("cat_vil", True), ("vqa_deit", True), ("visualbert", False), ("mcan", False)],
)
def test_which_baselines_attend_to_padding(name, attended):
    net, batch = network(name)
    net(batch.image, batch.questions).logits.square().sum().backward()
    assert bool(net.tokens.word.weight.grad[0].any()) == attended


def test_mfh_normalises_each_stage_alone():
    plain, _ = network("mfh", fusion=UNNORMALISED)
    net, _ = network("mfh")
    text, image = torch.rand(2, 5, 72)
    stages = plain.combine(text, image).unflatten(1, (2, -1))
    expected = F.normalize(stages.sqrt(), dim=-1).flatten(1)
    assert_close(net.combine(text, image), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["visualbert", "visualbert_resmlp"])
def test_visualbert_pools_cls_and_starts_as_bert_does(name):
    net, batch = network(name)
    seen, (cls, sep) = inputs_of(net.tokens.word), range(net.shapes.vocabulary)[-2:]
    net(batch.image, batch.questions)
    for actual, question in zip(seen[0].view(-1, LENGTH), batch.questions.tokens, strict=True):
        words = question[question > 0][: LENGTH - 2].tolist()
        assert actual.tolist() == [cls, *words, sep] + [0] * (LENGTH - 2 - len(words))
    for weight in (net.tokens.word.weight, net.tokens.cell.weight, net.attention[1].qkv.weight):
        assert weight.std().item() == pytest.approx(0.02, rel=0.2)
    assert not net.pooler.bias.any() and net.attention[0].norm.weight.eq(1).all()
