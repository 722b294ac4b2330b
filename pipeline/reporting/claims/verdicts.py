"""Each claim's effect in our runs, and the verdict that its interval gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean

from pipeline.config.studies import Claim
from pipeline.reporting.claims.conditions import Difference, differences
from pipeline.reporting.measured import Entry
from pipeline.reporting.pairs import Pair, effect_of, same_questions, shared_seeds, stored_score
from pipeline.reporting.published import papers, published
from pipeline.reporting.studies import Study
from pipeline.runs.measurements import CLEAN, SHUFFLED
from pipeline.scoring.intervals import Effect, Score, time_effect

SUPPORTED = "supported"
CONTRADICTED = "contradicted"
INCONCLUSIVE = "inconclusive"
SMALLER = "smaller than published"
NOT_RUN = "not run"
NO_VERDICT = "no verdict"
JUDGED = (SUPPORTED, SMALLER, CONTRADICTED, INCONCLUSIVE)


@dataclass(frozen=True)
class Finding:
    """A claim under one rule. `reason` says why it has no verdict, or how to read it.

    `p_value` is against the claim's nearest bound or, if the effect is smaller than published,
    against that. `firm` says that the verdict survives Holm's correction.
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
    def as_published(self) -> bool:
        """Its runs are on the paper's own data, and differ in nothing that bears on the claim."""
        return self.comparable is not None and all(x.minor for x in self.differences)

    @property
    def reproduced(self) -> bool:
        return self.as_published and self.oracle.verdict == SUPPORTED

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
    if effect.interval is None:
        return Finding(NO_VERDICT, effect, "synthetic data" if synthetic else "one seed")
    (low, high), (least, most) = effect.interval, claim.bounds
    nearest = min(least, most, key=lambda bound: abs(bound - effect.mean))
    if synthetic:
        return Finding(NO_VERDICT, effect, "synthetic data", effect.p_value(nearest))
    if least < low and high < most:
        return Finding(SUPPORTED, effect, p_value=effect.p_value(nearest))
    if high < least or low > most:
        return Finding(CONTRADICTED, effect, p_value=effect.p_value(nearest))
    if paper is not None and low <= 0 <= high < paper:
        return Finding(SMALLER, effect, p_value=effect.p_value(paper))
    return Finding(INCONCLUSIVE, effect, p_value=effect.p_value(nearest))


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


def _corrupted_score(metric: str, entry: Entry) -> Score | None:
    stored = entry.robustness.corrupted.get(metric) if entry.robustness else None
    return stored.score() if stored else None


def _reliance(study: Study, claim: Claim, pairs: list[Pair]) -> str:
    """A model that ignores the image is robust for free, so say how much each one uses it."""
    costs = []
    for entries in zip(*pairs, strict=True):
        trials = [entry.robustness for entry in entries]
        cost = fmean(x.at(CLEAN, claim.metric) - x.at(SHUFFLED, claim.metric) for x in trials)
        costs.append(f"{study.name(entries[0].run.row)} {cost:z.1f}")
    return f"shuffling the images costs {' and '.join(costs)}"


def _timed(study: Study, claim: Claim, pair: Pair) -> Finding:
    """A paper's step time is its GPU's at its size, so nothing less can contradict it."""
    timing = study.timings.get(pair[0].run.dataset)
    first, second = (timing.steps.get(x.run.id) if timing else None for x in pair)
    if not (timing and first and second):
        return Finding(NOT_RUN, reason="the rows were not timed")
    found = verdict(claim, time_effect(first, second), pair[0].run.synthetic)
    table = published().get(study.plan.name)
    if found.verdict == CONTRADICTED and table and (device := papers()[table.paper].device):
        if study.reduced and not timing.full_size:
            return replace(found, verdict=NO_VERDICT, reason="timed at a reduced size")
        if "kernels" not in timing.hardware:
            reason = f"timed at full size, but on a CPU; the paper's is a {device}"
            return replace(found, verdict=NO_VERDICT, reason=reason)
    return found


def _finding(study: Study, claim: Claim, dataset: str, pairs: list[Pair], oracle: bool) -> Finding:
    if claim.metric == "step_ms":
        return _timed(study, claim, pairs[0])
    if oracle and (claim.corrupted or any(x.run.members for x in pairs[0])):
        return Finding(NOT_RUN, reason="only held-out weights are kept")
    score = partial(stored_score, study, dataset=dataset, metric=claim.metric, oracle=oracle)
    effect = effect_of(pairs, partial(_corrupted_score, claim.metric) if claim.corrupted else score)
    if effect is None:
        stage = "robustness" if claim.corrupted else "measure"
        return Finding(NOT_RUN, reason=f"`{stage}` has no {claim.metric} for both rows")
    figure, source = _published(study.plan.name, claim, dataset)
    finding = verdict(
        claim, effect, pairs[0][0].run.synthetic, figure if oracle and source == dataset else None
    )
    if claim.corrupted and not finding.reason:
        return replace(finding, reason=_reliance(study, claim, pairs))
    return finding


def _pairs(
    study: Study, claim: Claim, dataset: str, rows: dict[str, list[Entry]]
) -> list[Pair] | str:
    """The seeds that both rows finished, or why there is none."""
    for row in (claim.row, claim.against):
        if row in study.plan.absent:
            return f"{study.name(row)}: {study.plan.absent[row].partition(': ')[2]}"
        if row not in rows:
            return "this profile leaves the dataset out"
        if not any(dataset in entry.scored for entry in rows[row]):
            return f"{study.name(row)}: {rows[row][0].state}"
    pairs = shared_seeds(study, dataset, claim.row, claim.against)
    if claim.corrupted:
        pairs = [pair for pair in pairs if all(entry.robustness for entry in pair)] or pairs
    if not same_questions(pairs, dataset):
        return "the two rows have different splits"
    return pairs or "the two rows finished no seed in common"


def _judged_on(study: Study, claim: Claim) -> dict[str, dict[str, list[Entry]]]:
    """The rows on each scored dataset. A further test set is neither corrupted nor timed."""
    found = {}
    for dataset, rows in study.by_dataset.items():
        trained_on = next(iter(rows.values()))[0].run.dataset
        own_only = claim.corrupted or claim.metric == "step_ms"
        if claim.covers(trained_on) and (dataset == trained_on or not own_only):
            found[dataset] = rows
    both = {x: rows for x, rows in found.items() if claim.row in rows and claim.against in rows}
    left_out = [name for name in study.plan.left_out if claim.covers(name)]
    return both or found or {name: {} for name in left_out[:1]}


def judge(study: Study) -> Iterator[Judged]:
    plan = study.plan
    table = published().get(study.plan.name)
    for text, claim in plan.claims.items():
        names = study.name(claim.row), study.name(claim.against)
        for dataset, rows in _judged_on(study, claim).items():
            about = plan.name, text, claim, dataset, study.title(dataset)
            paper = _published(plan.name, claim, dataset)
            pairs = _pairs(study, claim, dataset, rows)
            if isinstance(pairs, str):
                absent = Finding(NOT_RUN, reason=pairs)
                yield Judged(*about, *paper, absent, absent, names=names)
                continue
            held_out, oracle = (_finding(study, claim, dataset, pairs, x) for x in (False, True))
            entries = [entry for pair in pairs for entry in pair]
            unlike = list(differences(study, table, claim, dataset, entries)) if table else []
            yield Judged(*about, *paper, held_out, oracle, pairs, unlike, names)
