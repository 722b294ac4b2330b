"""The frame `effects`: one row minus another, for a table's differences and for claims alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import pandas as pd

from pipeline.config.base import flat
from pipeline.config.loading import papers
from pipeline.config.studies import Claim
from pipeline.config.used_settings import read_keys
from pipeline.results.frames import (
    CLEAN,
    CONTRADICTED,
    HELD_OUT,
    INCONCLUSIVE,
    JUDGED,
    NO_VERDICT,
    ORACLE,
    OUR_CHOICE,
    SHUFFLED,
    SMALLER,
    SUPPORTED,
    TRUNK,
    Difference,
    EffectLine,
    frame_of,
    select,
)
from pipeline.results.stored import StoredRun
from pipeline.results.study import StudyResults
from pipeline.runs.measurements import StoredScore, Timing, under_rule
from pipeline.scoring.intervals import (
    Effect,
    Score,
    difference,
    fold_effect,
    holm,
    mean_effect,
    paired_effect,
    share_effect,
    time_effect,
)

Pair = tuple[StoredRun, StoredRun]


@dataclass
class Comparison:
    """Two rows of a study on one dataset."""

    study: StudyResults
    dataset: str
    row: str
    against: str

    def __post_init__(self) -> None:
        """Runs are paired by seed. A control, or a row's only file, pairs with every seed."""
        rows = self.study.seeds.get(self.dataset, {})
        first, second = rows.get(self.row, []), rows.get(self.against, [])
        any_seed = any(len(x) == 1 and not x[0].run.settings.seeded for x in (first, second))
        self.pairs: list[Pair] = [
            (x, y)
            for x in first
            for y in second
            if self.dataset in x.scored
            and self.dataset in y.scored
            and x.run.fold == y.run.fold
            and (x.run.seed == y.run.seed or any_seed)
        ]

    @property
    def same_questions(self) -> bool:
        hashes = (
            {x.record.data[self.dataset].hash for x in pair if x.record} for pair in self.pairs
        )
        return all(len(of_pair) == 1 for of_pair in hashes)

    @property
    def timing(self) -> Timing | None:
        return self.study.timing_of(self.dataset, *(each.run.id for each in self.pairs[0]))

    def line(self, metric: str, rule: str, effect: Effect | None = None) -> EffectLine:
        study, data = self.study, self.study.data.get(self.dataset)
        return EffectLine(
            *(study.name, self.row, self.against),
            names=(study.row_name(self.row), study.row_name(self.against)),
            dataset=self.dataset,
            data_title=study.data_title(self.dataset),
            metric=metric,
            rule=rule,
            user_dataset=study.catalogue[self.dataset].user_dataset is not None,
            seeds=len(self.pairs),
            folds=len({first.run.fold for first, _ in self.pairs} - {None}),
            all_folds=data.folds if data else 0,
            few_patients=data.few_patients if data else "",
            runs=tuple(dict.fromkeys(each.run.id for pair in self.pairs for each in pair)),
            effect=effect.mean if effect else None,
            interval=effect.interval if effect else None,
        )

    def evidence(self, metric: str, rule: str, stored: StoredRun) -> StoredScore | None:
        assert stored.record is not None
        selection, name = under_rule(stored.record, metric, oracle=rule == ORACLE)
        return stored.evidence.stored(
            self.dataset, selection, self.study.plan.metrics.get(name, name)
        )

    def effect(self, evidence: Callable[[StoredRun], StoredScore | None]) -> Effect | None:
        """None unless every pair has been measured."""
        folds: dict[int | None, list[tuple[Score, Score]]] = {}
        for pair in self.pairs:
            scores = [stored.score() for stored in map(evidence, pair) if stored]
            if len(scores) < 2 or len(scores[0].by_image) != len(scores[1].by_image):
                return None
            folds.setdefault(pair[0].run.fold, []).append((scores[0], scores[1]))
        if None not in folds:
            return fold_effect(list(folds.values()))
        if not any(each.run.settings.seeded for pair in self.pairs for each in pair):
            return mean_effect([difference(*scores) for scores in folds[None]])  # no seed can vary
        return paired_effect(folds[None])


