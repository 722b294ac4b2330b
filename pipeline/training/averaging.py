"""A running average of a model's weights, which is scored and kept in their place."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


class Average:
    """Each step keeps a share `decay` of it, and less at first. With 0 there is none."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.decay = decay
        self.live = dict(model.named_parameters()) if decay else {}
        self.weights = {name: x.detach().clone() for name, x in self.live.items()}

    def update(self, step: int) -> None:
        """`step` counts from 0, over all epochs."""
        if self.live:
            mix = get_ema_multi_avg_fn(min(self.decay, step / (step + 9)))
            mix([*self.weights.values()], [*self.live.values()], None)

    @torch.no_grad()
    def _swap(self) -> None:
        for name, live in self.live.items():
            was = live.clone()
            live.copy_(self.weights[name])  # in place, since a CUDA graph knows them by address
            self.weights[name] = was

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()
