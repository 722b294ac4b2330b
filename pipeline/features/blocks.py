"""An image tower's repeated blocks, found without knowing its architecture.

Each library runs its own forward pass. Hooks stop it at a block, or start it from one.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from torch import Tensor, nn

_LISTS = (nn.Sequential, nn.ModuleList)


def find_blocks(module: nn.Module) -> Iterator[nn.Module]:
    """The outermost listed modules that are neither single layers nor stages of further blocks."""
    for child in module.children():
        listed = isinstance(module, _LISTS) and not isinstance(child, _LISTS)
        if listed and "Stage" not in type(child).__name__ and len([*child.parameters()]) > 2:
            yield child
        else:
            yield from find_blocks(child)


class _Reached(Exception):
    pass


def _stopping(
    register: Callable[..., Any], pick: Callable[..., Any], run: Callable[[], Any]
) -> Any:
    found = []

    def stop(_: nn.Module, *seen: Any) -> None:
        found.append(pick(*seen))
        raise _Reached

    with register(stop, with_kwargs=True), suppress(_Reached):
        run()
    return found[0][0] if isinstance(found[0], tuple) else found[0]


def input_of(block: nn.Module, run: Callable[[], Any]) -> Tensor:
    """What `run` gives to `block`. Nothing after that is computed."""
    return _stopping(block.register_forward_pre_hook, lambda args, _: args[0], run)


def output_of(block: nn.Module, run: Callable[[], Any]) -> Tensor:
    """What `block` gives within `run`. Nothing after that is computed."""
    return _stopping(block.register_forward_hook, lambda *seen: seen[-1], run)


def skip(blocks: list[nn.Module], run: Callable[[], Any]) -> None:
    """From now on these blocks compute nothing, and repeat what they give within `run`."""

    def keep(block: nn.Module, _: Any, output: Any) -> None:
        block.forward = lambda *_, **__: output

    for block in blocks:
        vars(block).pop("forward", None)
    hooks = [block.register_forward_hook(keep) for block in blocks]
    run()
    for hook in hooks:
        hook.remove()


def fed(block: nn.Module, given: Tensor, run: Callable[[], Tensor]) -> Tensor:
    """The result of `run` when `block` gets `given` in place of its input."""
    with block.register_forward_pre_hook(lambda _, args: (given, *args[1:])):
        return run()
