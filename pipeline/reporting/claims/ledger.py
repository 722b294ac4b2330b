"""The ledger of claims in words, for the page, the Markdown summary and claims.csv."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pipeline.config.review import Claim
from pipeline.datasets.catalogue import DATASETS
from pipeline.evaluation.intervals import holm
from pipeline.reporting.claims.conditions import Difference, merged_differences
from pipeline.reporting.claims.numbers import Number, Ranking, distinct, published_numbers, rankings
from pipeline.reporting.claims.sentences import answer
from pipeline.reporting.claims.verdicts import (
    DECIDED,
    INCONCLUSIVE,
    SMALLER,
    Finding,
    Judged,
    judge,
)
from pipeline.reporting.published import paper_of
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.formats import as_csv

MOST_DIGITS = 6
_MEASURES = {
    "accuracy_open": "open accuracy",
    "accuracy_closed": "closed accuracy",
    "yes_no_balanced": "balanced yes/no accuracy",
    "f1_macro": "macro F1",
    "iou": "IoU",
    "step_ms": "step time",
    "accuracy_read": "accuracy as read",
}


@dataclass(frozen=True)
class Ledger:
    """One paper's claims and numbers; `paper` is empty for the studies that reproduce none."""

    paper: str
    lines: list[Judged]
    numbers: list[Number] = field(default_factory=list)
    rankings: list[Ranking] = field(default_factory=list)

    @property
    def key(self) -> str:
        """For anchors and files' names."""
        return self.paper.lower() or "other"

    @property
    def answer(self) -> list[str]:
        return answer(self.paper, self.lines, self.numbers, self.rankings)

    @property
    def title(self) -> str:
        return f"{self.paper}'s claims" if self.paper else "Claims beyond the papers"

    @property
    def ran(self) -> list[Judged]:
        return [line for line in self.lines if line.pairs]

    @property
    def not_run(self) -> list[Judged]:
        return [line for line in self.lines if not line.pairs]

    @property
    def differences(self) -> list[Difference]:
        return merged_differences(x for line in self.lines for x in line.differences)

    @property
    def tally(self) -> str:
        def count(findings: list[Finding]) -> str:
            counts = Counter(finding.verdict for finding in findings)
            return ", ".join(f"{number} {verdict}" for verdict, number in counts.most_common())

        text = f"Held out: {count([x.held_out for x in self.lines])}. "
        text += f"Under the papers' rule: {count([x.oracle for x in self.lines])}."
        if self.paper and self.differences:
            text += " These runs differ from the paper's, so a verdict holds for their conditions."
        return text


def _corrected(findings: list[Finding]) -> list[Finding]:
    """The family is every claim that has a verdict, the inconclusive ones too."""
    family = [n for n, x in enumerate(findings) if x.verdict in (*DECIDED, INCONCLUSIVE)]
    firm = dict(zip(family, holm([findings[n].p_value or 1 for n in family]), strict=True))
    return [replace(x, firm=firm.get(n, False)) for n, x in enumerate(findings)]


def _ledger(paper: str, studies: list[StudyResults]) -> Ledger:
    lines = [line for study in studies for line in judge(study)]
    held_out, oracle = (
        _corrected([x.held_out for x in lines]),
        _corrected([x.oracle for x in lines]),
    )
    return Ledger(
        paper,
        [replace(x, held_out=y, oracle=z) for x, y, z in zip(lines, held_out, oracle, strict=True)],
        distinct([number for study in studies for number in published_numbers(study)]),
        [ranking for study in studies for ranking in rankings(study)],
    )


def ledgers(studies: list[StudyResults]) -> list[Ledger]:
    """Papers whose own numbers can be checked come first, and what reproduces none comes last."""
    by_paper: dict[str, list[StudyResults]] = {}
    for study in studies:
        by_paper.setdefault(paper_of(study.plan.name), []).append(study)
    found = (_ledger(paper, own) for paper, own in by_paper.items())
    return sorted(
        (x for x in found if x.lines or x.numbers), key=lambda x: (not x.paper, not x.numbers)
    )


