"""A study's `search`: drawing each row's trials, and choosing the best from their records.

A trial is an ordinary run, on a table that has no test rows. Until all of a row's trials are
recorded, its final runs are placeholders that nothing trains.
"""

import inspect
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from pipeline.config.base import flat, nested
from pipeline.config.layers import merged, with_row_values, with_values
from pipeline.config.plan_files import Trial
from pipeline.config.registry import users_classes
from pipeline.config.settings import Settings
from pipeline.config.studies import Interval, Row, RowSettings, Space
from pipeline.config.used_settings import KEYS, read_keys, supported_keys
from pipeline.errors import UserError, unknown
from pipeline.planning.checks import at
from pipeline.planning.naming import make_run
from pipeline.planning.rows import RowPlanner
from pipeline.runs.files import RunFiles
from pipeline.user_code import is_code_name, own_options

Values = dict[str, Any]
DIGITS = 3
DRAWS_A_TRIAL = 50  # since rounding and short lists make draws repeat
_NOT_TUNABLE = ("cp_split.", "ensemble", "prior", "model", "endpoint", "generate.")


def _value_at(share: float, choices: list[Any] | Interval, whole: bool) -> Any:
    """The value that lies `share` of the way through `choices`."""
    if isinstance(choices, list):
        return choices[int(share * len(choices))]
    low, high = choices.ends
    top = high + whole
    value = low * (top / low) ** share if choices.log else low + (top - low) * share
    return int(value) if whole else min(max(float(f"{value:.{DIGITS}g}"), low), high)


def _candidates(space: Space, count: int, whole: set[str], seed: int) -> Iterator[Values]:
    """Every point of a space that has at most `count`, or else a Halton sequence."""
    listed = {
        key: range(int(x.ends[0]), int(x.ends[1]) + 1) if isinstance(x, Interval) else x
        for key, x in space.items()
        if key in whole or isinstance(x, list)
    }
    if len(listed) == len(space) and math.prod(map(len, listed.values())) <= count:
        yield from (dict(zip(space, point, strict=True)) for point in product(*listed.values()))
        return
    from scipy.stats.qmc import Halton

    for shares in Halton(len(space), rng=seed).random(count * DRAWS_A_TRIAL).tolist():
        pairs = zip(space.items(), shares, strict=True)
        yield {key: _value_at(share, x, key in whole) for (key, x), share in pairs}


def draw(space: Space, count: int, current: Values, whole: set[str], seed: int = 0) -> list[Values]:
    """Return up to `count` distinct points. A larger `count` keeps those of a smaller one.

    Args:
        current: The row's own settings, which come first if they lie in the space.
        whole: The keys that take whole numbers.
    """
    space = dict(sorted(space.items()))
    own = {key: current[key] for key in space if key in current and current[key] in space[key]}
    points = [own] if len(own) == len(space) else []
    for point in _candidates(space, count, whole, seed):
        if len(points) < count and point not in points:
            points.append(point)
    return points


def _options(settings: Settings) -> dict[str, inspect.Parameter]:
    classes = users_classes(settings).items()
    return {f"options.{x}": y for name, kind in classes for x, y in own_options(name, kind).items()}


def _keys_read(settings: Settings, space: Space) -> set[str]:
    """With those that a listed value would bring into use, as `gms.enabled: true` does."""
    variants = [settings]
    for key, choices in space.items():
        if key in KEYS and isinstance(choices, list):
            variants += [with_values(settings, {key: value}) for value in choices]
    keys_of = read_keys if is_code_name(settings.network) else supported_keys
    return {key for variant in variants for key in keys_of(variant)} | set(_options(settings))