def _differences_from_base(study: StudyResults) -> Iterator[EffectLine]:
    """Where the two rows' questions differ, or are not measured yet, the effect has no interval."""
    held_out = select(study.scores, held_out=True, metric=["accuracy", "iou"])
    values = held_out.set_index(["dataset", "run_id", "metric"])["value"].to_dict()
    for dataset, data in study.data.items():
        for row in study.seeds[dataset]:
            if data.base is None:
                continue
            comparison = Comparison(study, dataset, row, data.base)
            if all(x.run.id == y.run.id for x, y in comparison.pairs):
                continue  # the base row, under any name
            for metric in ("accuracy", "iou"):
                scores = [
                    [values.get((dataset, x.run.id, metric)) for x in pair]
                    for pair in comparison.pairs
                ]
                if not scores or any(None in pair for pair in scores):
                    continue
                evidence = partial(comparison.evidence, metric, HELD_OUT)
                effect = comparison.effect(evidence) if comparison.same_questions else None
                plain = Effect(fmean(first - second for first, second in scores))
                yield comparison.line(metric, HELD_OUT, effect or plain)


def with_verdict(line: EffectLine, effect: Effect, synthetic: bool) -> EffectLine:
    """Supported if the whole interval lies inside the claim's bounds, contradicted if outside."""
    line = line._replace(effect=effect.mean, interval=effect.interval)
    if effect.interval is None:
        return line._replace(
            verdict=NO_VERDICT, reason="synthetic data" if synthetic else "one seed"
        )
    (low, high), (least, most) = effect.interval, line.bounds
    tested = min(least, most, key=lambda bound: abs(bound - effect.mean))
    published = line.comparable if line.rule == ORACLE and line.metric != "step_ms" else None
    if synthetic:
        line = line._replace(verdict=NO_VERDICT, reason="synthetic data")
    elif least < low and high < most:
        line = line._replace(verdict=SUPPORTED)
    elif high < least or low > most:
        line = line._replace(verdict=CONTRADICTED)
    elif published is not None and low <= 0 <= high < published:
        line, tested = line._replace(verdict=SMALLER), published
    else:
        line = line._replace(verdict=INCONCLUSIVE)
    return line._replace(p_value=effect.p_value(tested))


def _judge_step_time(comparison: Comparison, line: EffectLine) -> EffectLine:
    """A paper's step time is that of its GPU at its size, so nothing less can contradict it."""
    study, pair = comparison.study, comparison.pairs[0]
    if not (timing := comparison.timing):
        return line._replace(reason="the rows were not timed")
    first, second = (timing.steps[each.run.id] for each in pair)
    line = line._replace(timed_at=study.timed_size(timing))
    line = with_verdict(line, time_effect(first, second), pair[0].run.synthetic)
    if (
        line.verdict == CONTRADICTED
        and study.published
        and (device := papers()[study.paper].device)
    ):
        if study.reduced and not timing.full_size:
            return line._replace(verdict=NO_VERDICT, reason="timed at a reduced size")
        if "kernels" not in timing.hardware:
            reason = f"timed at full size, but on a CPU; the paper's is a {device}"
            return line._replace(verdict=NO_VERDICT, reason=reason)
    return line


def _reliance_on_images(comparison: Comparison, metric: str) -> str:
    """A model that ignores the image is robust for free, so say how much each one uses it."""
    costs = []
    for seeds in zip(*comparison.pairs, strict=True):
        trials = [each.robustness for each in seeds]
        cost = fmean(trial.at(CLEAN, metric) - trial.at(SHUFFLED, metric) for trial in trials)
        costs.append(f"{comparison.study.row_name(seeds[0].run.row)} {cost:z.1f}")
    return f"shuffling the images costs {' and '.join(costs)}"


