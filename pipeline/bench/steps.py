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


def _compare(
    tuned: Callable[[], object], plain: Callable[[], object], device: torch.device, seconds: float
) -> dict[str, float]:
    spent, unit = beside_unit(tuned, device, seconds)
    peak = peak_gib(device)
    plain_spent, plain_unit = beside_unit(plain, device, seconds)
    return {
        "seconds": spent,
        "units": spent / unit,
        "unit_seconds": unit,
        "plain_seconds": plain_spent,
        "plain_units": plain_spent / plain_unit,
        "peak_gib": peak,
    }


def time_step(
    name: str, execution: Execution, device: torch.device, seconds: float
) -> dict[str, float]:
    """A whole step: cutting a new batch, the forward and backward passes, clipping and Adam."""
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
        (plain_otas if name == "otas" else plain_cedo).backward(model, settings, counts, batch())
        optimizer.step()

    result = _compare(lambda: stepper.step(batch()), plain, device, seconds)
    if name == "otas":  # counted on the meta device, which computes nothing
        meta = torch.device("meta")
        sample = make_data(settings, workload, meta, uses_graphs(execution, device)).train.batch(
            np.arange(size)
        )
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
        return _compare(lambda: list(encoder.encode_files(paths)), plain, device, seconds)
