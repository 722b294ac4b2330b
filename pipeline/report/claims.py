"""Claims in words: each line of `effects`, and whether a paper's main result reproduces."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np

from pipeline.report.words import TOO_FEW_SEEDS, counted, is_unbounded, listed, measure, signed
from pipeline.results.frames import (
    CONTRADICTED,
    INCONCLUSIVE,
    JUDGED,
    NO_VERDICT,
    ORACLE,
    OUR_CHOICE,
    SMALLER,
    SUPPORTED,
    TRUNK,
    Difference,
    EffectLine,
)
from pipeline.results.papers import JudgedClaim, PaperResults, papers

CLOSE = 2  # points, within which a published number counts as coming back
MOST_DIGITS = 6
_NAMED_DIFFERENCES = ("Image features", "Width", "Epochs", "Seeds", TRUNK)
_ON_OTHER_DATA = {SUPPORTED: "better", CONTRADICTED: "worse", INCONCLUSIVE: "not measurably better"}


class Basis(IntEnum):
    """Where the main claims have a verdict. The overview takes the answer with the highest."""

    NOWHERE = 0
    OTHER_DATA = 1
    PAPERS_DATA = 2


def _signed(value: float, line: EffectLine, digits: int = 1) -> str:
    """A change in step time is in percent, with one decimal fewer."""
    return (
        signed(value, max(digits - 1, 0)) + "%"
        if line.metric == "step_ms"
        else signed(value, digits)
    )


def tested(line: EffectLine) -> str:
    """What must hold, such as `accuracy above 0`."""
    least, most = (_signed(x, line, 0 if x % 1 == 0 else 2) for x in line.bounds)
    bounds = []
    if line.bounds[0] > -np.inf:
        bounds.append(f"above {least.replace('+0', '0') if line.bounds[0] == 0 else least}")
    if line.bounds[1] < np.inf:
        bounds.append(f"below {most}")
    return f"{'corrupted ' if line.corrupted else ''}{measure(line.metric)} {' and '.join(bounds)}"


def effect_text(line: EffectLine) -> str:
    """If an end of the interval would round onto a bound or the published effect, more decimals."""
    if line.effect is None:
        return ""
    if is_unbounded(line.interval):
        return f"{_signed(line.effect, line)} ({TOO_FEW_SEEDS})"
    ends, marks = line.interval or (), (0, *line.bounds, line.comparable or 0)

    def is_faithful(digits: int) -> bool:
        decimals = digits - (line.metric == "step_ms")
        return all(np.sign(round(x, decimals) - y) == np.sign(x - y) for x in ends for y in marks)

    digits = next(filter(is_faithful, range(1, MOST_DIGITS)), MOST_DIGITS)
    interval = ", ".join(_signed(x, line, digits) for x in ends)
    return _signed(line.effect, line, digits) + (f" [{interval}]" if ends else "")


def published_text(line: EffectLine) -> str:
    if line.published is None:
        return "–"
    where = f" on {line.published_title}" if line.comparable is None else ""
    formula = " by their formula" if line.metric.startswith("iou") else ""
    return _signed(line.published, line, 1 if line.metric == "step_ms" else 2) + formula + where


def basis(line: EffectLine) -> str:
    """What the interval rests on."""
    if line.metric == "step_ms":
        return f"timed in turns, at {line.timed_at}" if line.timed_at else "not timed"
    if line.folds:
        return "all run" if line.folds == line.all_folds else f"only {line.folds} run"
    seeds = counted(line.seeds, "seed")
    return f"{seeds}, for its {line.few_patients} only" if line.few_patients else seeds


def verdict_words(line: EffectLine, with_p_value: bool = True) -> dict[str, Any]:
    """A p-value is shown only where no published effect could be what it tests against."""
    remarks = [line.reason]
    if line.metric.startswith("iou") and line.effect is not None:
        remarks.insert(0, "true IoU" if line.metric == "iou" else measure(line.metric))
    if (
        with_p_value
        and line.published is None
        and line.verdict in JUDGED
        and line.p_value is not None
    ):
        remarks.insert(0, "p < 0.001" if line.p_value < 0.001 else f"p = {line.p_value:.3f}")
    if line.rule == ORACLE and line.reproduced:
        remarks.append("reproduced")
    if line.rule == ORACLE and line.interval and line.comparable is not None:
        outside = not line.interval[0] <= line.comparable <= line.interval[1]
        if outside and line.verdict not in (SMALLER, NO_VERDICT):
            remarks.append("the published effect lies outside")
    return {
        "verdict": line.verdict,
        "effect": effect_text(line),
        "firm": line.survives_correction,
        "remark": "; ".join(filter(None, remarks)),
    }


def sentence(claim: JudgedClaim) -> str:
    """The claim with its held-out effect and verdict, for the text of a paper."""
    line, quantity = claim[0], measure(claim[0].metric)
    if line.effect is None:
        return f"“{line.claim}” was not tested on {line.data_title}: {line.reason}."
    what = f"{quantity} on corrupted images" if line.corrupted else quantity
    what = what if line.metric == "step_ms" else f"held-out {what}, in points,"
    has_interval = line.interval and not is_unbounded(line.interval)
    rests_on = counted(line.folds, "fold") if line.folds else basis(line)
    rests_on = f"95% interval; {rests_on}" if has_interval else rests_on
    verdict = (
        f"has no verdict ({line.reason})" if line.verdict == NO_VERDICT else f"is {line.verdict}"
    )
    return (
        f"On {line.data_title}, {line.names[0]} minus {line.names[1]} in {what} is "
        f"{effect_text(line)} ({rests_on}), so “{line.claim}” {verdict}."
    )


def differences(lines: Iterable[EffectLine]) -> list[Difference]:
    """How the claims' runs differ from the paper's: one for each subject, with all its values."""
    groups: dict[str, list[Difference]] = {}
    for difference in (difference for line in lines for difference in line.differences):
        groups.setdefault(difference.what, []).append(difference)
    merged = [
        Difference(
            what,
            ", ".join(dict.fromkeys(x.paper for x in group)),
            ", ".join(dict.fromkeys(x.here for x in group)),
            group[0].minor,
            group[0].source,
        )
        for what, group in groups.items()
    ]
    return sorted(merged, key=lambda difference: difference.minor)


def _span(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return " to ".join(dict.fromkeys([signed(min(known)), signed(max(known))]))


def _with_verdict(lines: list[EffectLine], *verdicts: str) -> list[EffectLine]:
    return [line for line in lines if line.verdict in verdicts]


def _reading(lines: list[EffectLine]) -> str:
    """What the intervals say of the published gain, over the datasets of one comparison."""
    readings = []
    for words, matching in (
        ("our intervals show a gain", _with_verdict(lines, SUPPORTED)),
        ("our intervals rule that out", _with_verdict(lines, SMALLER, CONTRADICTED)),
    ):
        if len(matching) == len(lines):
            return words
        if matching:
            readings.append(f"{words} on {listed(line.data_title for line in matching)}")
    return "; ".join(readings) or "our intervals are too wide to tell"


def _on_papers_data(lines: list[EffectLine], size: str, with_metric: bool) -> str:
    comparisons: dict[tuple[str, str], list[EffectLine]] = {}
    for line in lines:
        comparisons.setdefault((line.names[0], line.metric), []).append(line)
    clauses = []
    for (row, metric), group in comparisons.items():
        ours = effect_text(group[0]) if len(group) == 1 else _span(line.effect for line in group)
        unit = f"points of {measure(metric)}" if with_metric else "points"
        datasets = listed(dict.fromkeys(line.data_title for line in group))
        clauses.append(
            f"{row} gains {ours} {unit} on {datasets}, where the paper has "
            f"{_span(line.published for line in group)} ({_reading(group)})"
        )
    return f"At {size}, with the epoch picked as in the paper, {'; '.join(clauses)}."


def _on_other_data(paper: str, lines: list[EffectLine], size: str) -> str:
    """`lines` are held out, and on one dataset."""
    first, fewest = lines[0], min(line.folds for line in lines)
    data = ", ".join(filter(None, [first.data_title, papers()[paper].stand_ins.get(first.dataset)]))
    if 0 < fewest < first.all_folds:
        data += f", of which {fewest} folds have run"
    clauses = [
        f"{_ON_OTHER_DATA[x.verdict]} than {x.names[1]} in {measure(x.metric)} "
        f"({effect_text(x)} points)"
        for x in lines
    ]
    return f"At {size} on {data}, {first.names[0]}'s held-out scores are {listed(clauses)}."


def _conclusion(metrics: set[str], lines: list[EffectLine]) -> tuple[str, str]:
    """A yes needs a gain in every one of the main claims' `metrics`, and none ruled out."""
    holding, failing = _with_verdict(lines, SUPPORTED), _with_verdict(lines, SMALLER, CONTRADICTED)
    if metrics == {line.metric for line in holding} and not failing:
        return "yes", "reproduces"
    if holding:
        return "unknown", "shows only in part"
    return (
        ("no", "does not reproduce") if failing else ("unknown", "is neither shown nor ruled out")
    )


