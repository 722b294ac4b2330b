"""A row's settings, from the layers that state them, and a study's sweeps as rows.

A later layer wins: the method, the profile's scaling, the study, the row. The one exception is a
value that the user gives a method, which also wins over a packaged profile.
"""

from functools import reduce
from typing import Any, NamedTuple

from pydantic import ValidationError

from pipeline.config.base import flat, nested
from pipeline.config.loading import explain
from pipeline.config.params import Params
from pipeline.config.plan_files import SweepPoint
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, RowSettings, Study
from pipeline.errors import UserError, unknown

ENSEMBLE, MODEL = "an ensemble", "a generative model"  # in place of a method's name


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
    on_dataset = row.per_dataset.get(dataset)
    method = (on_dataset and on_dataset.method) or row.method
    if not method and (row.model or (on_dataset and on_dataset.model)):
        return MODEL
    method = method or study.method or (study.settings.model and MODEL)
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


class Source(NamedTuple):
    """Nested settings, and the path of keys under which they are stated."""

    path: tuple[str, ...]
    values: dict[str, Any]


def last_stated(sources: list[Source]) -> dict[str, tuple[tuple[str, ...], Any]]:
    """By dotted key, the path of the last source that states it, and its value there."""
    return {key: (x.path, value) for x in sources for key, value in flat(x.values).items()}


def method_sources(params: Params, method: str, scaled: bool = True) -> list[Source]:
    """The layers of a method and of those that it extends, with the profile's scaling."""
    chain = [] if method == MODEL else lineage(params, method)
    methods = [Source(("methods", name), params.methods[name].stated()) for name in chain]
    if not scaled:
        return methods
    in_profile = params.profiles[params.profile].methods
    scaling = [
        Source(("profiles", params.profile, "methods", name), in_profile[name].stated())
        for name in chain
        if name in in_profile
    ]
    overriding = []
    if any(params.states("methods", name) for name in chain):
        scaled_at = last_stated(scaling)
        for key, (path, value) in last_stated(methods).items():
            keys = key.split(".")
            is_packaged_scaling = key in scaled_at and not params.states(*scaled_at[key][0], *keys)
            if is_packaged_scaling and params.states(*path, *keys):
                overriding.append(Source(path, nested({key: value})))
    return [*methods, *scaling, *overriding]


def row_sources(study: Study, row: Row, dataset: str) -> list[Source]:
    """What the study and the row state. The paths start inside the study."""
    sources = [Source(("settings",), study.settings.stated()), Source(("row",), row.stated())]
    if dataset in row.per_dataset:
        sources.append(Source(("row", "per_dataset", dataset), row.per_dataset[dataset].stated()))
    return sources


def settings_from(sources: list[Source]) -> Settings:
    settings = Settings.model_validate(reduce(merged, (source.values for source in sources)))
    if isinstance(settings.ensemble, tuple):
        raise UserError("an `ensemble` of rows is set in a row, and not in a method or a study")
    if settings.model and settings.ensemble:
        raise UserError("an ensemble is made from weights, and a `model` has none of ours")
    if settings.prior:  # no other setting bears on it
        return Settings(prior=settings.prior, cp_split=settings.cp_split)
    return settings


def row_settings(
    params: Params, study: Study, row: Row, dataset: str = "", scaled: bool = True
) -> Settings:
    if averaged := row.averaged(dataset):
        return Settings(ensemble=averaged)
    of_method = method_sources(params, method_of(study, row, dataset), scaled)
    return settings_from([*of_method, *row_sources(study, row, dataset)])


def with_row_values(row: Row, values: dict[str, Any]) -> Row:
    try:
        change = Row.model_validate(nested(values)).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UserError(explain(error, "")) from None
    return Row.model_validate(merged(row.model_dump(exclude_unset=True), change))


def _with_members_at(row: Row, point: str) -> Row:
    """An ensemble of rows averages them at the same point of the sweep."""

    def moved(on_dataset: RowSettings) -> dict[str, Any]:
        named = on_dataset.ensemble
        return (
            {"ensemble": tuple(f"{x} {point}" for x in named)} if isinstance(named, tuple) else {}
        )

    per_dataset = {name: x.model_copy(update=moved(x)) for name, x in row.per_dataset.items()}
    return row.model_copy(update=moved(row) | {"per_dataset": per_dataset})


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
                varied = row if row.averaged("") else with_row_values(row, {key: value})
                rows[name] = _with_members_at(varied, f"{key}={value}")
                points[name] = SweepPoint(row=base or study.method or "", key=key, value=str(value))
    return rows, points
