"""The settings that a run reads. Changing any other changes nothing in its result."""

from collections.abc import Collection, Iterator
from typing import Any

from pipeline.config.base import flat, nested
from pipeline.config.common import PIXELS, Features, Train
from pipeline.config.registry import cache_built_in, network_of, parts_of, users_classes
from pipeline.config.settings import Settings
from pipeline.user_code import is_code_name, load

KEYS = tuple(flat(Settings().model_dump()))
"""All but those under `options`, which are checked against the classes that take them."""


def _image_keys(settings: Settings) -> Iterator[str]:
    if network_of(settings).pixels:
        yield from ("features.size", "features.window", "features.levels")
    elif settings.features.regions:
        yield "features.regions"
    else:
        yield from (f"features.{key}" for key in Features.keys_read(settings.features))
        if settings.features.finetune:
            yield "train.encoder_rate"


def _loop_keys(settings: Settings) -> Iterator[str]:
    yield from ("network", "losses", "update", "blind", "ensemble", "text.length")
    yield from (f"train.{key}" for key in Train.model_fields if key != "encoder_rate")
    yield from ("answers.soft", "answers.least_rows", "answers.classes", "answers.as_typed")
    yield from _image_keys(settings)
    if not settings.text.encoder:
        yield "text.tokenizer"
        if settings.text.tokenizer == "wordpiece":
            yield "text.pieces"


def _stated_keys(network: str) -> set[str] | None:
    """What a user's network says that it reads, as keys or whole groups. None means any."""
    stated = load(network, "network").reads
    if stated is None:
        return None
    keys = {key for key in KEYS if key in stated or key.partition(".")[0] in stated}
    return keys | {"text.without_vector"} if "text.vectors" in keys else keys


@cache_built_in
def supported_keys(settings: Settings) -> frozenset[str]:
    """The keys that the run is known to act on. A user's class counts with those that it states."""
    keys = set(_loop_keys(settings))
    for part in parts_of(settings):
        keys.update(type(part).keys_read(part))
    if is_code_name(settings.network):
        keys |= _stated_keys(settings.network) or set()
    return frozenset(keys)


def _open_keys(settings: Settings) -> set[str]:
    """All that a user's class could read. Word vectors reach only a network that asks for them."""
    return {
        key
        for key in KEYS
        if not key.startswith(("text.vectors", "model", "endpoint", "generate."))
    } | supported_keys(settings)


def _may_read_any(settings: Settings) -> bool:
    """Of a user's classes, only a network can say what it reads."""
    if settings.losses or settings.update:
        return True
    return is_code_name(settings.network) and _stated_keys(settings.network) is None


def read_keys(settings: Settings, built: bool = False) -> list[str]:
    """`built` says that the dataset goes through the CP builder."""
    settings = settings.single
    read: Collection[str]
    if settings.model:
        read = {
            "model",
            "endpoint",
            "blind",
            "boxes",
            *(x for x in KEYS if x.startswith("generate.")),
        }
    elif not settings.trained:
        read = {key for key in ("made_elsewhere", "ensemble", "prior") if getattr(settings, key)}
    elif _may_read_any(settings):
        read = _open_keys(settings)
    else:
        read = supported_keys(settings)
    return [key for key in KEYS if (built if key.startswith("cp_split.") else key in read)]


@cache_built_in
def without_unread(settings: Settings, built: bool = False) -> Settings:
    """With every key that the run does not read at its default, so that equal runs look equal."""
    keys = {*read_keys(settings, built), "ensemble"}
    trained = settings.single.trained
    if trained and users_classes(settings):  # its `reads` may be incomplete, so none is dropped
        unsure = _open_keys(settings.single)
        keys |= {key for key in unsure if not key.startswith(("cp_split.", "features."))}
    values = flat(settings.model_dump(mode="json", exclude={"options"}))
    kept = {key: value for key, value in values.items() if key in keys}
    if trained:
        kept["options"] = settings.options
        if network_of(settings).pixels:
            kept["features.encoder"] = PIXELS
    return Settings.model_validate(nested(kept))


def changed_values(settings: Settings, base: Settings) -> dict[str, Any]:
    """The settings that the run reads, where they differ from `base`'s."""
    used = used_values(settings, built=True)
    return {key: value for key, value in settings.unlike(base).items() if key in used}


def used_values(settings: Settings, built: bool = False) -> dict[str, Any]:
    """The settings that the run reads, by dotted key, with its options."""
    read = set(read_keys(settings, built))
    values = flat(settings.model_dump(mode="json"))
    return {key: x for key, x in values.items() if key in read or key.startswith("options.")}
