"""Settings that are each valid, but cannot work together. A method checks its own."""

from collections.abc import Iterator

from pipeline.config.base import dotted
from pipeline.config.common import CEDO_REGIONS, PIXELS
from pipeline.config.reading import KEYS, read_keys, supported_keys
from pipeline.config.registry import (
    METHODS,
    cache_built_in,
    network_of,
    parts_of,
    used_of_kind,
    users_classes,
)
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import Dataset
from pipeline.datasets.download.sources import REGIONS
from pipeline.errors import unknown
from pipeline.user_code import checked_options, load, own_options

SWITCHES = (
    *(key for key in KEYS if key.endswith(".enabled")),
    *(key for method in METHODS.values() for key in method.switches),
    "text.encoder",
)


def _unsupported(settings: Settings) -> Iterator[str]:
    """What is turned on, and the network would ignore."""
    supported = supported_keys(settings)
    for key in SWITCHES:
        if dotted(settings, key) and key not in supported:
            yield key.partition(".")[0] if key.endswith((".enabled", ".method")) else key
    if settings.features.encoder == PIXELS and not network_of(settings).pixels:
        yield f"features.encoder: {PIXELS}"


def _features(settings: Settings) -> Iterator[str]:
    features = settings.features
    if features.levels and features.levels[0] >= features.levels[1]:
        yield "features.levels must be [black, white], with black below white"
    if isinstance(features.encoder, str):
        return
    if features.finetune:
        yield "features.finetune takes one encoder, and not a list"
    if any(tower.encoder == PIXELS for tower in features.towers):
        yield f"`{PIXELS}` has no grid, so it cannot be joined"


def _answers(settings: Settings) -> Iterator[str]:
    answers, read = settings.answers, read_keys(settings)
    if answers.mismatched and (answers.soft or (settings.boxes and network_of(settings).boxes)):
        yield "the rows of answers.mismatched have neither votes nor boxes"
    if answers.as_typed and (answers.soft or answers.mismatched):
        yield "answers.as_typed goes with neither answers.soft nor answers.mismatched"
    if "answers.loss" not in read and (answers.smoothing or answers.loss == "binary"):
        yield "its method has its own answer loss, so it takes no answers.smoothing or binary loss"


def _users_classes(settings: Settings) -> Iterator[str]:
    classes = users_classes(settings)
    taken = {key for name, kind in classes.items() for key in own_options(name, kind)}
    if stray := [key for key in settings.options if key not in taken]:
        owners = " and ".join(classes) or f"the network '{settings.network}'"
        listed = ", ".join(sorted(taken)) or "none"
        yield f"{unknown('option', stray[0], taken)} (those of {owners}: {listed})"
        return
    for name, kind in classes.items():
        checked_options(name, kind, settings.options)
    if settings.update:
        for component in used_of_kind(settings, "update"):
            base = component.code()
            if not issubclass(load(settings.update, "update rule"), base):
                yield (
                    "its method has an update rule too; turn that off, or inherit from "
                    f"{base.__module__}:{base.__name__}"
                )


@cache_built_in
def conflicts(settings: Settings) -> tuple[str, ...]:
    if not settings.trained:
        return ()
    found = [
        f"the network '{settings.network}' does not support `{x}`" for x in _unsupported(settings)
    ]
    for part in parts_of(settings):
        found += part.problems()
    found += [*_features(settings), *_answers(settings), *_users_classes(settings)]
    vectors = settings.text.vectors and "text.vectors" in supported_keys(settings)
    if vectors and settings.text.tokenizer != "words":
        found.append(
            "word vectors are for whole words; for word pieces set `text: {vectors: null}`"
        )
    return tuple(dict.fromkeys(found))


def dataset_conflict(settings: Settings, name: str, dataset: Dataset) -> str | None:
    if not settings.trained:
        return None
    network = network_of(settings)
    regions = None if network.pixels else settings.features.regions
    if network.boxes and settings.boxes and not dataset.boxes:
        return f"'{settings.network}' learns boxes, and {name} has none; set `boxes: false`"
    if regions == CEDO_REGIONS and dataset.sources[0] not in REGIONS:
        return f"the CEDO authors have region features for SLAKE and VQA-RAD, and not for {name}"
    if not (dataset.pictures or regions):
        advice = "set `features: {regions: .}`, on a network that reads features"
        return f"{name} has no pictures: {advice}"
    return None