def signed(value: float, claim: Claim, digits: int = 1) -> str:
    if claim.metric == "step_ms":
        return f"{value:+z.{max(digits - 1, 0)}f}%".replace("-", "−")
    return f"{value:+z.{digits}f}".replace("-", "−")


def tested(claim: Claim) -> str:
    """What must hold, such as `accuracy above 0`."""
    least, most = (signed(x, claim, 0 if x % 1 == 0 else 2) for x in claim.bounds)
    bounds = [f"above {least.replace('+0', '0') if claim.bounds[0] == 0 else least}"] * (
        claim.bounds[0] > float("-inf")
    )
    bounds += [f"below {most}"] * (claim.at_most is not None)
    measure = "corrupted " * claim.corrupted + _MEASURES.get(claim.metric, claim.metric)
    return f"{measure} {' and '.join(bounds)}"


def effect_text(finding: Finding, claim: Claim, paper: float | None = None) -> str:
    """With enough digits to show on which side of each bound, and of `paper`, the interval ends."""
    if finding.effect is None:
        return ""
    ends, marks = finding.effect.interval or (), (0, *claim.bounds, paper or 0)
    fewer = claim.metric == "step_ms"

    def shows_sides(digits: int) -> bool:
        return all(
            np.sign(round(x, digits - fewer) - y) == np.sign(x - y) for x in ends for y in marks
        )

    digits = next(filter(shows_sides, range(1, MOST_DIGITS)), MOST_DIGITS)
    interval = ", ".join(signed(x, claim, digits) for x in ends)
    return signed(finding.effect.mean, claim, digits) + f" [{interval}]" * bool(ends)


def published_text(line: Judged) -> str:
    if line.published is None:
        return "–"
    elsewhere = line.published_on != line.dataset
    where = f" on {DATASETS[line.published_on].title}" if elsewhere else ""
    return signed(line.published, line.claim, 1 if line.claim.metric == "step_ms" else 2) + where


def basis(line: Judged) -> str:
    if line.claim.metric == "step_ms":
        return "timed in turns"
    each = "seed" if all(x.run.fold is None for x, _ in line.pairs) else "run"
    return f"{len(line.pairs)} {each}{'s' * (len(line.pairs) > 1)}"


def oracle_remark(line: Judged) -> str:
    remarks = {
        "reproduced": line.reproduced,
        "the published effect lies outside": line.excludes_published
        and line.oracle.verdict != SMALLER,
    }
    return "; ".join([*filter(None, [line.oracle.reason]), *(x for x in remarks if remarks[x])])


def claims_csv(found: list[Ledger]) -> str:
    def rows() -> Iterator[list[object]]:
        for line in (line for ledger in found for line in ledger.lines):
            claim, runs = line.claim, dict.fromkeys(x.run.id for pair in line.pairs for x in pair)
            metric = claim.metric + "_corrupted" * claim.corrupted
            for rule, finding in (("held_out", line.held_out), ("test_best", line.oracle)):
                effect = finding.effect
                figures = [effect.mean, *(effect.interval or ())] if effect else []
                yield [
                    *(line.study, line.text, claim.row, claim.against, line.dataset, metric, rule),
                    *[*(round(x, 4) for x in figures), None, None, None][:3],
                    *(len(line.pairs), finding.verdict, finding.reason),
                    *(line.published, line.published_on, line.reproduced, " ".join(runs)),
                    *(finding.p_value and float(f"{finding.p_value:.3g}"), finding.firm),
                ]

    header = (
        *("study", "claim", "row", "against", "dataset", "metric", "rule", "effect", "low", "high"),
        *("seeds", "verdict", "reason", "published", "published_on", "reproduced", "runs"),
        *("p_value", "survives_holm"),
    )
    return as_csv(header, rows())
