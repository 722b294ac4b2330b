"""Each claim's effect in our runs, and the verdict that its interval gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

from pipeline.config.review import Claim
from pipeline.evaluation.intervals import Effect, Score, fold_effect, paired_effect, time_effect
from pipeline.measurement.evidence import under_rule
from pipeline.measurement.robustness.scores import CLEAN, SHUFFLED
from pipeline.reporting.claims.conditions import Difference, differences
from pipeline.reporting.published import papers, published
from pipeline.reporting.results import Entry, StudyResults

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
SMALLER, NOT_RUN, NO_VERDICT = "smaller than published", "not run", "no verdict"
DECIDED = (SUPPORTED, SMALLER, CONTRADICTED)
Pair = tuple[Entry, Entry]


@dataclass(frozen=True)
class Finding:
    """A claim under one rule. `reason` says why it has no verdict, or how to read it.

    `p_value` is that of a decided verdict, and `firm` says that it survives Holm's correction.
    """

    verdict: str
    effect: Effect | None = None
    reason: str = ""
    p_value: float | None = None
    firm: bool = False


@dataclass(frozen=True)
class Judged:
    """One claim on one dataset. `published_on` is where the paper measured it."""

    study: str
    text: str
    claim: Claim
    dataset: str
    data_title: str
    published: float | None
    published_on: str
    held_out: Finding
    oracle: Finding
    pairs: list[Pair] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    names: tuple[str, str] = ("", "")

    @property
    def comparable(self) -> float | None:
        """The published effect, if it is from this dataset."""
        return self.published if self.published_on == self.dataset else None

    @property
    def reproduced(self) -> bool:
        """Supported under the papers' rule, on the paper's own data and at its size."""
        as_published = self.published is not None and not self.differences
        return as_published and self.oracle.verdict == SUPPORTED

    @property
    def excludes_published(self) -> bool:
        """Our interval under the papers' rule leaves out their effect, on the same dataset."""
        effect = self.oracle.effect
        if self.comparable is None:
            return False
        interval = effect.interval if effect and self.oracle.verdict != NO_VERDICT else None
        return interval is not None and not interval[0] <= self.comparable <= interval[1]


def verdict(claim: Claim, effect: Effect, synthetic: bool, paper: float | None = None) -> Finding:
    """Supported if the whole interval lies inside the claim's bounds, contradicted if outside.

    `paper` is the published effect, where it comes from the same dataset and the same rule.
    """
    if synthetic:
        return Finding(NO_VERDICT, effect, "synthetic data")
    if effect.interval is None:
        return Finding(NO_VERDICT, effect, "one seed")
    (low, high), (least, most) = effect.interval, claim.bounds
    nearest = min(least, most, key=lambda bound: abs(bound - effect.mean))
    if least < low and high < most:
        return Finding(SUPPORTED, effect, p_value=effect.p_value(nearest))
    if high < least or low > most:
        return Finding(CONTRADICTED, effect, p_value=effect.p_value(nearest))
    if paper is not None and low <= 0 <= high < paper:
        return Finding(SMALLER, effect, p_value=effect.p_value(paper))
    return Finding(INCONCLUSIVE, effect)


def _published(study: str, claim: Claim, dataset: str) -> tuple[float | None, str]:
    """The paper's effect on `dataset`, or else on the first of its own."""
    table = published().get(study)
    if table is None:
        return None, dataset
    dataset = table.nearest(dataset)
    metric = "iou_published" if claim.metric == "iou" else claim.metric
    first, second = (table.figures(dataset, row).get(metric) for row in (claim.row, claim.against))
    if first is None or second is None or claim.corrupted:
        return None, dataset
    return round(100 * (first / second - 1) if metric == "step_ms" else first - second, 2), dataset


def _score(
    results: StudyResults, entry: Entry, claim: Claim, dataset: str, oracle: bool
) -> Score | None:
    assert entry.record is not None
    if claim.corrupted:
        swept = results.swept.get(entry.run.id) if dataset == entry.run.dataset else None
        stored = swept.corrupted.get(claim.metric) if swept else None
    else:
        key = "/".join([dataset, *under_rule(entry.record, claim.metric, oracle)])
        evidence = results.evidence.get(entry.run.id)
        stored = evidence.scores.get(key) if evidence else None
    return stored.score() if stored else None


def _reliance(results: StudyResults, claim: Claim, pairs: list[Pair]) -> str:
    """A model that ignores the image is robust for free, so say how much each one uses it."""
    costs = []
    for entries in zip(*pairs, strict=True):
        trials = [results.swept[x.run.id] for x in entries if x.run.id in results.swept]
        cost = fmean(x.at(CLEAN, claim.metric) - x.at(SHUFFLED, claim.metric) for x in trials)
        costs.append(f"{results.name(entries[0].run.row)} {cost:z.1f}")
    return f"shuffling the images costs {' and '.join(costs)}"


