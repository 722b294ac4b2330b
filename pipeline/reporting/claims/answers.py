"""Whether a paper's main result reproduces, in three sentences that are made from the records."""

from enum import IntEnum
from typing import Literal

from pydantic import BaseModel

from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.claims.ledger import Ledger, effect_text, folds_run
from pipeline.reporting.claims.numbers import CLOSE
from pipeline.reporting.claims.verdicts import (
    CONTRADICTED,
    INCONCLUSIVE,
    JUDGED,
    SMALLER,
    SUPPORTED,
    Judged,
)
from pipeline.reporting.published import papers
from pipeline.reporting.words import counted, listed, measure, signed

Reproduces = Literal["yes", "no", "unknown"]
_NAMED_DIFFERENCES = ("Image features", "Width", "Epochs", "Seeds")
_ON_OTHER_DATA = {SUPPORTED: "better", CONTRADICTED: "worse", INCONCLUSIVE: "not measurably better"}


class Basis(IntEnum):
    """Where the main claims have a verdict. The overview takes the answer with the highest."""

    NOWHERE = 0
    OTHER_DATA = 1
    PAPERS_DATA = 2


class Answer(BaseModel):
    reproduces: Reproduces
    sentences: list[str]
    basis: Basis = Basis.NOWHERE


def _subject(paper: str, main: list[Judged]) -> str:
    """Such as `CEDO's main result, that it beats RMLVQA in accuracy,`."""
    rivals: dict[str, str] = {}
    for line in main:
        rivals.setdefault(measure(line.claim.metric), line.names[1])
    beaten = listed(f"{rival} in {metric}" for metric, rival in rivals.items())
    return f"{paper}'s main result, that it beats {beaten},"


def _span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys([signed(min(values)), signed(max(values))]))


def _with_verdict(lines: list[Judged], *verdicts: str) -> list[Judged]:
    return [line for line in lines if line.oracle.verdict in verdicts]


def _reading(lines: list[Judged]) -> str:
    """What the intervals say of the published gain, over the datasets of one comparison."""
    readings = []
    for words, verdicts in (
        ("our intervals show a gain", [SUPPORTED]),
        ("our intervals rule that out", [SMALLER, CONTRADICTED]),
    ):
        found = _with_verdict(lines, *verdicts)
        if len(found) == len(lines):
            return words
        if found:
            readings.append(f"{words} on {listed(line.data_title for line in found)}")
    return "; ".join(readings) or "our intervals are too wide to tell"


def _on_papers_data(lines: list[Judged], size: str, with_metric: bool) -> str:
    comparisons: dict[tuple[str, str], list[Judged]] = {}
    for line in lines:
        comparisons.setdefault((line.names[0], line.claim.metric), []).append(line)
    clauses = []
    for (row, metric), group in comparisons.items():
        if len(group) == 1:
            ours = effect_text(group[0].oracle, group[0].claim, group[0].published)
        else:
            ours = _span([line.oracle.effect.mean for line in group if line.oracle.effect])
        unit = f"points of {measure(metric)}" if with_metric else "points"
        theirs = _span([line.published for line in group if line.published is not None])
        datasets = listed(dict.fromkeys(line.data_title for line in group))
        clauses.append(
            f"{row} gains {ours} {unit} on {datasets}, where the paper has {theirs} "
            f"({_reading(group)})"
        )
    return f"At {size}, with the epoch picked as in the paper, {'; '.join(clauses)}."


def _on_other_data(paper: str, lines: list[Judged], size: str) -> str:
    """`lines` are on one dataset."""
    first = lines[0]
    data = first.data_title
    if about := papers()[paper].stand_ins.get(first.dataset):
        data += f", {about}"
    fewest = min(map(folds_run, lines))
    if 0 < fewest < DATASETS[first.dataset].folds:
        data += f", of which {fewest} folds have run"
    clauses = [
        f"{_ON_OTHER_DATA[line.held_out.verdict]} than {line.names[1]} in "
        f"{measure(line.claim.metric)} ({effect_text(line.held_out, line.claim)} points)"
        for line in lines
    ]
    return f"At {size} on {data}, {first.names[0]}'s held-out scores are {listed(clauses)}."