def _row_space(shared: Space, row: Row, settings: Settings) -> Space:
    space = shared | row.search.space
    for key, choices in space.items():
        if key.startswith(_NOT_TUNABLE) or not (key in KEYS or key.startswith("options.")):
            tunable = [x for x in KEYS if not x.startswith(_NOT_TUNABLE)]
            raise UserError(unknown("setting to search", key, tunable))
        for value in choices if isinstance(choices, list) else ():
            with_row_values(row, {key: value})
    read = _keys_read(settings, space)
    if unread := set(row.search.space) - read - set(read_keys(settings)):
        raise UserError(f"the row does not read {min(unread)}, so searching it has no effect")
    return {key: x for key, x in space.items() if key in read or key in row.search.space}


def _points(space: Space, count: int, settings: Settings) -> list[Values]:
    options = _options(settings)
    current = {key: x.default for key, x in options.items() if x.default is not x.empty}
    current |= flat(settings.model_dump(mode="json"))
    whole = set()
    for key, choices in space.items():
        is_count = type(current.get(key)) is int
        if key in options and options[key].annotation in (int, float):
            is_count = options[key].annotation is int
        if is_count and isinstance(choices, Interval) and not any(x % 1 for x in choices.ends):
            whole.add(key)
    return draw(space, count, current, whole)


def _on_dataset(row: Row, dataset: str, values: Values) -> Row:
    with_row_values(row, values)  # for its message about a wrong value
    stated = row.per_dataset.get(dataset, RowSettings()).model_dump(exclude_unset=True)
    layer = RowSettings.model_validate(merged(stated, nested(values)))
    return row.model_copy(update={"per_dataset": row.per_dataset | {dataset: layer}})


def _trials(rows: RowPlanner, name: str, dataset: str) -> list[Trial]:
    planner, row, search = rows.planner, rows.rows[name], rows.study.search
    assert search is not None
    settings = rows.settings(row, dataset)
    if not (settings.single.trained and (space := _row_space(search.space, row, settings.single))):
        return []
    if planner.refs.datasets[dataset].folds:
        raise UserError(
            f"{dataset} is cross-validated, so every row is some fold's test row. Search on the "
            "dataset's plain split"
        )
    trials, seed = [], rows.seeds(row, settings, dataset)[0]
    for number, values in enumerate(_points(space, search.trials, settings.single), 1):
        tried = rows.settings(_on_dataset(row, dataset, values), dataset).single
        run = make_run(name, tried, dataset, seed, planner.refs, trial=number)
        final = make_run(name, tried, dataset, seed, planner.refs, planner.profile.datasets)
        trials.append(Trial(run=run, values=values, final_data=final.data))
    return trials


def _choose(rows: RowPlanner, trials: list[Trial]) -> Trial | None:
    """Mark and return the best, or the first of equals. None while some trial has no record."""
    if (project := rows.planner.refs.inputs.project) is None:
        return None
    scores = []
    for trial in trials:
        if not (record := RunFiles.of(project, trial.run).usable_record(rows.planner.params.reuse)):
            return None
        scores.append(-math.inf if record.trial_score is None else record.trial_score)
    best = trials[scores.index(max(scores))]
    best.chosen = True
    return best


def tune(rows: RowPlanner, study: str, datasets: dict[str, list[str]]) -> list[Trial]:
    """Return all trials, and give each of `rows` its chosen settings. `datasets` is by row."""
    search, all_trials = rows.study.search, list[Trial]()
    assert search is not None
    for name, dataset in ((row, x) for row in datasets for x in datasets[row]):
        with at(f"studies.{study}.search, for the row {name}"):
            trials = _trials(rows, name, dataset)
        all_trials += trials
        if trials and (best := _choose(rows, trials)):
            rows.tuned[name] = _on_dataset(
                rows.tuned.get(name, rows.rows[name]), dataset, best.values
            )
        elif trials:
            rows.awaited[name, dataset] = [trial.run.id for trial in trials]
    if unread := set(search.space) - {key for trial in all_trials for key in trial.values}:
        raise UserError(f"params.yaml: studies.{study}.search.space: no row reads {min(unread)}")
    return [trial for trial in all_trials if not rows.planner.leaves_out(trial.run.dataset)]
