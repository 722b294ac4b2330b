"""Checkpoints and kept weights, as safetensors files."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pipeline.console import say
from pipeline.store.digests import MadeFrom, is_fresh
from pipeline.store.documents import metadata_of, read_notes
from pipeline.store.files import atomic, make_way
from pipeline.training.outcome import Outcome
from pipeline.training.step import Stepper

Weights = dict[str, Tensor]


def on_cpu(tensors: Weights, copy: bool = True) -> Weights:
    """Without `copy`, a tensor on the CPU is taken as it is, unless it shares its memory.

    safetensors refuses tensors that do.
    """
    seen, result = set(), {}
    for name, tensor in tensors.items():
        block = tensor.untyped_storage().data_ptr() if tensor.is_cpu else None
        result[name] = tensor.to("cpu", copy=copy or block in seen).contiguous()
        seen.add(block)
    return result


def save_tensors(path: Path, tensors: Weights, notes: dict[str, Any]) -> None:
    Checkpoint(on_cpu(tensors, copy=False), notes).save(path)


def load_tensors(path: Path) -> tuple[Weights, dict[str, Any]]:
    notes = read_notes(path)
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}, notes  # noqa: SIM118


@dataclass(frozen=True)
class Checkpoint:
    """The state after an epoch. Random generators need none: every epoch seeds them."""

    tensors: Weights
    notes: dict[str, Any]

    @classmethod
    def of(
        cls, stepper: Stepper, outcome: Outcome, kept: Weights, made_from: MadeFrom, copy: bool
    ) -> Self:
        """Without `copy`, it must be saved before training goes on."""
        parts = {
            "model": stepper.model.state_dict(),
            "kept": kept,
            "average": stepper.average.weights,
        }
        parts |= {str(index): x for index, x in stepper.optimizer.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": x for part in parts for name, x in parts[part].items()}
        notes = {"made_from": made_from, "outcome": outcome.model_dump(mode="json")}
        return cls(on_cpu(tensors, copy), notes)

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            save_file(self.tensors, scratch, metadata_of(self.notes))


def resume(path: Path, stepper: Stepper, inputs: MadeFrom) -> tuple[Outcome, Weights] | None:
    """Restore `stepper` from the checkpoint, unless it is absent, damaged or stale."""
    if not path.exists():
        return None
    try:
        tensors, notes = load_tensors(path)
    except SafetensorError:
        say(f"{path} is damaged, so this run starts again.")
        make_way(path)
        return None
    if not is_fresh(notes["made_from"], inputs):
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
