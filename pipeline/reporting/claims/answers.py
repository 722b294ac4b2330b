"""Whether a paper's main result reproduces, in three plain sentences that are made from the records."""

from typing import Literal

from pydantic import BaseModel

from pipeline.reporting.claims.ledger import Ledger, effect_text
from pipeline.reporting.claims.numbers import CLOSE
from pipeline.reporting.claims.verdicts import (
    CONTRADICTED,
    DECIDED,
    INCONCLUSIVE,
    SMALLER,
    SUPPORTED,
    Judged,
)
from pipeline.reporting.words import MEASURES, counted, listed, signed

NAMED_DIFFERENCES = 3


class Answer(BaseModel):
    """`judged` says that some main claim has a verdict, on whatever data."""

    reproduces: Literal["yes", "no", "unknown"]
    sentences: list[str]
    judged: bool = False


def _comparison(line: Judged) -> str:
    return f"{line.names[0]} minus {line.names[1]} in {MEASURES.get(line.claim.metric, line.claim.metric)}"


def _by_comparison(lines: list[Judged]) -> dict[str, list[Judged]]:
    groups: dict[str, list[Judged]] = {}
    for line in lines:
        groups.setdefault(_comparison(line), []).append(line)
    return groups


def _span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys([signed(min(values)), signed(max(values))]))


def _on_papers_data(lines: list[Judged], size: str) -> str:
    clauses = []
    for comparison, group in _by_comparison(lines).items():
        ours = _span([line.oracle.effect.mean for line in group if line.oracle.effect])
        if not group[1:]:
            ours = effect_text(group[0].oracle, group[0].claim)
        theirs = _span([line.published or 0 for line in group])
        clauses.append(
            f"{comparison} is {ours} on {listed(x.data_title for x in group)}, where the paper has {theirs}"
        )
    return f"With the epoch picked as the paper picks it ({size}), {'; '.join(clauses)}."


def _on_other_data(lines: list[Judged], size: str) -> str:
    """On the first dataset that has a verdict."""
    own = [line for line in lines if line.dataset == lines[0].dataset]
    clauses = [
        f"{_comparison(x)} is {effect_text(x.held_out, x.claim)}, {x.held_out.verdict}" for x in own
    ]
    return f"On {own[0].data_title} in its place ({size}, held out), {'; '.join(clauses)}."


def _verdict(paper: str, lines: list[Judged]) -> tuple[Literal["yes", "no", "unknown"], str]:
    def where(*verdicts: str) -> list[str]:
        return list(dict.fromkeys(x.data_title for x in lines if x.oracle.verdict in verdicts))

    holds, fails, start = where(SUPPORTED), where(SMALLER, CONTRADICTED), f"{paper}'s main result"
    undecided = [title for title in where(INCONCLUSIVE) if title not in holds + fails]
    rest = f", and {listed(undecided)} cannot decide it" if undecided else ""
    if holds and fails:
        return "unknown", f"{start} holds on {listed(holds)}, but not on {listed(fails)}."
    if holds:
        return "yes", f"{start} reproduces: the gain shows on {listed(holds)}{rest}."
    if fails:
        return (
            "no",
            f"{start} does not reproduce: our intervals rule out the published gain on {listed(fails)}{rest}.",
        )
    return (
        "unknown",
        f"Whether {start} reproduces is unknown: our intervals are too wide to decide it.",
    )


def _differences(ledger: Ledger, lines: list[Judged]) -> str:
    differences = [x for x in ledger.differences_of(lines) if not x.minor]
    if not differences:
        return "Our runs differ from the paper's in nothing that bears on this."
    named = [
        f"{x.what[0].lower()}{x.what[1:]} ({x.here}; the paper has {x.paper})"
        for x in differences[:NAMED_DIFFERENCES]
    ]
    if more := differences[NAMED_DIFFERENCES:]:
        named.append(counted(len(more), "more thing"))
    return f"Our runs differ in {listed(named)}."


def answer(ledger: Ledger, size: str, synthetic: bool) -> Answer:
    start = f"Whether {ledger.paper}'s main result reproduces is unknown"
    main = [line for line in ledger.ran if line.claim.main]
    comparable = [
        x for x in main if x.comparable is not None and x.oracle.verdict in (*DECIDED, INCONCLUSIVE)
    ]
    if comparable:
        reproduces, verdict = _verdict(ledger.paper, comparable)
        sentences = [verdict, _on_papers_data(comparable, size), _differences(ledger, comparable)]
        return Answer(reproduces=reproduces, sentences=sentences, judged=True)
    if others := [line for line in main if line.held_out.verdict in (*DECIDED, INCONCLUSIVE)]:
        others = [line for line in others if line.dataset == others[0].dataset]
        sentences = [
            f"{start}, since its own data has not been run.",
            _on_other_data(others, size),
            _differences(ledger, others),
        ]
        return Answer(reproduces="unknown", sentences=sentences, judged=True)
    cause = (
        "these runs are on synthetic data"
        if synthetic
        else "its main claims have not run with more than one seed"
    )
    return Answer(reproduces="unknown", sentences=[f"{start} from this, since {cause}."])


def agreement(ledger: Ledger) -> str:
    """How many of the published numbers come back. Empty if none was run."""
    if ledger.numbers.empty:
        return ""
    close = (ledger.numbers["difference"].abs() <= CLOSE).sum()
    return f"{close} of the {len(ledger.numbers)} published numbers that we ran come back within {CLOSE} points."