def _major_differences(lines: list[EffectLine]) -> list[Difference]:
    """Without the data, which the sentences name, and what we chose where the paper is silent."""
    major = (x for x in differences(lines) if not x.minor and x.source != OUR_CHOICE)
    return [difference for difference in major if difference.what != "Data"]


def _badge(reproduces: str, lines: list[EffectLine]) -> str:
    """A yes or a no says under which conditions it holds."""
    differing = {difference.what for difference in _major_differences(lines)}
    if reproduces == "unknown" or not differing:
        return reproduces.capitalize()
    condition = "with our image features" if "Image features" in differing else "with our settings"
    condition = "at our size" if differing & {"Width", "Epochs"} else condition
    return f"Yes, {condition}" if reproduces == "yes" else f"Not {condition}"


def _differences_sentence(lines: list[EffectLine]) -> str:
    major = _major_differences(lines)
    if not major:
        return "Our settings differ from the paper's in nothing that bears on this."
    named = [x for x in major if x.what in _NAMED_DIFFERENCES]
    parts = [f"{x.what.lower()} ({x.here} in place of {x.paper})" for x in named]
    if others := len(major) - len(named):
        alike = all(set(line.differences) == set(lines[0].differences) for line in lines)
        count = counted(others, "other setting" if named else "setting")
        parts.append(count if alike else f"up to {count}")
    return f"These runs differ from the published setup in {listed(parts)}."


