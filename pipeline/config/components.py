"""What a method declares to the planner, in its folder's `declared.py`.

Code is named as text, so that planning need not import PyTorch.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pipeline.config.settings import Settings

Reads = tuple[str, ...] | Callable[[Settings], Iterable[str]]
"""The settings that something reads, as dotted keys or whole groups."""


@dataclass(frozen=True)
class NetworkEntry:
    """What planning must know about a network.

    Attributes:
        code: Its class.
        boxes: It predicts a box.
        switches: Which of `transport`, `asam`, `mho` and `gms` it supports.
        parts: Which of these it has: `tokens` (which a text encoder can feed), `coattention`,
            `trunk` (ViT blocks), `bert` (as many blocks, never pretrained), `pairs` (word i meets
            cell i), `chunks`, `gate` (GVLE's), `attention` (over the image), `branch`, `mevf`,
            `bias_model` (MSCD's), `words` (embeddings that word vectors can start) and `locator`
            (the box comes from a map over the cells).
        margin: Its fused feature is `width` wide, as the margin head needs.
        revision: Raise it when the behaviour changes. Without one, its source is hashed.
        reads: Beside its switches. None means that it may read any setting.
        base: The built-in network that a user's class inherits from.
    """

    code: str
    boxes: bool = False
    switches: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    margin: bool = True
    revision: int | None = None
    reads: Reads | None = None
    base: str | None = None


@dataclass(frozen=True)
class Component:
    """A further part of a run. Its name says which kind it is.

    | Name | `code` is |
    |---|---|
    | `loss/...` | A `Term` |
    | `update/...` | An `Update` |
    | `rates/...` | A function of the model and the settings, which gives groups their own rates |
    | `rows/...` | A function of the training rows, the settings and the seed, which changes them |
    | `pretraining/...` | The module that the `pretrain` stage runs |

    Attributes:
        used: Whether a run with these settings and this network has it.
        answers: It is a loss on the answer, of which a run has the first that it uses.
    """

    code: str
    revision: int | None
    used: Callable[[Settings, NetworkEntry], object]
    reads: Reads = ()
    answers: bool = False
