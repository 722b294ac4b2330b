"""Each of OTAS's shipped ablations does what it names."""

import pytest
import torch
from projects import shipped_params
from tiny import OTAS, ROWS, build, gradients, inputs_of, outputs_of

from pipeline.config.layers import merged
from pipeline.training.step import Stepper

STUDIES = shipped_params()["studies"]


class Ablated:
    """One backward pass of a tiny OTAS, changed as a row of params.yaml changes the real one."""

    def __init__(self, study, row):
        base = OTAS | {"transport": {"enabled": True}, "coattention": {"layers": 3, "heads": 2}}
        changes = {key: x for key, x in STUDIES[study]["rows"][row].items() if key != "title"}
        settings, data, model = build(merged(base, changes))
        self.net, self.calls = model.network, []
        for name, part in self.net.named_children():
            part.register_forward_hook(lambda *_, name=name: self.calls.append(name))
        tokens, gate, head = (
            outputs_of(self.net.tokens),
            inputs_of(self.net.gate),
            inputs_of(self.net.head),
        )
        outputs = outputs_of(self.net)
        self.logged = Stepper(model, settings, data.vocabulary.counts).backward(
            data.train.batch(ROWS)
        )
        self.cells, self.gated, self.head, self.aligned = (
            tokens[0][0],
            gate[0],
            head[0],
            outputs[0].aligned,
        )
        self.gradients = gradients(self.net)
        self.parameters = sum(x.numel() for x in self.net.parameters())


@pytest.fixture(scope="module")
def whole():
    return Ablated("otas_modules", "otas")


def test_without_otam_has_neither_its_maps_nor_its_loss(whole):
    plain, more = (Ablated("otas_modules", f"without_otam{x}") for x in ("", "_more_parameters"))
    assert "otam" in whole.calls and whole.logged["loss_transport"] > 0
    for ablated in (plain, more):
        assert "otam" not in ablated.calls and "loss_transport" not in ablated.logged
    assert whole.parameters - plain.parameters == 2 * (16 * 16 + 16)
    assert more.parameters > whole.parameters
    assert more.gradients["cam.image.5.guide.query.weight"].any()


def test_without_the_transport_loss_only_the_gradient_changes(whole):
    ablated = Ablated("otas_modules", "without_transport_loss")
    assert ablated.logged["transport_cost"] == whole.logged["transport_cost"]
    assert not torch.allclose(*(x.gradients["otam.image.weight"] for x in (whole, ablated)))
    assert torch.equal(*(x.gradients["box.0.weight"] for x in (whole, ablated)))


def test_without_cam_the_cells_reach_otam_unchanged(whole):
    for ablated, unchanged in ((Ablated("otas_modules", "without_cam"), True), (whole, False)):
        direct = ablated.cells + ablated.net.otam.image(ablated.cells)
        assert torch.equal(ablated.gated, direct) == unchanged


def test_without_asam_a_linear_head_reads_the_mean_token(whole):
    ablated = Ablated("otas_modules", "without_asam")
    assert type(ablated.net.head) is torch.nn.Linear and torch.equal(
        ablated.head, whole.head.mean(1)
    )
    assert whole.gradients["head.answers"].any()


def test_otam_before_cam_swaps_the_two(whole):
    assert whole.calls[1:3] == ["cam", "otam"]
    assert Ablated("otas_order", "otam_before_cam").calls[1:3] == ["otam", "cam"]


def test_each_direction_keeps_its_own_equation(whole):
    cells, words, mask = vars(whole.aligned).values()
    cost = 1 - torch.cosine_similarity(cells[:, :, None], words[:, None], -1)
    real = [x[:, words] for x, words in zip(cost, mask, strict=True)]
    for row, nearest in (("without_q_to_v", 1), ("without_v_to_q", 0)):  # Eq. 7 and Eq. 8 are left
        expected = torch.stack([x.amin(nearest).mean() for x in real]).mean()
        torch.testing.assert_close(Ablated("otas_order", row).logged["transport_cost"], expected)


def test_the_solvers_bound_the_exact_cost_from_both_sides():
    rows = ("relaxed", "ipot", "sinkhorn")
    relaxed, ipot, sinkhorn = (Ablated("otas_solvers", x).logged["transport_cost"] for x in rows)
    assert relaxed < ipot < sinkhorn
