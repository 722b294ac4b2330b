"""The settings that a run reads. Changing any other changes nothing in its result."""

from collections.abc import Iterator
from functools import cache

from pipeline.config.base import flat, nested
from pipeline.config.common import PIXELS, Features, Train
from pipeline.config.registry import network_of, parts_of, users_classes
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


def _built_in_keys(settings: Settings) -> set[str]:
    keys = set(_loop_keys(settings))
    for part in parts_of(settings):
        keys.update(type(part).keys_read(part))
    return keys


def _stated_keys(network: str) -> set[str] | None:
    """What a user's network says that it reads, as keys or whole groups. None means any."""
    stated = load(network, "network").reads
    if stated is None:
        return None
    keys = {key for key in KEYS if key in stated or key.partition(".")[0] in stated}
    return keys | {"text.without_vector"} if "text.vectors" in keys else keys


def supported_keys(settings: Settings) -> set[str]:
    """The keys that the run is known to act on. A user's class counts with those that it states."""
    keys = _built_in_keys(settings)
    if is_code_name(settings.network):
        keys |= _stated_keys(settings.network) or set()
    return keys


def _open_keys(settings: Settings) -> set[str]:
    """All that a user's class could read. Word vectors reach only a network that asks for them."""
    return {key for key in KEYS if key != "text.vectors"} | supported_keys(settings)


def read_keys(settings: Settings, built: bool = False) -> list[str]:
    """`built` says that the dataset goes through the CP builder."""
    settings = settings.single
    if not settings.trained:
        read = {key for key in ("made_elsewhere", "ensemble", "prior") if getattr(settings, key)}
    elif (
        settings.losses
        or settings.update
        or (is_code_name(settings.network) and _stated_keys(settings.network) is None)
    ):
        read = _open_keys(settings)
    else:
        read = supported_keys(settings)
    return [key for key in KEYS if (built if key.startswith("cp_split.") else key in read)]


def _reduced(settings: Settings, built: bool) -> Settings:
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


_reduced_built_in = cache(_reduced)


def without_unread(settings: Settings, built: bool = False) -> Settings:
    """With every key that the run does not read at its default, so that equal runs look equal."""
    return (_reduced if users_classes(settings) else _reduced_built_in)(settings, built)
