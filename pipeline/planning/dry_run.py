"""Steps on a dummy batch, which count a network's cost and find mistakes in a user's class.

Counting is done on PyTorch's meta device, which computes nothing and takes no memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from pipeline.config.registry import needs_wide_joint, network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.contracts import Output, Shapes
from pipeline.errors import UserError
from pipeline.layers.words import WordEmbedding
from pipeline.planning.estimates import Size
from pipeline.training.dummy_data import dummy_batch, with_frozen_encoder
from pipeline.training.model import Model
from pipeline.training.step import Stepper
from pipeline.user_code import describe

MOST_PARAMETERS = 100e9
COUNTED_SAMPLES = 64


class _OutputCounter(TorchDispatchMode):
    """Counts the operations, and the values in the tensors that they make."""

    values = operations = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if not func.is_view:
            self.operations += 1
            outputs = result if isinstance(result, tuple | list) else [result]
            self.values += sum(x.numel() for x in outputs if isinstance(x, Tensor))
        return result


def _count_on(device: torch.device, settings: Settings, answers: int, channels: int) -> Size:
    with torch.random.fork_rng([]):
        batch, shapes, _ = dummy_batch(settings, COUNTED_SAMPLES, answers, channels, device)
        with device:
            model = Model(settings, shapes)
    parameters = sum(x.numel() for x in model.parameters())
    if parameters > MOST_PARAMETERS:
        raise UserError(
            f"its {parameters:.1e} parameters are past the limit of {MOST_PARAMETERS:.0e}"
        )
    model.to(device).eval().requires_grad_(False)
    with FlopCounterMode(display=False) as arithmetic, _OutputCounter() as outputs:
        model(batch.image, batch.questions)
    flops, values = arithmetic.get_total_flops() / COUNTED_SAMPLES, outputs.values / COUNTED_SAMPLES
    return Size(parameters=parameters, flops=flops, values=values, operations=outputs.operations)


def count_size(settings: Settings, answers: int, channels: int) -> Size:
    """A network that reads a tensor's value cannot use the meta device, so it gets the CPU."""
    for device in ("meta", "cpu"):
        try:
            return _count_on(torch.device(device), with_frozen_encoder(settings), answers, channels)
        except UserError:
            raise
        except Exception as error:  # the user's code, or a tensor of an impossible size
            cause = describe(error, next(iter(users_classes(settings)), settings.network))
    raise UserError(f"its network cannot take a step: {cause}")


SAMPLES, ANSWERS, CHANNELS = 5, 7, 512


@contextmanager
def _blaming(name: str, shapes: Shapes) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"'{name}' {error}") from None
    except Exception as error:  # it is the user's code
        raise UserError(
            f"'{name}' failed on a dummy batch of {SAMPLES} samples with {shapes.cells} cells, "
            f"{shapes.channels} channels and {shapes.answers} answers: {describe(error, name)}"
        ) from None


def _check_output(output: object, settings: Settings, shapes: Shapes) -> None:
    if not isinstance(output, Output):
        raise UserError(f"returns a {type(output).__name__}, and must return an `Output`")
    boxes = network_of(settings).boxes
    if output.box is not None and not boxes:
        raise UserError("returns a box, so its class must say `boxes = True`")
    width = (
        settings.width if needs_wide_joint(settings) else getattr(output.joint, "shape", [0])[-1]
    )
    logits = ("answers", shapes.answers)
    columns = {"logits": logits, "joint": ("width", width), "box": ("4", 4)}
    columns |= {"question_logits": logits, "image_logits": logits}
    columns |= {"attention": ("cells", shapes.cells)}
    needed = ["logits", "joint", "box"] if boxes and settings.boxes else ["logits", "joint"]
    for field, (meaning, size) in columns.items():
        value = getattr(output, field)
        found = tuple(value.shape) if isinstance(value, Tensor) else value
        if (field in needed or value is not None) and found != (SAMPLES, size):
            raise UserError(
                f"gives `{field}` the shape {found}, and it must be (batch, {meaning}), "
                f"here {SAMPLES, size}"
            )


def _check_losses(losses: object) -> None:
    named = losses if isinstance(losses, dict) else {}
    scalars = all(isinstance(x, Tensor) and not x.ndim for x in named.values())
    if not (scalars and any(str(name).startswith("loss_") for name in named)):
        raise UserError("must return a dictionary of scalar tensors, one of them named `loss_...`")


def dry_run(settings: Settings) -> None:
    settings = with_frozen_encoder(settings)
    batch, shapes, counts = dummy_batch(settings, SAMPLES, ANSWERS, CHANNELS, torch.device("cpu"))
    with _blaming(settings.network, shapes):
        model = Model(settings, shapes)
        if settings.text.vectors and not any(isinstance(x, WordEmbedding) for x in model.modules()):
            raise UserError("says that it reads text.vectors, so it needs a `WordEmbedding`")
        for training in (False, True):
            model.train(training)
            _check_output(model.network(batch.image, batch.questions), settings, shapes)
        output = model(batch.image, batch.questions)
    others = [name for name in (*settings.losses, settings.update) if name]
    with _blaming(", ".join(others) or settings.network, shapes):
        stepper = Stepper(model, settings, counts)
    users_terms = stepper.terms[len(stepper.terms) - len(settings.losses) :]
    for name, term in zip(settings.losses, users_terms, strict=True):
        with _blaming(name, shapes):
            _check_losses(term(output, batch.targets))
    with _blaming(settings.update or settings.network, shapes):
        torch.stack(list(stepper.step(batch).values()))
