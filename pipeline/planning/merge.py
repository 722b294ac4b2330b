"""A row's settings: its method's, then the profile's, the study's and its own."""

from typing import Any

from pipeline.config.params import Params, Profile, Recipe, Row, Study
from pipeline.config.registry import NETWORKS, network_of
from pipeline.config.settings import PIXELS, Features, Settings
from pipeline.errors import UserError, unknown
from pipeline.planning.conflicts import conflicts
from pipeline.user_code import is_code_name

ENSEMBLE = "an ensemble"  # in place of a method's name
_NOT_SETTINGS = {"extends", *Row.model_fields} - {*Settings.model_fields}


def merged(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in layer.items()
    }


def nested(key: str, value: Any) -> dict[str, Any]:
    """`train.epochs` and 3 as `{train: {epochs: 3}}`."""
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def at_full_size(settings: Settings, scaled: dict[str, Any]) -> Settings:
    """With the profile's `scaled` settings undone, apart from those that name stored features."""
    values = settings.model_dump(mode="json")
    for key in (key for key in scaled if not key.startswith(("features.", "text."))):
        values = merged(values, nested(key, scaled[key]))
    return Settings.model_validate(values)


def method_of(study: Study, row: Row, dataset: str) -> str:
    if row.averaged(dataset):
        return ENSEMBLE
    method = row.per_dataset.get(dataset, Recipe()).method or row.method or study.method
    if method is None:
        raise UserError("it has no `method`, and neither has its study")
    return method


def lineage(params: Params, method: str) -> list[str]:
    """The methods that `method` extends, from the most basic to itself."""
    chain: list[str] = []
    name: str | None = method
    while name is not None:
        if name not in params.methods:
            raise UserError(unknown("method", name, params.methods))
        if name in chain:
            raise UserError(f"the method '{name}' extends itself")
        chain.insert(0, name)
        name = params.methods[name].extends
    return chain


def _without_unused(settings: Settings) -> Settings:
    """Drop the inherited encoders and weights that a row has no use for, so none is fetched."""
    if settings.network not in NETWORKS and not is_code_name(settings.network):
        raise UserError(unknown("network", settings.network, NETWORKS))
    features, trunk, text = settings.features, settings.trunk, settings.text
    parts = network_of(settings).parts
    if "mevf" in parts:
        features = Features(encoder=PIXELS, size=features.size, window=features.window)
    elif features.regions:
        features = Features(regions=features.regions)
    if "bert" in parts:
        trunk = trunk.model_copy(update={"weights": None})
    if "words" not in parts:
        text = text.model_copy(update={"vectors": None})
    return settings.model_copy(update={"features": features, "trunk": trunk, "text": text})


def layered_settings(
    params: Params, profile: Profile, study: Study, row: Row, dataset: str = ""
) -> Settings:
    """Last comes what the row says for `dataset` alone."""
    if averaged := row.averaged(dataset):
        return Settings(ensemble=averaged)
    recipe = row.per_dataset.get(dataset, Recipe())
    chain = lineage(params, method_of(study, row, dataset))
    layers: list[Settings] = [params.methods[name] for name in chain]
    layers += [profile.methods[name] for name in chain if name in profile.methods]
    values: dict[str, Any] = {}
    for layer in [*layers, study.settings, row, recipe]:
        values = merged(values, layer.model_dump(exclude_unset=True, exclude=_NOT_SETTINGS))
    settings = Settings.model_validate(values)
    if isinstance(settings.ensemble, tuple):
        raise UserError("an `ensemble` of rows is set in a row, and not in a method or a study")
    if settings.prior:  # no other setting bears on it
        return Settings(prior=settings.prior, cp_split=settings.cp_split)
    return _without_unused(settings)


def row_settings(
    params: Params, profile: Profile, study: Study, row: Row, dataset: str = ""
) -> Settings:
    """The layered settings, which must work together."""
    settings = layered_settings(params, profile, study, row, dataset)
    if found := list(conflicts(settings.single)):
        raise UserError("; ".join(found))
    return settings
