"""The choice of precision, and the CUDA path as far as it can be tried without a GPU."""

from contextlib import contextmanager

import pytest
import torch
from projects import short_params
from tiny import EVERY_NETWORK, ROWS, build
from torch._subclasses import FakeTensorMode

from pipeline.config.loading import checked_params
from pipeline.config.params import Execution
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.methods.radiology.mevf import ImageBranches
from pipeline.training import machine
from pipeline.training.model import Model
from pipeline.training.step import Stepper

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


@without_gpu
def test_a_gpu_that_cannot_be_used_gives_way_to_the_cpu_only_in_a_small_profile(monkeypatch, capfd):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    machine._gpu_error.cache_clear()
    small, paper = (
        checked_params(short_params(profile=x)).resolved_execution for x in ("cpu", "paper")
    )
    assert [machine.use_device(small).type for _ in range(2)] == ["cpu"] * 2
    assert capfd.readouterr().err.count("cannot use the GPU") == 1
    for execution in (paper, Execution(device="cuda")):
        with pytest.raises(UserError, match=r"cannot use the GPU.*pip install.*`device: cpu`"):
            machine.use_device(execution)


def test_a_gpu_that_is_full_is_not_taken_for_none(monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", full)
    machine._gpu_error.cache_clear()
    with pytest.raises(UserError, match="no free memory"):
        machine.use_device(Execution())


def test_float32_on_a_gpu_is_not_tensorfloat(monkeypatch):
    monkeypatch.setattr(machine, "gpu_count", lambda *_: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    torch.backends.cuda.matmul.allow_tf32 = True
    assert machine.use_device(Execution()).type == "cuda"
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_an_operation_that_may_not_repeat_stops_a_deterministic_run(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    machine.use_device(Execution(device="cpu", deterministic=True))
    try:
        with pytest.raises(RuntimeError, match="does not have a deterministic implementation"):
            torch.zeros(2).put_(torch.tensor([0, 0]), torch.tensor([1.0, 2.0]))
    finally:
        torch.use_deterministic_algorithms(False)


WIDE_OTAS = {"network": "otas", "width": 192}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (WIDE_OTAS, True),
        (WIDE_OTAS | {"network": "cat_vil"}, True),
        (WIDE_OTAS | {"width": 64}, False),
        (WIDE_OTAS | {"network": "updn"}, False),
        (WIDE_OTAS | {"prior": "commonest"}, False),
        (WIDE_OTAS | {"features": {"finetune": 1}}, False),
        (WIDE_OTAS | {"losses": ["my_lab:Loss"]}, False),
    ],
)
def test_a_cpu_trains_only_wide_built_in_transformers_in_bfloat16(monkeypatch, values, expected):
    settings, cpu = Settings.model_validate(values), torch.device("cpu")
    monkeypatch.setattr(machine, "_cpu_has_bfloat16", lambda: True)
    assert machine.uses_bfloat16(Execution(), cpu, settings) == expected
    assert not machine.uses_bfloat16(Execution(bfloat16=False), cpu, settings)
    monkeypatch.setattr(machine, "_cpu_has_bfloat16", lambda: False)
    assert not machine.uses_bfloat16(Execution(), cpu, settings)


def test_on_a_gpu_the_radiology_networks_stay_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    rows = WIDE_OTAS, {"features": {"finetune": 1}}, {"network": "updn"}, {"network": "ban"}
    mixed = [machine.uses_bfloat16(Execution(), torch.device("cuda"), Settings(**x)) for x in rows]
    assert mixed == [True, True, False, False]


@contextmanager
def bfloat16():
    """`torch.autocast` turns itself off where there is no GPU."""
    torch.set_autocast_dtype("cuda", torch.bfloat16)
    torch.set_autocast_enabled("cuda", True)
    try:
        yield
    finally:
        torch.set_autocast_enabled("cuda", False)


@pytest.mark.parametrize("name", EVERY_NETWORK)
@pytest.mark.slow
def test_every_network_keeps_to_one_device_and_its_box_to_float32(name, monkeypatch):
    """Fake tensors have a device and a type, and no values. Their backward pass needs a driver."""
    settings, data, _ = build(EVERY_NETWORK[name])
    batch, counts = data.train.batch(ROWS), data.vocabulary.counts
    monkeypatch.setattr(ImageBranches, "to", lambda *_, **__: None)  # fakes keep their layout
    monkeypatch.setattr(  # the GRU's kernel has no fake, so a product with its weight stands in
        torch.nn.GRU, "forward", lambda gru, x: (x @ gru.weight_ih_l0[: gru.hidden_size].T, None)
    )
    with FakeTensorMode(), torch.no_grad(), torch.backends.cudnn.flags(enabled=False):
        for part in (batch, batch.questions, batch.targets):
            for field, x in vars(part).items():
                if isinstance(x, torch.Tensor):
                    setattr(part, field, torch.zeros(x.shape, dtype=x.dtype, device="cuda"))
        with torch.device("cuda"):
            model, counts = Model(settings, data.shapes), torch.ones(counts.shape)
        rule = Stepper(model, settings, counts).rule
        with bfloat16():
            output = rule.forward(batch)
        output.branch_logits = output.logits  # MSCD's come after a backward pass
        assert output.joint.is_cuda and rule.losses(output, batch.targets, 0)["loss"].is_cuda
    assert output.box is None or output.box.dtype == torch.float32
