"""Claims in words: each line of `effects`, and whether a paper's main result reproduces."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np

from pipeline.report.words import counted, listed, measure, signed
from pipeline.results.frames import (
    CONTRADICTED,
    INCONCLUSIVE,
    JUDGED,
    NO_VERDICT,
    ORACLE,
    SMALLER,
    SUPPORTED,
    Difference,
    EffectLine,
)
from pipeline.results.papers import JudgedClaim, PaperResults, papers

CLOSE = 2  # points, within which a published number counts as coming back
MOST_DIGITS = 6
_NAMED_DIFFERENCES = ("Image features", "Width", "Epochs", "Seeds")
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
    return _signed(line.published, line, 1 if line.metric == "step_ms" else 2) + where


def basis(line: EffectLine) -> str:
    """What the interval rests on."""
    if line.metric == "step_ms":
        return "timed in turns"
    if line.folds:
        return "all run" if line.folds == line.all_folds else f"only {line.folds} run"
    seeds = counted(line.seeds, "seed")
    return f"{seeds}, for its {line.few_patients} only" if line.few_patients else seeds


def verdict_words(line: EffectLine, with_p_value: bool = True) -> dict[str, Any]:
    """A p-value is shown only where no published effect could be what it tests against."""
    remarks = [line.reason]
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


def _differences_sentence(lines: list[EffectLine]) -> str:
    """The data is not among them, since the sentence before names it."""
    major = [x for x in differences(lines) if not x.minor and x.what != "Data"]
    if not major:
        return "Our settings differ from the paper's in nothing that bears on this."
    named = [x for x in major if x.what in _NAMED_DIFFERENCES]
    parts = [f"{x.what.lower()} ({x.here} in place of {x.paper})" for x in named]
    if others := len(major) - len(named):
        alike = all(set(line.differences) == set(lines[0].differences) for line in lines)
        count = counted(others, "other setting" if named else "setting")
        parts.append(count if alike else f"up to {count}")
    return f"Our runs differ from the paper's in {listed(parts)}."


def _on_best_stand_in(lines: list[EffectLine]) -> list[EffectLine]:
    """The judged lines on the first of our stand-in datasets that has the most of them."""
    by_dataset: dict[str, list[EffectLine]] = {}
    for line in lines:
        if line.comparable is None and line.verdict in JUDGED and not line.user_dataset:
            by_dataset.setdefault(line.dataset, []).append(line)
    return max(by_dataset.values(), key=lambda x: (len(x), min(y.folds for y in x)), default=[])


def _why_untested(lines: list[EffectLine], synthetic: bool) -> str:
    ran = [line for line in lines if line.seeds and line.comparable is not None]
    if synthetic:
        return "these runs are on synthetic data"
    if not ran:
        return "it has not been run on the paper's data"
    if all(line.seeds == 1 for line in ran):
        return "only one seed has run on the paper's data"
    return "its runs on the paper's data have not been measured"


def answer(paper: str, claims: list[JudgedClaim], size: str, synthetic: bool) -> dict[str, Any]:
    """Whether the main result reproduces. Only claims that the paper has a figure for count."""
    main = [claim for claim in claims if claim[0].main and claim[0].published is not None]
    if not main:
        sentences = [f"No study here tests {paper}'s main result."]
        return {"reproduces": "unknown", "sentences": sentences, "basis": Basis.NOWHERE}
    held_out, oracle = map(list, zip(*main, strict=True))
    rivals = {measure(line.metric): line.names[1] for line in reversed(oracle)}
    in_order = dict.fromkeys(measure(line.metric) for line in oracle)
    subject = (
        f"{paper}'s main result, that it beats {listed(f'{rivals[x]} in {x}' for x in in_order)},"
    )
    if judged := [x for x in oracle if x.comparable is not None and x.verdict in JUDGED]:
        deciding = [line for line in judged if line.as_published] or judged
        reproduces, conclusion = _conclusion({line.metric for line in oracle}, deciding)
        gains = _on_papers_data(deciding, size, with_metric=len(rivals) > 1)
        sentences = [f"{subject} {conclusion}.", gains, _differences_sentence(deciding)]
        return {"reproduces": reproduces, "sentences": sentences, "basis": Basis.PAPERS_DATA}
    sentences = [f"{subject} is untested here: {_why_untested(oracle, synthetic)}."]
    if stand_in := _on_best_stand_in(held_out):
        sentences += [_on_other_data(paper, stand_in, size), _differences_sentence(stand_in)]
    where = Basis.OTHER_DATA if stand_in else Basis.NOWHERE
    return {"reproduces": "unknown", "sentences": sentences, "basis": where}


def agreement(paper: PaperResults) -> str:
    """How many of the published numbers come back. Empty if none was run."""
    if paper.numbers.empty:
        return ""
    close = (paper.numbers["difference"].abs() <= CLOSE).sum()
    ran = len(paper.numbers)
    return f"{close} of the {ran} published numbers that we ran come back within {CLOSE} points."
