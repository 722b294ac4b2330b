"""Lets several backward passes through one layer share the work."""

from dataclasses import dataclass, field

from torch import Tensor

Cotangents = tuple[Tensor | None, ...]


@dataclass
class Deferral:
    """While `holding`, a pass stops at the layer. The next pass takes the held ones along.

    Attributes:
        to_inputs: Add the held passes' gradients to the one that leaves by the layer's input.
            Otherwise they reach only the layer's own parameters.
        held: What each held pass brought to the layer's outputs, by the key in `holding`.
        gradients: By the same keys, what those passes give the layer's parameters.
    """

    holding: int | None = None
    to_inputs: bool = False
    held: dict[int, Cotangents] = field(default_factory=dict)
    gradients: dict[int, dict[Tensor, Tensor]] = field(default_factory=dict)
