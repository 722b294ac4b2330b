"""What the report calls each row and run, and which colour it gives them."""

from itertools import count, islice
from typing import Any

from pipeline.config.params import Params
from pipeline.config.plan_files import StudyPlan, SweepPoint
from pipeline.config.reading import read_keys, without_unread
from pipeline.config.registry import users_classes
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, Study
from pipeline.errors import UserError
from pipeline.planning.merge import layered_settings

RESERVED = ("cedo", "rmlvqa", "updn", "otas", "cat_vil", "gvle_lvit", "prior", "rarer_prior")
"""Each of these methods has a look that nothing else gets."""
OTHER_LOOKS = 20


def method_settings(params: Params) -> dict[str, Settings]:
    """Each method as the profile scales it, apart from those that are only there to be extended."""
    found, profile = {}, params.profiles[params.profile]
    for name in params.methods:
        study = Study(datasets=[""], rows={name: (row := Row(method=name))})
        try:
            settings = layered_settings(params, profile, study, row)
            if not users_classes(settings):  # importing those waits until a row has them
                settings = without_unread(settings)
            found[name] = settings
        except UserError:
            continue
    return found


def changed_values(settings: Settings, base: Settings) -> dict[str, Any]:
    """Those that differ from `base`'s. A group that is turned off differs only in its switch."""
    read = read_keys(settings, built=True)
    changes = settings.unlike(base).items()
    return {key: value for key, value in changes if key in read or key.startswith("options.")}


def recipe(
    settings: Settings, declared: str, methods: dict[str, Settings]
) -> tuple[str, dict[str, Any]]:
    """A run's method and its changes. CEDO without its three modules is plain RMLVQA."""
    equal = (name for name in (declared, *methods) if methods.get(name) == settings)
    method = next(equal, declared)
    return method, changed_values(settings, methods.get(method, Settings()))


def row_titles(params: Params, study: Study, points: dict[str, SweepPoint]) -> dict[str, str]:
    """Also of the rows that a sweep varies. A row that is named for its method takes its title."""

    def title(name: str, row: Row) -> str:
        method = params.methods.get(name) if name == (row.method or study.method) else None
        return row.title or (method.title if method else "") or name

    titles = {
        name: title(name, row) for name, row in (study.rows or {study.method or "": Row()}).items()
    }
    for name, point in points.items():
        value = f"{point.key} = {point.value}"
        titles[name] = f"{titles[point.row]}, {value}" if study.rows else value
    return titles


def base_row(study: Study, plan: StudyPlan) -> str | None:
    """The study's `base`, or else the row that is its method unchanged."""
    plain = (x.row for x in plan.runs if x.method == study.method and not x.changes)
    return study.base or next(plain, None)


def _identity(plan: StudyPlan, row: str) -> str:
    """Rows of one identity are one thing to a reader, whatever their studies call them."""
    runs = [run for run in plan.runs if run.row == row]
    plain = len({x.method for x in runs}) == 1 and not any(x.changes or x.predictions for x in runs)
    name = runs[0].method if plain else row
    return name if name in RESERVED else plan.titles[row]


def assign_looks(plans: list[StudyPlan]) -> None:
    """An identity keeps its look in every study. New ones avoid those that their study has."""
    looks = {name: number for number, name in enumerate(RESERVED)}
    turns = (len(RESERVED) + number % OTHER_LOOKS for number in count())
    for plan in plans:
        identities = {row: _identity(plan, row) for row in plan.titles}
        for name in identities.values():
            if name not in looks:
                taken = {looks.get(other) for other in identities.values()}
                free = (look for look in islice(turns, OTHER_LOOKS) if look not in taken)
                looks[name] = next(free, None) or next(turns)
        plan.looks = {row: looks[name] for row, name in identities.items()}