def _on_best_stand_in(lines: list[EffectLine]) -> list[EffectLine]:
    """The judged lines on the first of our stand-in datasets that has the most of them."""
    by_dataset: dict[str, list[EffectLine]] = {}
    for line in lines:
        if line.comparable is None and line.verdict in JUDGED and not line.user_dataset:
            by_dataset.setdefault(line.dataset, []).append(line)
    return max(by_dataset.values(), key=lambda x: (len(x), min(y.folds for y in x)), default=[])


def _contradicted(opening: str, lines: Iterable[EffectLine]) -> list[str]:
    """One sentence, or none, on the held-out claims that are contradicted after correction."""
    clauses = [
        f"{line.names[0]} is worse than {line.names[1]} in {measure(line.metric)} on "
        f"{'corrupted ' * line.corrupted}{line.data_title} ({effect_text(line)} points)"
        for line in lines
        if line.verdict == CONTRADICTED and line.survives_correction and line.bounds == (0, np.inf)
    ]
    return [f"{opening}: {'; '.join(clauses)}."] if clauses else []


def _further_gains(paper: str, lines: list[EffectLine]) -> list[str]:
    """A sentence for each of the paper's `caveats` that has a verdict among `lines`."""
    sentences = []
    for study, opening in papers()[paper].caveats.items():
        if clauses := [
            f"{x.names[0]} gains {effect_text(x)} points on {x.data_title} ({basis(x)})"
            for x in lines
            if x.study == study and x.verdict in JUDGED
        ]:
            sentences.append(f"{opening}, by the same rule, {'; '.join(clauses)}.")
    return sentences