def _verdict(main: list[Judged], lines: list[Judged]) -> tuple[Reproduces, str]:
    """A yes needs a gain in every metric that the `main` claims are about, and none ruled out."""
    holding = _with_verdict(lines, SUPPORTED)
    failing = _with_verdict(lines, SMALLER, CONTRADICTED)
    every_metric = {line.claim.metric for line in main} == {line.claim.metric for line in holding}
    if every_metric and not failing:
        return "yes", "reproduces"
    if holding:
        return "unknown", "shows only in part"
    if failing:
        return "no", "does not reproduce"
    return "unknown", "is neither shown nor ruled out"


def _differences(ledger: Ledger, lines: list[Judged]) -> str:
    """The data is not among them, since the sentence before names it."""
    differences = [x for x in ledger.differences_of(lines) if not x.minor and x.what != "Data"]
    if not differences:
        return "Our settings differ from the paper's in nothing that bears on this."
    named = [x for x in differences if x.what in _NAMED_DIFFERENCES]
    parts = [f"{x.what.lower()} ({x.here} in place of {x.paper})" for x in named]
    if others := len(differences) - len(named):
        alike = all(set(line.differences) == set(lines[0].differences) for line in lines)
        count = counted(others, "other setting" if named else "setting")
        parts.append(count if alike else f"up to {count}")
    return f"Our runs differ from the paper's in {listed(parts)}."


def _deciding(lines: list[Judged]) -> list[Judged]:
    """Those with a verdict on the paper's data. Runs under its very conditions outrank the rest."""
    judged = [x for x in lines if x.comparable is not None and x.oracle.verdict in JUDGED]
    return [line for line in judged if line.as_published] or judged


def _standing_in(lines: list[Judged]) -> list[Judged]:
    """Those on the first of our own datasets on which most of them have a verdict."""
    by_dataset: dict[str, list[Judged]] = {}
    for line in lines:
        if line.comparable is None and line.held_out.verdict in JUDGED:
            by_dataset.setdefault(line.dataset, []).append(line)
    built_in = [group for dataset, group in by_dataset.items() if dataset in DATASETS]
    return max(built_in, key=lambda group: (len(group), min(map(folds_run, group))), default=[])


def _why_untested(main: list[Judged], synthetic: bool) -> str:
    if synthetic:
        return "these runs are on synthetic data"
    ran = [line for line in main if line.pairs and line.comparable is not None]
    if not ran:
        return "it has not been run on the paper's data"
    if all(len(line.pairs) == 1 for line in ran):
        return "only one seed has run on the paper's data"
    return "its runs on the paper's data have not been measured"


def answer(ledger: Ledger, size: str, synthetic: bool) -> Answer:
    """`size` is such as `published size`. Only claims that the paper has a figure for count."""
    main = [line for line in ledger.lines if line.claim.main and line.published is not None]
    if not main:
        sentence = f"No study here tests {ledger.paper}'s main result."
        return Answer(reproduces="unknown", sentences=[sentence])
    subject = _subject(ledger.paper, main)
    if lines := _deciding(main):
        reproduces, verdict = _verdict(main, lines)
        sentences = [
            f"{subject} {verdict}.",
            _on_papers_data(lines, size, len({line.claim.metric for line in main}) > 1),
            _differences(ledger, lines),
        ]
        return Answer(reproduces=reproduces, sentences=sentences, basis=Basis.PAPERS_DATA)
    untested = f"{subject} is untested here: {_why_untested(main, synthetic)}."
    if lines := _standing_in(main):
        sentences = [
            untested,
            _on_other_data(ledger.paper, lines, size),
            _differences(ledger, lines),
        ]
        return Answer(reproduces="unknown", sentences=sentences, basis=Basis.OTHER_DATA)
    return Answer(reproduces="unknown", sentences=[untested])


def agreement(ledger: Ledger) -> str:
    """How many of the published numbers come back. Empty if none was run."""
    if ledger.numbers.empty:
        return ""
    close = (ledger.numbers["difference"].abs() <= CLOSE).sum()
    return (
        f"{close} of the {len(ledger.numbers)} published numbers that we ran come back "
        f"within {CLOSE} points."
    )
