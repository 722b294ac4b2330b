"""Each claim's effect in our runs, and the verdict that its interval gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

from pipeline.config.review import Claim
from pipeline.evaluation.intervals import Effect, Score, paired_effect, time_effect
from pipeline.measurement.evidence import under_rule
from pipeline.measurement.robustness.scores import CLEAN, SHUFFLED
from pipeline.reporting.claims.conditions import Difference, differences
from pipeline.reporting.published import published
from pipeline.reporting.results import Entry, StudyResults

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
NOT_RUN, NO_VERDICT = "not run", "no verdict"
Pair = tuple[Entry, Entry]


@dataclass(frozen=True)
class Finding:
    """A claim under one rule. `reason` says why it has no verdict, or how to read it."""

    verdict: str
    effect: Effect | None = None
    reason: str = ""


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

    @property
    def reproduced(self) -> bool:
        """Supported under the papers' rule, on the paper's own data and at its size."""
        as_published = self.published is not None and not self.differences
        return as_published and self.oracle.verdict == SUPPORTED

    @property
    def excludes_published(self) -> bool:
        """Our interval under the papers' rule leaves out their effect, on the same dataset."""
        effect = self.oracle.effect
        if self.published is None or self.published_on != self.dataset:
            return False
        interval = effect.interval if effect and self.oracle.verdict != NO_VERDICT else None
        return interval is not None and not interval[0] <= self.published <= interval[1]


def verdict(claim: Claim, effect: Effect, synthetic: bool) -> Finding:
    """Supported if the whole interval lies inside the claim's bounds, contradicted if outside."""
    if synthetic:
        return Finding(NO_VERDICT, effect, "synthetic data")
    if effect.interval is None:
        return Finding(NO_VERDICT, effect, "one seed")
    (low, high), (least, most) = effect.interval, claim.bounds
    if least < low and high < most:
        return Finding(SUPPORTED, effect)
    return Finding(CONTRADICTED if high < least or low > most else INCONCLUSIVE, effect)


def _published(study: str, claim: Claim, dataset: str) -> tuple[float | None, str]:
    """The paper's effect on `dataset`, or else on the first of its own."""
    table = published().get(study)
    if table is None:
        return None, dataset
    dataset = dataset if dataset in table.datasets else next(iter(table.datasets))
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
        costs.append(f"{entries[0].run.row} {cost:z.1f}")
    return f"shuffling the images costs {' and '.join(costs)}"


def _finding(
    results: StudyResults, claim: Claim, dataset: str, pairs: list[Pair], oracle: bool
) -> Finding:
    synthetic = pairs[0][0].run.synthetic
    if claim.metric == "step_ms":
        timing = results.timings.get(pairs[0][0].run.dataset)
        first, second = (timing.steps.get(x.run.id) if timing else None for x in pairs[0])
        if not (first and second):
            return Finding(NOT_RUN, reason="the rows were not timed")
        return verdict(claim, time_effect(first, second), synthetic)
    if claim.corrupted and oracle:
        return Finding(NOT_RUN, reason="only held-out weights are kept")
    scores = [[_score(results, x, claim, dataset, oracle) for x in pair] for pair in pairs]
    if not (whole := [(first, second) for first, second in scores if first and second]):
        stage = "robustness" if claim.corrupted else "measure"
        return Finding(NOT_RUN, reason=f"`{stage}` has no {claim.metric} for both rows")
    found = verdict(claim, paired_effect(whole), synthetic)
    if claim.corrupted and not found.reason:
        return replace(found, reason=_reliance(results, claim, pairs))
    return found


def _pairs(
    results: StudyResults, claim: Claim, dataset: str, rows: dict[str, list[Entry]]
) -> list[Pair] | str:
    """The seeds that both rows finished, or why there is none. A prior pairs with every seed."""
    finished = []
    for row in (claim.row, claim.against):
        problems = [entry.problem(dataset) for entry in rows.get(row, [])]
        if all(problems):
            why = next(iter(problems), None) or results.plan.absent.get(row)
            return (
                f"{row}: {why.partition(': ')[2]}" if why else "this profile leaves the dataset out"
            )
        finished.append([entry for entry in rows[row] if not entry.problem(dataset)])
    if len({x.record.data[dataset].hash for seeds in finished for x in seeds if x.record}) > 1:
        return "the two rows have different splits"
    return [
        (first, second)
        for first in finished[0]
        for second in finished[1]
        if first.run.seed == second.run.seed
        or first.run.settings.prior
        or second.run.settings.prior
    ] or "the two rows finished no seed in common"


def judge(results: StudyResults) -> Iterator[Judged]:
    plan, table = results.plan, published().get(results.plan.name)
    datasets = results.by_dataset() or {name: {} for name in plan.left_out[:1]}
    for text, claim in plan.claims.items():
        both = {
            x: rows for x, rows in datasets.items() if claim.row in rows and claim.against in rows
        }
        for dataset, rows in (both or datasets).items():
            if (
                rows
                and dataset != next(iter(rows.values()))[0].run.dataset
                and (claim.corrupted or claim.metric == "step_ms")
            ):
                continue  # a further test set is neither corrupted nor timed
            about = plan.name, text, claim, dataset, results.title(dataset)
            paper = _published(plan.name, claim, dataset)
            pairs = _pairs(results, claim, dataset, rows)
            if isinstance(pairs, str):
                absent = Finding(NOT_RUN, reason=pairs)
                yield Judged(*about, *paper, absent, absent)
                continue
            held_out, oracle = (_finding(results, claim, dataset, pairs, x) for x in (False, True))
            entries = [entry for pair in pairs for entry in pair]
            unlike = list(differences(results, table, claim, dataset, entries)) if table else []
            yield Judged(*about, *paper, held_out, oracle, pairs, unlike)
