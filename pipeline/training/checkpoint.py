"""Checkpoints and kept weights, as safetensors files."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.files import atomic
from pipeline.training.outcome import Outcome
from pipeline.training.step import Stepper

FORMAT = 1
Weights = dict[str, Tensor]


def save_tensors(path: Path, tensors: Weights, notes: dict[str, Any]) -> None:
    # Copies, because cuDNN keeps a GRU's weights in one shared block, which safetensors refuses.
    apart = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        save_file(apart, scratch, {"format": str(FORMAT), "notes": json.dumps(notes)})


def load_tensors(path: Path) -> tuple[Weights, dict[str, Any]]:
    with safe_open(path, "pt") as file:
        if int(file.metadata()["format"]) > FORMAT:
            raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        return tensors, json.loads(file.metadata()["notes"])


def save_checkpoint(
    path: Path, stepper: Stepper, outcome: Outcome, kept: Weights, code: str
) -> None:
    """Random generators need no saving, since every epoch seeds them."""
    parts = {"model": stepper.model.state_dict(), "kept": kept, "average": stepper.average.weights}
    parts |= {str(index): state for index, state in stepper.optimizer.state_dict()["state"].items()}
    tensors = {f"{part}/{name}": x for part, named in parts.items() for name, x in named.items()}
    save_tensors(path, tensors, {"code": code, "outcome": outcome.model_dump(mode="json")})


def resume(path: Path, stepper: Stepper, code: str) -> tuple[Outcome, Weights] | None:
    """Restore `stepper` from the checkpoint, unless it is absent, damaged or from other code."""
    if not path.exists():
        return None
    try:
        tensors, notes = load_tensors(path)
    except SafetensorError:
        say(f"{path} is damaged, so this run starts again.")
        return None
    if notes["code"] != code:
        return None
    parts: dict[str, Weights] = defaultdict(dict)
    for key, tensor in tensors.items():
        part, _, name = key.partition("/")
        parts[part][name] = tensor
    stepper.model.load_state_dict(parts.pop("model"))
    kept = parts.pop("kept", {})
    for name, average in parts.pop("average", {}).items():
        stepper.average.weights[name].copy_(average)
    state = {int(index): values for index, values in parts.items()}
    stepper.optimizer.load_state_dict(stepper.optimizer.state_dict() | {"state": state})
    return Outcome.model_validate(notes["outcome"]), kept
