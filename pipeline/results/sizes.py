"""What to call the size of some runs. The label follows their resolved settings."""

from collections.abc import Collection
from functools import cache, reduce
from typing import Any

from pipeline.config.base import dotted
from pipeline.config.layers import merged
from pipeline.config.loading import recipes
from pipeline.config.params import Method
from pipeline.config.plan_files import Run
from pipeline.config.settings import Settings

SYNTHETIC, REDUCED, PUBLISHED = "synthetic data", "reduced size", "published size"
_SIZE_KEYS = ("network", "width", "train.epochs", "trunk.layers", "trunk.weights")


def _size(settings: Settings) -> tuple[Any, ...]:
    return tuple(dotted(settings, key) for key in _SIZE_KEYS)


@cache
def _published_sizes() -> set[tuple[Any, ...]]:
    """Those of the packaged methods in the papers' tables."""
    from pipeline.config.used_settings import without_unread

    methods, names = recipes()["methods"], set()
    for study in (study for study in recipes()["studies"].values() if "paper" in study):
        names |= {(x or {}).get("method") for x in (study, *study.get("rows", {}).values())}
    sizes = set()
    for name in names - {None}:
        layers: list[dict[str, Any]] = []
        while name:
            method = Method.model_validate(methods[name])
            layers.insert(0, method.stated())
            name = method.extends
        sizes.add(_size(without_unread(Settings.model_validate(reduce(merged, layers)))))
    return sizes


def size_label(runs: Collection[Run], scaled: Collection[str]) -> str:
    """`scaled` names the runs that their profile has scaled down."""
    if any(run.synthetic for run in runs):
        return SYNTHETIC
    if any(run.id in scaled for run in runs):
        return REDUCED
    trained = [x.settings for run in runs for x in run.networks if x.settings.trained]
    if not trained:
        return "no training"
    if all(_size(settings) in _published_sizes() for settings in trained):
        return PUBLISHED
    sizes = {f"width {settings.width}, {settings.train.epochs} epochs" for settings in trained}
    return sizes.pop() if len(sizes) == 1 else "mixed sizes"
