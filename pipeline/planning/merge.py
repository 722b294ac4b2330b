"""A row's settings: its method's, then the profile's, the study's and its own."""

from typing import Any

from pipeline.config.base import nested
from pipeline.config.params import Params, Profile
from pipeline.config.settings import Settings
from pipeline.config.studies import Recipe, Row, Study
from pipeline.errors import UserError, unknown

ENSEMBLE = "an ensemble"  # in place of a method's name
_NOT_SETTINGS = {"extends", *Row.model_fields} - {*Settings.model_fields}


def merged(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in layer.items():
        both_groups = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_groups else value
    return result


def with_values(settings: Settings, values: dict[str, Any]) -> Settings:
    """`values` are by keys such as `train.epochs`."""
    return Settings.model_validate(merged(settings.model_dump(mode="json"), nested(values)))


def at_full_size(settings: Settings, scaled: dict[str, Any]) -> Settings:
    """With the profile's `scaled` settings undone, apart from those that name stored features."""
    undone = {key: x for key, x in scaled.items() if not key.startswith(("features.", "text."))}
    return with_values(settings, undone)


def method_of(study: Study, row: Row, dataset: str) -> str:
    if row.averaged(dataset):
        return ENSEMBLE
    recipe = row.per_dataset.get(dataset)
    method = (recipe and recipe.method) or row.method or study.method
    if not method:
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


def row_layers(study: Study, row: Row, dataset: str) -> list[Settings]:
    """What the study and the row spell out. Last comes what the row says for `dataset` alone."""
    return [study.settings, row, row.per_dataset.get(dataset, Recipe())]


def layered_settings(
    params: Params, profile: Profile, study: Study, row: Row, dataset: str = ""
) -> Settings:
    if averaged := row.averaged(dataset):
        return Settings(ensemble=averaged)
    chain = lineage(params, method_of(study, row, dataset))
    layers: list[Settings] = [params.methods[name] for name in chain]
    layers += [profile.methods[name] for name in chain if name in profile.methods]
    values: dict[str, Any] = {}
    for layer in [*layers, *row_layers(study, row, dataset)]:
        values = merged(values, layer.model_dump(exclude_unset=True, exclude=_NOT_SETTINGS))
    settings = Settings.model_validate(values)
    if isinstance(settings.ensemble, tuple):
        raise UserError("an `ensemble` of rows is set in a row, and not in a method or a study")
    if settings.prior:  # no other setting bears on it
        return Settings(prior=settings.prior, cp_split=settings.cp_split)
    return settings
