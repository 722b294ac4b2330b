"""The part of an image encoder that is trained, from the stored input of its first block."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from pipeline.config.common import Features
from pipeline.errors import UserError
from pipeline.features.encoder import ImageEncoder, open_encoder


def _skip(blocks: list[nn.Module], run: Callable[[], Any]) -> None:
    """Make these blocks compute nothing from now on, and repeat their outputs within `run`."""

    def keep(block: nn.Module, _: Any, output: Any) -> None:
        block.forward = lambda *_, **__: output

    for block in blocks:
        vars(block).pop("forward", None)
    hooks = [block.register_forward_hook(keep) for block in blocks]
    run()
    for hook in hooks:
        hook.remove()


def _run_with_input(block: nn.Module, given: Tensor, run: Callable[[], Tensor]) -> Tensor:
    """Return the result of `run` when `block` gets `given` in place of its input."""
    with block.register_forward_pre_hook(lambda _, args: (given, *args[1:])):
        return run()


class _UpperBlocks(nn.Module):
    """The library's whole model, whose frozen blocks are skipped. Its stem sees one blank image."""

    def __init__(self, encoder: ImageEncoder) -> None:
        super().__init__()
        self.encoder, self.model, self.count = encoder, encoder.model, encoder.settings.finetune

    @torch.no_grad()
    def move_to(self, device: torch.device) -> None:
        self.encoder.to(device)
        self.blank = torch.zeros(1, 3, *self.encoder.settings.size, device=device)
        if self.count != "all":
            _skip(self.encoder.blocks[: -self.count], partial(self.encoder.forward, self.blank))

    def forward(self, below: Tensor) -> Tensor:
        if self.count == "all":
            return self.encoder.forward(self.encoder.standardised(below))
        first = self.encoder.blocks[-self.count]
        return _run_with_input(first, below, partial(self.encoder.forward, self.blank))


class TunedEncoder(nn.Module):
    """The trainable blocks. It holds only their weights, so a checkpoint has no frozen ones.

    The encoder stays as in evaluation: no dropout, and batch norms keep their statistics.
    """

    def __init__(self, features: Features) -> None:
        super().__init__()
        with torch.random.fork_rng([]):  # how many numbers a library draws must not affect a run
            encoder = open_encoder(features, torch.device("cpu"))
        assert isinstance(encoder, ImageEncoder)
        noise = np.random.default_rng(0).integers(256, size=(2, *features.size, 3), dtype=np.uint8)
        expected = encoder.maps(noise)
        below = encoder.below(noise)
        above = _UpperBlocks(encoder)
        self.grid, self.shape, self.channels = features.grid, below.shape[1:], expected.shape[1]
        above.move_to(torch.device("cpu"))
        weights = {name: x.clone().requires_grad_() for name, x in above.named_parameters()}
        try:
            with torch.enable_grad():
                maps = functional_call(above, weights, below)
                maps.sum().backward()
            torch.testing.assert_close(maps, expected, atol=1e-2, rtol=1e-2)
        except (AssertionError, RuntimeError):
            raise UserError(
                f"'{features.name}' cannot be cut at that block; use `finetune: all`"
            ) from None
        self.names = [name for name, x in weights.items() if x.grad is not None]
        self.weights = nn.ParameterList(weights[name].detach().contiguous() for name in self.names)
        self._above = (above,)  # in a tuple, so that it is no submodule

    def forward(self, stored: Tensor) -> Tensor:
        """Map the stored output of `ImageEncoder.encode` to (images, cells, channels)."""
        (above,) = self._above
        if above.blank.device != stored.device:
            with torch.autocast("cuda", enabled=False):
                above.move_to(stored.device)
        weights = dict(zip(self.names, self.weights, strict=True))
        maps = functional_call(above, weights, stored.reshape(-1, *self.shape))
        return F.adaptive_avg_pool2d(maps.float(), self.grid).flatten(2).mT
