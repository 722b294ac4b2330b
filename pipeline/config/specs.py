"""How a method describes itself to the planner, in its folder's `spec.py`.

A spec reaches its classes through functions such as `lambda: otas.Otas`. Each method's package
imports them on first use, so that planning needs no PyTorch.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from pipeline.config.base import Group, Strict


class Part(Group):
    """The settings that one network, loss or update rule reads. It is given no others.

    Its fields have the names of params.yaml's keys, and the planner learns from them what an edit
    can change.
    """

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)

    @classmethod
    def of(cls, settings: BaseModel) -> Self:
        return cls.model_validate(settings)

    def problems(self) -> Iterator[str]:
        """Why these settings cannot work together."""
        yield from ()

    def pretrained_models(self) -> list[str]:
        """What it loads from the hub or from a folder."""
        return []

    def remarks(self) -> list[str]:
        """What a table must say of a row with these settings."""
        return []


class Switch(Part):
    """Of a group such as `transport`, only whether it is on."""

    enabled: bool


PartType = TypeVar("PartType", bound=Part)


@dataclass(frozen=True)
class Pretraining(Generic[PartType]):
    """What the `pretrain` stage makes for a network, once for each dataset.

    Attributes:
        code: Gives a function of the training rows, their images' features and the settings. That
            returns the weights for the network's `start_from`, and its losses at each step.
        steps: How many training steps that is worth, for the estimate of time.
    """

    name: str
    code: Callable[[], Any]
    settings: type[PartType]
    steps: Callable[[PartType], int]
    revision: int = 1


@dataclass(frozen=True)
class Component(Generic[PartType]):
    """A further part of a run. Its name says which kind it is.

    | Name | `code` gives |
    |---|---|
    | `loss/...` | A `Term` |
    | `update/...` | An `Update` |
    | `rates/...` | A function of the network and the settings, which gives groups their own rates |
    | `rows/...` | A function of the training rows, the settings and the seed, which changes them |

    Attributes:
        used: Whether these settings turn it on.
        fits: Whether it works with a network that does not list it.
        answers: It is a loss on the answer, of which a run has one.
        revision: Raise it when the behaviour changes.
    """

    name: str
    code: Callable[[], Any]
    settings: type[PartType]
    used: Callable[[PartType], object] = lambda _: True
    fits: Callable[["NetworkSpec"], bool] = lambda _: False
    answers: bool = False
    revision: int = 1


@dataclass(frozen=True)
class NetworkSpec:
    """What planning must know about a network.

    Attributes:
        code: Gives its class.
        components: Those that go with this network, beside those that fit any.
        boxes: It predicts a box.
        attention: It gives a map over the image's cells.
        pixels: It reads the grey image, and no encoder's features.
        wide_joint: Its fused feature is `width` wide.
        modalities: It tells its question, image and classifier parameters apart.
        revision: Raise it when the behaviour changes.
    """

    name: str
    code: Callable[[], Any]
    settings: type[Part]
    components: tuple[Component[Any], ...] = ()
    pretraining: Pretraining[Any] | None = None
    boxes: bool = False
    attention: bool = False
    pixels: bool = False
    wide_joint: bool = True
    modalities: bool = False
    revision: int = 1


@dataclass(frozen=True)
class MethodSpec:
    """All that one folder adds.

    Attributes:
        keys: Its groups of params.yaml's keys.
        switches: Beside each `enabled`, the keys that turn something on. A network that does not
            read such a key is refused, even if the row only inherits it.
        figures: The kinds of figure that show one of its groups at work, each with that group.
    """

    keys: dict[str, type[Strict]] = field(default_factory=dict)
    networks: tuple[NetworkSpec, ...] = ()
    components: tuple[Component[Any], ...] = ()
    switches: tuple[str, ...] = ()
    figures: dict[str, str] = field(default_factory=dict)


def any_network(_: NetworkSpec) -> bool:
    return True
