"""The parts of a network that mixed precision must leave alone."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def without_autocast() -> Iterator[None]:
    """Inside, an operation keeps its inputs' precision, on whichever device."""
    with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        yield
