"""A row's settings, fitted to a user's dataset so that none of it is lost on the way in."""

from collections.abc import Callable, Collection
from typing import Any

from pipeline.config.common import GLOVE, Text
from pipeline.config.reading import supported_keys
from pipeline.config.registry import network_of
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import Catalogue
from pipeline.errors import UserError
from pipeline.planning.merge import with_values

MOST_TOKENS = 512
Longest = Callable[[str, Text], int]
"""Gives the most tokens that a question of an own dataset has, with a tokeniser's settings."""


def _as_read(settings: Settings) -> Text:
    vectors = settings.text.vectors if "text.vectors" in supported_keys(settings) else None
    return settings.text.model_copy(update={"vectors": vectors})


def fitted(
    settings: Settings,
    name: str,
    datasets: Catalogue,
    stated: Collection[str],
    longest: Longest,
    chosen: bool = True,
) -> Settings:
    """`stated` are the keys that the study or the row spells out, which always stand.

    A study that is not `chosen` by `only` is never refused for a question that it would cut.
    """
    dataset, single = datasets[name], settings.single
    if not single.trained:
        return settings
    changes: dict[str, Any] = {}
    if own := dataset.own:
        if network_of(single).boxes and not dataset.boxes:
            changes["boxes"] = False
        if own.entry.window and not settings.features.window:
            changes["features.window"] = own.entry.window
        if own.levels and not settings.features.levels:
            changes["features.levels"] = own.levels
        if settings.text.vectors == GLOVE and "text.vectors" not in stated:
            changes["text.vectors"] = None  # it has only SLAKE's and VQA-RAD's words
    if changes:
        settings = with_values(settings, changes)
    scored = [datasets[x] for x in (name, *dataset.also_scored) if datasets[x].own]
    if not scored or "text.length" in stated:
        return settings
    needed = max(longest(each.sources[0], _as_read(settings.single)) for each in scored)
    if dataset.own and settings.text.length <= needed < MOST_TOKENS:
        # The spare place tells `predict` that no training question was cut.
        return with_values(settings, {"text.length": needed + 1})
    if needed > settings.text.length and chosen:
        raise UserError(
            f"a question of {' or '.join(x.title for x in scored)} has {needed} tokens, and the "
            f"row reads {settings.text.length}. Set text.length in the row or its study, to at "
            f"most {MOST_TOKENS}"
        )
    return settings
