"""A row's settings, from the layers that state them, and a study's sweeps as rows."""

from typing import Any

from pydantic import ValidationError

from pipeline.config.base import nested
from pipeline.config.loading import explain
from pipeline.config.params import Params, Profile
from pipeline.config.plan_files import SweepPoint
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, RowSettings, Study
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
    return [study.settings, row, row.per_dataset.get(dataset, RowSettings())]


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


def _with(row: Row, key: str, value: Any) -> Row:
    try:
        change = Row.model_validate(nested({key: value})).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UserError(explain(error, "")) from None
    return Row.model_validate(merged(row.model_dump(exclude_unset=True), change))


def _with_members_at(row: Row, point: str) -> Row:
    """An ensemble of rows averages them at the same point of the sweep."""

    def moved(recipe: RowSettings) -> dict[str, Any]:
        named = recipe.ensemble
        return (
            {"ensemble": tuple(f"{x} {point}" for x in named)} if isinstance(named, tuple) else {}
        )

    recipes = {name: x.model_copy(update=moved(x)) for name, x in row.per_dataset.items()}
    return row.model_copy(update=moved(row) | {"per_dataset": recipes})


def sweep_rows(study: Study) -> tuple[dict[str, Row], dict[str, SweepPoint]]:
    """Every row at every value of each sweep, one setting at a time.

    A study without rows sweeps its method, and the new rows are named by setting and value alone.
    """
    if not study.sweeps:
        return study.rows, {}
    rows, points = {}, {}
    for base, row in (study.rows or {"": Row()}).items():
        if row.predictions:  # it has no settings to vary
            rows[base] = row
            continue
        for key, values in study.sweeps.items():
            for value in values:
                name = f"{base} {key}={value}".lstrip()
                varied = row if row.averaged("") else _with(row, key, value)
                rows[name] = _with_members_at(varied, f"{key}={value}")
                points[name] = SweepPoint(row=base or study.method or "", key=key, value=str(value))
    return rows, points
