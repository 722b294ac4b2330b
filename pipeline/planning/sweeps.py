"""A study's sweeps as rows."""

from typing import Any

from pydantic import ValidationError

from pipeline.config.base import nested
from pipeline.config.loading import explain
from pipeline.config.plan_files import SweepPoint
from pipeline.config.studies import Recipe, Row, Study
from pipeline.errors import UserError
from pipeline.planning.merge import merged


def _with(row: Row, key: str, value: Any) -> Row:
    try:
        change = Row.model_validate(nested({key: value})).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UserError(explain(error, "")) from None
    return Row.model_validate(merged(row.model_dump(exclude_unset=True), change))


def _with_members_at(row: Row, point: str) -> Row:
    """An ensemble of rows averages them at the same point of the sweep."""

    def moved(recipe: Recipe) -> dict[str, Any]:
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