def _judge(comparison: Comparison, line: EffectLine) -> EffectLine:
    metric, first_pair = line.metric, comparison.pairs[0]
    if metric == "step_ms":
        return _judge_step_time(comparison, line)
    if line.rule == ORACLE and (
        line.corrupted or any(x.run.kind == "ensemble" for x in first_pair)
    ):
        return line._replace(reason="only held-out weights are kept")
    trials = [x.robustness.corruptions for pair in comparison.pairs for x in pair if x.robustness]
    if line.corrupted and any(trial != trials[0] for trial in trials):
        return line._replace(reason="its runs have had different robustness trials")
    if line.corrupted:
        effect = comparison.effect(
            lambda x: x.robustness.corrupted.get(metric) if x.robustness else None
        )
    else:
        effect = comparison.effect(partial(comparison.evidence, metric, line.rule))
    if effect is None:
        stage = "robustness" if line.corrupted else "measure"
        return line._replace(reason=f"the {stage} stage has no {metric} for both rows")
    line = with_verdict(line, effect, first_pair[0].run.synthetic)
    if line.corrupted and not line.reason:
        return line._replace(reason=_reliance_on_images(comparison, metric))
    return line


def _why_not_run(comparison: Comparison) -> str:
    study, dataset = comparison.study, comparison.dataset
    rows = study.seeds.get(dataset, {})
    for row in (comparison.row, comparison.against):
        if row in study.absent:
            return f"{study.row_name(row)}: {study.absent[row].cause}"
        if row not in rows:
            return "this profile leaves the dataset out"
        if not any(dataset in each.scored for each in rows[row]):
            state = rows[row][0].state
            return f"{study.row_name(row)}: {'not scored' if state == 'finished' else state}"
    if not comparison.same_questions:
        return "the two rows have different splits"
    return "" if comparison.pairs else "the two rows finished no seed in common"


def _claim_datasets(study: StudyResults, claim: Claim) -> list[str]:
    """Those that the claim is judged on. A further test set is neither corrupted nor timed."""
    covered = []
    for dataset, rows in study.seeds.items():
        trained_on = next(iter(rows.values()))[0].run.dataset
        in_domain_only = claim.corrupted or claim.metric == "step_ms"
        if claim.covers(trained_on) and (dataset == trained_on or not in_domain_only):
            covered.append(dataset)
    with_both = [x for x in covered if {claim.row, claim.against} <= study.seeds[x].keys()]
    return with_both or covered or list(filter(claim.covers, study.left_out))[:1]


def _published_effect(study: StudyResults, claim: Claim, dataset: str) -> tuple[float | None, str]:
    """The paper's effect on `dataset`, or else on the paper's first dataset, and which that is."""
    if (table := study.published) is None:
        return None, dataset
    dataset = table.nearest(dataset)
    metric = "iou_published" if claim.metric == "iou" else claim.metric
    first, second = (table.figures(dataset, row).get(metric) for row in (claim.row, claim.against))
    if first is None or second is None or claim.corrupted:
        return None, dataset
    return round(100 * (first / second - 1) if metric == "step_ms" else first - second, 2), dataset


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " × ".join(map(str, value))
    return "none" if value is None else str(value)


def _differences_from_paper(comparison: Comparison, claim: Claim) -> Iterator[Difference]:
    """How the runs behind a claim differ from the paper's."""
    study, dataset = comparison.study, comparison.dataset
    if study.published is None:
        return
    paper, first = papers()[study.paper], comparison.pairs[0][0].run
    if first.synthetic or dataset not in study.published.datasets:
        theirs = " and ".join(map(study.data_title, study.published.datasets))
        yield Difference(
            "Data", theirs, "synthetic data" if first.synthetic else study.data_title(dataset)
        )
    if counts := study.data[dataset].other_counts:
        yield Difference("Questions", *counts)
    features = first.settings.features
    encoder = "detector regions" if features.regions else features.name
    for what, key, stated, used in (
        ("Image features", "features.encoder", paper.features, encoder),
        ("Width", "width", paper.width, first.settings.width),
        ("Epochs", "train.epochs", paper.epochs, first.settings.train.epochs),
        ("Seeds", "seeds", paper.seeds, min(len(comparison.pairs), paper.seeds or 0)),
    ):
        if stated and stated != used:
            yield Difference(what, str(stated), str(used), source=paper.source(key))
    timing = comparison.timing if claim.metric == "step_ms" else None
    if timing and paper.device and paper.device not in timing.hardware["device"]:
        yield Difference("Timed on", paper.device, timing.hardware["device"])
    named = {"width", "train.epochs", "features.encoder", *(x.setting for x in paper.conditions)}
    for run in (each.run for each in comparison.pairs[0]):  # a row's seeds share their settings
        values, read = flat(run.settings.model_dump(mode="json")), read_keys(run.settings)
        for x in paper.conditions:
            if (x.when and not values[x.when]) or (x.datasets and run.dataset not in x.datasets):
                continue
            source = paper.source(x.setting)
            if not x.setting:
                yield Difference(x.what, x.paper, x.here, x.minor, source)
            elif x.setting in read and values[x.setting] != x.value:
                theirs, ours = x.paper or _shown(x.value), x.here or _shown(values[x.setting])
                yield Difference(x.what, theirs, ours, source=source)
        for key, value in study.plan.scaled.get(run.id, {}).items():
            if key == "trunk.weights":
                yield Difference(
                    TRUNK, "pretrained", values[key] or "random", source=paper.source(key)
                )
            elif key not in named:
                source = paper.source(key) if key in paper.from_code else OUR_CHOICE
                yield Difference(key, _shown(value), _shown(values[key]), source=source)