def _timed(results: StudyResults, claim: Claim, pair: Pair) -> Finding:
    """A paper's step time is its GPU's at its size, so nothing less can contradict it."""
    timing = results.timings.get(pair[0].run.dataset)
    first, second = (timing.steps.get(x.run.id) if timing else None for x in pair)
    if not (timing and first and second):
        return Finding(NOT_RUN, reason="the rows were not timed")
    found = verdict(claim, time_effect(first, second), pair[0].run.synthetic)
    table = published().get(results.plan.name)
    if found.verdict == CONTRADICTED and table and (device := papers()[table.paper].device):
        if results.reduced and not timing.full_size:
            return Finding(NO_VERDICT, found.effect, "timed at a reduced size")
        if "kernels" not in timing.hardware:
            reason = f"timed at full size, but on a CPU; the paper's is a {device}"
            return Finding(NO_VERDICT, found.effect, reason)
    return found


def _finding(
    results: StudyResults, claim: Claim, dataset: str, pairs: list[Pair], oracle: bool
) -> Finding:
    if claim.metric == "step_ms":
        return _timed(results, claim, pairs[0])
    if oracle and (claim.corrupted or any(x.run.members for x in pairs[0])):
        return Finding(NOT_RUN, reason="only held-out weights are kept")
    folds: dict[int | None, list[tuple[Score, Score]]] = {}
    for pair in pairs:
        first, second = (_score(results, x, claim, dataset, oracle) for x in pair)
        if first and second:
            folds.setdefault(pair[0].run.fold, []).append((first, second))
    if not folds:
        stage = "robustness" if claim.corrupted else "measure"
        return Finding(NOT_RUN, reason=f"`{stage}` has no {claim.metric} for both rows")
    effect = paired_effect(folds[None]) if None in folds else fold_effect([*folds.values()])
    figure, source = _published(results.plan.name, claim, dataset)
    comparable = figure if oracle and source == dataset else None
    found = verdict(claim, effect, pairs[0][0].run.synthetic, comparable)
    if claim.corrupted and not found.reason:
        return replace(found, reason=_reliance(results, claim, pairs))
    return found


def _pairs(
    results: StudyResults, claim: Claim, dataset: str, rows: dict[str, list[Entry]]
) -> list[Pair] | str:
    """The seeds that both rows finished, or why there is none.

    A control, or a row's only file, pairs with every seed.
    """
    finished = []
    for row in (claim.row, claim.against):
        problems = [entry.problem(dataset) for entry in rows.get(row, [])]
        if all(problems):
            why = next(iter(problems), None) or results.plan.absent.get(row)
            if not why:
                return "this profile leaves the dataset out"
            return f"{results.name(row)}: {why.partition(': ')[2]}"
        finished.append([entry for entry in rows[row] if not entry.problem(dataset)])
    unseeded = any(
        len(rows[x]) == 1 and not rows[x][0].run.settings.seeded for x in (claim.row, claim.against)
    )
    pairs = [
        (x, y)
        for x in finished[0]
        for y in finished[1]
        if x.run.fold == y.run.fold and (x.run.seed == y.run.seed or unseeded)
    ]
    if any(len({x.record.data[dataset].hash for x in pair if x.record}) > 1 for pair in pairs):
        return "the two rows have different splits"
    return pairs or "the two rows finished no seed in common"


def _judged_on(results: StudyResults, claim: Claim) -> dict[str, dict[str, list[Entry]]]:
    """The rows on each scored dataset. A further test set is neither corrupted nor timed."""
    found = {}
    for dataset, rows in results.by_dataset().items():
        trained_on = next(iter(rows.values()))[0].run.dataset
        own_only = claim.corrupted or claim.metric == "step_ms"
        if claim.covers(trained_on) and (dataset == trained_on or not own_only):
            found[dataset] = rows
    both = {x: rows for x, rows in found.items() if claim.row in rows and claim.against in rows}
    left_out = [name for name in results.plan.left_out if claim.covers(name)]
    return both or found or {name: {} for name in left_out[:1]}


def judge(results: StudyResults) -> Iterator[Judged]:
    plan, table = results.plan, published().get(results.plan.name)
    for text, claim in plan.claims.items():
        names = results.name(claim.row), results.name(claim.against)
        for dataset, rows in _judged_on(results, claim).items():
            about = plan.name, text, claim, dataset, results.title(dataset)
            paper = _published(plan.name, claim, dataset)
            pairs = _pairs(results, claim, dataset, rows)
            if isinstance(pairs, str):
                absent = Finding(NOT_RUN, reason=pairs)
                yield Judged(*about, *paper, absent, absent, names=names)
                continue
            held_out, oracle = (_finding(results, claim, dataset, pairs, x) for x in (False, True))
            entries = [entry for pair in pairs for entry in pair]
            unlike = list(differences(results, table, claim, dataset, entries)) if table else []
            yield Judged(*about, *paper, held_out, oracle, pairs, unlike, names)
