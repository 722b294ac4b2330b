"""What a network costs, counted on the network itself. The meta device computes nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from pipeline.config.settings import Settings
from pipeline.planning.sizes import Size, Work
from pipeline.training.made_up import made_up_batch, with_frozen_encoder
from pipeline.training.model import Model
from pipeline.training.step import Stepper


class _Traffic(TorchDispatchMode):
    """Counts the operations that make a tensor, and the values that they write."""

    operations = values = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            made = result if isinstance(result, tuple | list) else [result]
            self.operations += 1
            self.values += sum(x.numel() for x in made if isinstance(x, torch.Tensor))
        return result


def _counted(call: Callable[[], object]) -> Work:
    """A user's class may read a value back, which ends the count early."""
    flops, traffic = FlopCounterMode(display=False), _Traffic()
    with flops, traffic, suppress(NotImplementedError, RuntimeError):
        call()
    return Work(flops=flops.get_total_flops(), values=traffic.values, operations=traffic.operations)


def count_size(settings: Settings, samples: int, answers: int, channels: int) -> Size:
    settings, meta = with_frozen_encoder(settings), torch.device("meta")
    with torch.random.fork_rng([]):
        batch, shapes, counts = made_up_batch(settings, samples, answers, channels, meta)
        with meta:
            model = Model(settings, shapes)
        stepper = Stepper(model.to(meta), settings, counts)
        step = _counted(lambda: [stepper.backward(batch, x) for x in range(stepper.rule.updates)])
        model.eval().requires_grad_(False)
        forward = _counted(lambda: model(batch.image, batch.questions))
    return Size(parameters=sum(x.numel() for x in model.parameters()), step=step, forward=forward)