def _claim_lines(study: StudyResults, text: str, claim: Claim, dataset: str) -> list[EffectLine]:
    comparison = Comparison(study, dataset, claim.row, claim.against)
    if claim.corrupted:
        tried = [pair for pair in comparison.pairs if all(each.robustness for each in pair)]
        comparison.pairs = tried or comparison.pairs
    if reason := _why_not_run(comparison):
        comparison.pairs = []
    published, published_on = _published_effect(study, claim, dataset)
    comparable = published if published_on == dataset else None
    differences = () if reason else tuple(_differences_from_paper(comparison, claim))
    line = comparison.line(claim.metric, HELD_OUT)._replace(
        claim=text,
        main=claim.main,
        corrupted=claim.corrupted,
        bounds=claim.bounds,
        reason=reason,
        published=published,
        published_on=published_on,
        published_title=study.data_title(published_on),
        comparable=comparable,
        differences=differences,
        as_published=comparable is not None and all(x.minor for x in differences),
    )
    their_formula = claim.metric == "iou" and not claim.corrupted
    lines = [
        line,
        line._replace(rule=ORACLE, metric="iou_published" if their_formula else claim.metric),
    ]
    if not reason:
        lines = [_judge(comparison, each) for each in lines]
    reproduced = line.as_published and lines[1].verdict == SUPPORTED
    return [each._replace(reproduced=reproduced) for each in lines]


def effects_frame(studies: list[StudyResults]) -> pd.DataFrame:
    """Of one paper's studies. Holm's family is every claim with a verdict under the same rule."""
    lines = []
    for study in studies:
        for text, claim in study.plan.claims.items():
            for dataset in _claim_datasets(study, claim):
                lines += _claim_lines(study, text, claim, dataset)
        lines += _differences_from_base(study)
    for rule in (HELD_OUT, ORACLE):
        family = [n for n, x in enumerate(lines) if x.rule == rule and x.verdict in JUDGED]
        for place, survives in zip(
            family, holm([lines[n].p_value or 1 for n in family]), strict=True
        ):
            lines[place] = lines[place]._replace(survives_correction=survives)
    return frame_of(lines, EffectLine._fields)


def breakdown(study: StudyResults, dataset: str, column: str) -> pd.DataFrame:
    """Each row's held-out accuracy for each value of one of the study's `by` columns."""
    lines = []
    for row, runs in study.seeds[dataset].items():
        by_value: dict[str, list[StoredScore]] = {}
        for each in runs:
            for value, stored in each.evidence.by.get(dataset, {}).get(column, {}).items():
                by_value.setdefault(value, []).append(stored)
        for value, seeds in by_value.items():
            scores = [stored.score() for stored in seeds]
            if study.data[dataset].folds:
                interval = fold_effect([[(x, Score(0, 0 * x.by_image))] for x in scores]).interval
                questions = sum(stored.questions for stored in seeds)
            else:
                interval, questions = share_effect(scores).interval, seeds[0].questions
            low, high = (max(interval[0], 0), interval[1]) if interval else (None, None)
            lines.append(
                (row, value, questions, fmean(x.mean for x in scores), len(scores), low, high)
            )
    return pd.DataFrame(
        lines, columns=["row", "value", "questions", "mean", "seeds", "low", "high"]
    )
