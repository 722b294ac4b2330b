"""What a network costs, counted on the network itself.

That is done on PyTorch's meta device, which computes nothing and takes no memory.
"""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from pipeline.config.registry import users_classes
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.planning.sizes import Size, Work, samples_of
from pipeline.training.made_up import made_up_batch, with_frozen_encoder
from pipeline.training.model import Model
from pipeline.training.step import Stepper
from pipeline.user_code import describe

MOST_PARAMETERS = 100e9


class _Counter(TorchDispatchMode):
    """Adds up the work of every operation that makes a tensor.

    It has the formulas of PyTorch's `FlopCounterMode`, whose hooks fail under `autograd.grad`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.work = Work(flops=0, values=0, operations=0)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if formula := flop_registry.get(func.overloadpacket):
            self.work.flops += formula(*args, **kwargs, out_val=result)
        if not func.is_view:
            made = result if isinstance(result, tuple | list) else [result]
            self.work.operations += 1
            self.work.values += sum(x.numel() for x in made if isinstance(x, torch.Tensor))
        return result


def count_on(device: torch.device, settings: Settings, answers: int, channels: int) -> Size:
    settings = with_frozen_encoder(settings)
    with torch.random.fork_rng([]):
        samples = samples_of(settings)
        batch, shapes, counts = made_up_batch(settings, samples, answers, channels, device)
        with device:
            model = Model(settings, shapes)
        parameters = sum(x.numel() for x in model.parameters())
        if parameters > MOST_PARAMETERS:
            limit = f"{MOST_PARAMETERS:.0e}"
            raise UserError(f"its {parameters:.1e} parameters are past the limit of {limit}")
        stepper = Stepper(model.to(device), settings, counts)
        with _Counter() as step:
            for update in range(stepper.rule.updates):
                stepper.backward(batch, update)
        model.eval().requires_grad_(False)
        with _Counter() as forward:
            model(batch.image, batch.questions)
    return Size(parameters=parameters, step=step.work, forward=forward.work)


def count_size(settings: Settings, answers: int, channels: int) -> Size:
    """A step that reads a value back cannot run on the meta device, and is counted on the CPU."""
    for device in ("meta", "cpu"):
        try:
            return count_on(torch.device(device), settings, answers, channels)
        except UserError:
            raise
        except Exception as error:  # the user's code, or a tensor of an impossible size
            cause = describe(error, next(iter(users_classes(settings)), settings.network))
    raise UserError(f"its network cannot take a step: {cause}")
