"""One row minus another, on the seeds that both have. Tables and claims both take it from here."""

from collections.abc import Callable

from pipeline.reporting.measured import Entry
from pipeline.reporting.studies import Study
from pipeline.runs.measurements import under_rule
from pipeline.scoring.intervals import (
    Effect,
    Score,
    difference,
    fold_effect,
    mean_effect,
    paired_effect,
)

Pair = tuple[Entry, Entry]


def _is_fixed(seeds: list[Entry]) -> bool:
    return len(seeds) == 1 and not seeds[0].run.settings.seeded


def shared_seeds(study: Study, dataset: str, row: str, against: str) -> list[Pair]:
    """A control, or a row's only file, pairs with every seed."""
    first, second = (study.by_dataset[dataset].get(name, []) for name in (row, against))
    any_seed = _is_fixed(first) or _is_fixed(second)
    return [
        (x, y)
        for x in first
        for y in second
        if dataset in x.scored
        and dataset in y.scored
        and x.run.fold == y.run.fold
        and (x.run.seed == y.run.seed or any_seed)
    ]


def same_questions(pairs: list[Pair], dataset: str) -> bool:
    return all(len({x.record.data[dataset].hash for x in pair if x.record}) == 1 for pair in pairs)


def stored_score(
    study: Study, entry: Entry, dataset: str, metric: str, oracle: bool
) -> Score | None:
    assert entry.record is not None
    rule, name = under_rule(entry.record, metric, oracle)
    stored = entry.evidence.stored(dataset, rule, study.plan.metrics.get(name, name))
    return stored.score() if stored else None


def effect_of(pairs: list[Pair], score: Callable[[Entry], Score | None]) -> Effect | None:
    """None unless every pair has been measured."""
    folds: dict[int | None, list[tuple[Score, Score]]] = {}
    for first, second in pairs:
        one = score(first)
        other = score(second)
        if one is None or other is None or len(one.by_image) != len(other.by_image):
            return None
        folds.setdefault(first.run.fold, []).append((one, other))
    if None not in folds:
        return fold_effect(list(folds.values()))
    if not any(entry.run.settings.seeded for pair in pairs for entry in pair):  # no seed can vary
        return mean_effect([difference(*pair) for pair in folds[None]])
    return paired_effect(folds[None])
