"""One step on a made-up batch, so that a mistake in a user's class shows before anything trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from pipeline.config.registry import needs_wide_joint, network_of
from pipeline.config.settings import Settings
from pipeline.contracts import Output, Shapes
from pipeline.errors import UserError
from pipeline.layers.words import WordEmbedding
from pipeline.training.made_up import made_up_batch, with_frozen_encoder
from pipeline.training.model import Model
from pipeline.training.step import Stepper
from pipeline.user_code import describe

SAMPLES, ANSWERS, CHANNELS = 5, 7, 512


@contextmanager
def _blaming(name: str, shapes: Shapes) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"'{name}' {error}") from None
    except Exception as error:  # it is the user's code
        raise UserError(
            f"'{name}' failed on a made-up batch of {SAMPLES} samples with {shapes.cells} cells, "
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
    batch, shapes, counts = made_up_batch(settings, SAMPLES, ANSWERS, CHANNELS, torch.device("cpu"))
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
