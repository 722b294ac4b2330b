"""Timing one training step, or feature extraction, beside its plain version."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from pipeline.bench import plain_cedo, plain_otas
from pipeline.bench.gauges import UNIT_FLOP, beside_unit, peak_gib
from pipeline.bench.workloads import PUBLISHED
from pipeline.config.common import Features
from pipeline.config.execution import Execution
from pipeline.contracts.term import Batch
from pipeline.training.graphs import make_stepper
from pipeline.training.machine import uses_graphs
from pipeline.training.made_up import make_data
from pipeline.training.model import Model
from pipeline.training.step import Stepper, parameter_groups

IMAGES = 16
PLAIN = {"rmlvqa": plain_cedo, "cedo": plain_cedo, "otas": plain_otas}
Work = Callable[[], object]


def _compare(
    tuned: Work, others: dict[str, Work], device: torch.device, seconds: float
) -> dict[str, float]:
    """The peak memory is taken before the others run."""
    times = beside_unit(tuned, device, seconds)
    result = times.named() | {"unit_seconds": times.unit_seconds, "peak_gib": peak_gib(device)}
    for name, work in others.items():
        result |= beside_unit(work, device, seconds).named(f"{name}_")
    return result


def time_step(
    name: str, execution: Execution, device: torch.device, seconds: float
) -> dict[str, float]:
    """A whole step: cutting a new batch, the forward and backward passes, clipping and Adam.

    One in bfloat16 is also timed in float32.
    """
    settings, workload = PUBLISHED[name]
    torch.manual_seed(0)
    data = make_data(settings, workload, device, uses_graphs(execution, device))
    size, counts = settings.train.batch_size, data.vocabulary.counts
    starts = itertools.cycle(range(0, len(data.train) - size, size))

    def batch() -> Batch:
        return data.train.batch(next(starts) + np.arange(size))

    model = Model(settings, data.shapes).to(device)
    stepper = make_stepper(model, settings, counts, execution)
    optimizer = torch.optim.Adam(parameter_groups(model, settings))

    def plain() -> None:
        PLAIN[name].backward(model, settings, counts, batch())
        optimizer.step()

    others: dict[str, Work] = {}
    if stepper.rule.bfloat16:
        in_float32 = execution.model_copy(update={"bfloat16": False})
        exact = make_stepper(model, settings, counts, in_float32)
        others["float32"] = lambda: exact.step(batch())
    if name in PLAIN:
        others["plain"] = plain
    result = _compare(lambda: stepper.step(batch()), others, device, seconds)
    result["bfloat16"] = int(stepper.rule.bfloat16)
    if name == "otas":  # counted on the meta device, which computes nothing
        meta = torch.device("meta")
        on_meta = make_data(settings, workload, meta, uses_graphs(execution, device))
        sample = on_meta.train.batch(np.arange(size))
        with FlopCounterMode(display=False) as counter:
            Stepper(model.to(meta), settings, counts).backward(sample)
        result["flop_rate"] = counter.get_total_flops() / UNIT_FLOP / result["units"]
    return result


def time_features(device: torch.device, seconds: float) -> dict[str, float]:
    """Sixteen 512 × 512 JPEG files to ResNet18 grids. The plain version takes one at a time."""
    import timm

    from pipeline.features.encoder import ImageEncoder

    settings = Features()
    encoder = ImageEncoder(settings, device)
    network = timm.create_model("resnet18").eval().to(device)

    @torch.no_grad()
    def plain() -> None:
        for path in paths:
            image = torch.tensor(encoder.pixels(path), device=device).permute(2, 0, 1).contiguous()
            maps = network.forward_features(((image - encoder.mean) / encoder.std)[None])
            F.adaptive_avg_pool2d(maps, settings.grid).cpu()

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{index}.jpg" for index in range(IMAGES)]
        for path in paths:
            Image.effect_noise((512, 512), 20).save(path)
        return _compare(
            lambda: list(encoder.encode_files(paths)), {"plain": plain}, device, seconds
        )
