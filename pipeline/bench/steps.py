"""Timing a training step, or feature extraction, beside its plain version and a matrix product."""

import itertools
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from pipeline.bench import plain_cedo, plain_otas
from pipeline.config.common import Features
from pipeline.config.layers import with_values
from pipeline.config.params import Execution
from pipeline.config.settings import Settings
from pipeline.contracts.term import Batch
from pipeline.layers.dropout import Dropout
from pipeline.training.dummy_data import Workload, make_data
from pipeline.training.machine import uses_graphs
from pipeline.training.model import Model
from pipeline.training.step import Stepper, make_stepper, parameter_groups
from pipeline.workflow.inspecting import clock

_SLAKE_CP_ROWS = (128, 693, 328, 452, 815, 177, 530, 208, 149, 206, 45, 11, 37, 22, 28, 1, 8, 5)
SLAKE_CP = Workload(dict(enumerate(_SLAKE_CP_ROWS, 4)), 526, 268, 168, images=642, cells=36)
ENDOVIS = Workload({5: 285, 6: 1560, 7: 2514, 9: 3442, 11: 1213}, 17, 40, 18, images=1560, cells=25)

_RMLVQA: dict[str, Any] = {"margin": True, "contrastive": True, "train": {"clip": 0.25}}
_CEDO = _RMLVQA | {"mho": True, "gms": True, "dlr": True}
_AS_RELEASED: dict[str, Any] = {
    "text": {"padding": "left"},
    "gms": {
        "enabled": True,
        "solver": "iterative",
        "projected": "released",
        "order": "shuffled",
        "total": "mean",
    },
}
_OTAS: dict[str, Any] = {
    "network": "otas",
    "width": 768,
    "text": {"tokenizer": "wordpiece", "length": 25},
    "transport": True,
    "trunk": {"entry_scale": 10},
    "asam": {"enabled": True, "logits": "per_answer"},
    "train": {"epochs": 80, "learning_rate": 1e-5, "schedule": "plateau"},
}
PUBLISHED = {
    "rmlvqa": (Settings.model_validate(_RMLVQA), SLAKE_CP),
    "cedo": (Settings.model_validate(_CEDO), SLAKE_CP),
    "cedo_released": (Settings.model_validate(_CEDO | _AS_RELEASED), SLAKE_CP),
    "otas": (Settings.model_validate(_OTAS), ENDOVIS),
}


UNIT_SIDE = 2048
UNIT_FLOP = 2 * UNIT_SIDE**3
IMAGES, COMPARED_STEPS = 16, 8
PLAIN = {"rmlvqa": plain_cedo, "cedo": plain_cedo, "otas": plain_otas}
Work = Callable[[], object]


class Times(NamedTuple):
    """Median times. `cpu_seconds` leaves out the time that a busy machine gave to others."""

    seconds: float
    cpu_seconds: float
    unit_seconds: float

    def named(self, prefix: str = "") -> dict[str, float]:
        units = self.seconds / self.unit_seconds
        values = {"seconds": self.seconds, "cpu_seconds": self.cpu_seconds, "units": units}
        return {prefix + name: value for name, value in values.items()}


def beside_unit(work: Callable[[], object], device: torch.device, seconds: float) -> Times:
    """Time `work`, and one unit: a 2048 × 2048 float32 matrix product.

    They take turns for about `seconds`, after one untimed round, so that a machine whose speed
    drifts slows both alike.
    """
    matrix = torch.randn(UNIT_SIDE, UNIT_SIDE, device=device)
    works: list[float] = []
    cpu_times: list[float] = []

    def unit() -> float:
        return clock(lambda: matrix @ matrix, device)

    def with_cpu_time() -> None:
        started = time.process_time()
        work()
        cpu_times.append(time.process_time() - started)

    clock(work, device)
    unit()
    units = [unit()]
    end = time.perf_counter() + seconds
    while not works or time.perf_counter() < end:
        works.append(clock(with_cpu_time, device))
        units.append(unit())
    return Times(*map(statistics.median, (works, cpu_times, units)))


def peak_gib(device: torch.device) -> float:
    """Return the most memory that this process has held: on a GPU its tensors, else all of it."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    per_gib = 2**30 if sys.platform == "darwin" else 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / per_gib


def _compare(
    tuned: Work, others: dict[str, Work], device: torch.device, seconds: float
) -> dict[str, float]:
    """Time `tuned` and then the `others`. The peak memory is taken before the others run."""
    times = beside_unit(tuned, device, seconds)
    result = times.named() | {"unit_seconds": times.unit_seconds, "peak_gib": peak_gib(device)}
    for name, work in others.items():
        result |= beside_unit(work, device, seconds).named(f"{name}_")
    return result


def time_step(
    name: str, execution: Execution, device: torch.device, seconds: float
) -> dict[str, float]:
    """Time a whole step: cutting a batch, the forward and backward passes, clipping and Adam.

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


def compare_graph(name: str, device: torch.device, seconds: float) -> dict[str, float]:
    """Train alike with and without a CUDA graph, and return the graph's time and the losses' gap.

    Dropout and the margins' noise are off, since the two need not draw the same numbers.
    """
    published, workload = PUBLISHED[name]
    settings = with_values(published, {"margin.noise": 0})
    torch.manual_seed(0)
    data = make_data(settings, workload, device, True)
    batches = [
        *itertools.islice(
            data.train.batches(np.arange(len(data.train)), settings.train.batch_size),
            COMPARED_STEPS,
        )
    ]
    losses = []
    for graphs in (False, True):
        torch.manual_seed(0)
        model = Model(settings, data.shapes).to(device)
        for module in model.modules():
            if isinstance(module, Dropout):
                module.rate = 0
        stepper = make_stepper(
            model, settings, data.vocabulary.counts, Execution(cuda_graphs=graphs)
        )
        if not stepper.rule.capturable:
            return {}
        losses.append(np.array([stepper.step(batch)["loss"].item() for batch in batches]))
    order = np.arange(settings.train.batch_size)
    times = beside_unit(lambda: stepper.step(data.train.batch(order)), device, seconds)
    return {
        "graph_seconds": times.seconds,
        "graph_loss_gap": np.abs(losses[1] / losses[0] - 1).max(),
    }


def time_features(device: torch.device, seconds: float) -> dict[str, float]:
    """Time encoding sixteen 512 × 512 JPEG files with ResNet18.

    The plain version takes one at a time.
    """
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