def _why_untested(lines: list[EffectLine], synthetic: bool) -> str:
    ran = [line for line in lines if line.seeds and line.comparable is not None]
    if synthetic:
        return "these runs are on synthetic data"
    if not ran:
        return "it has not been run on the paper's data"
    if all(line.seeds == 1 for line in ran):
        return "only one seed has run on the paper's data"
    return "its runs on the paper's data have not been measured"


def answer(
    paper: str,
    claims: list[JudgedClaim],
    size: str,
    synthetic: bool,
    related: Iterable[JudgedClaim] = (),
) -> dict[str, Any]:
    """Whether the main result reproduces. Only claims that the paper has a figure for count.

    `related` are the claims of our further studies about the paper.
    """
    main = [claim for claim in claims if claim[0].main and claim[0].published is not None]
    if not main:
        sentences = [f"No study here tests {paper}'s main result."]
        return {"reproduces": "unknown", "sentences": sentences, "basis": Basis.NOWHERE}
    held_out, oracle = map(list, zip(*main, strict=True))
    rivals = {measure(line.metric): line.names[1] for line in reversed(held_out)}
    in_order = dict.fromkeys(measure(line.metric) for line in held_out)
    subject = (
        f"{paper}'s main result, that it beats {listed(f'{rivals[x]} in {x}' for x in in_order)},"
    )
    if judged := [x for x in oracle if x.comparable is not None and x.verdict in JUDGED]:
        deciding = [line for line in judged if line.as_published] or judged
        reproduces, conclusion = _conclusion({line.metric for line in oracle}, deciding)
        gains = _on_papers_data(deciding, size, with_metric=len(rivals) > 1)
        datasets = {line.dataset for line in deciding}
        sentences = [
            f"{subject} {conclusion}{' here' * bool(_major_differences(deciding))}.",
            gains,
            _differences_sentence(deciding),
            *_further_gains(paper, [x for _, x in related if x.dataset in datasets]),
        ]
        badge = _badge(reproduces, deciding)
        return {
            "reproduces": reproduces,
            "badge": badge,
            "sentences": sentences,
            "basis": Basis.PAPERS_DATA,
        }
    sentences = [f"{subject} is untested here: {_why_untested(oracle, synthetic)}."]
    if stand_in := _on_best_stand_in(held_out):
        others = [x for x, _ in claims if x.study == stand_in[0].study and x not in stand_in]
        sentences.append(_on_other_data(paper, stand_in, size))
        sentences += _contradicted("Against the paper's claims", others)
        sentences.append(_differences_sentence(stand_in))
        further = [line for line, _ in related]
        for study, opening in papers()[paper].caveats.items():
            sentences += _contradicted(opening, (x for x in further if x.study == study))
    where = Basis.OTHER_DATA if stand_in else Basis.NOWHERE
    return {"reproduces": "unknown", "sentences": sentences, "basis": where}


def agreement(paper: PaperResults) -> str:
    """How many of the published numbers come back, each by its first row. Empty if none was run."""
    if paper.numbers.empty:
        return ""
    numbers = paper.numbers.drop_duplicates(["source", "dataset", "metric", "published_row"])
    close, ran = (numbers["difference"].abs() <= CLOSE).sum(), len(numbers)
    return f"{close} of the {ran} published numbers that we ran come back within {CLOSE} points."
