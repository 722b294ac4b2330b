"""The ledger of claims in words, for the pages and claims.csv."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.config.studies import Claim
from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.claims.conditions import Difference, merged_differences
from pipeline.reporting.claims.numbers import published_numbers
from pipeline.reporting.claims.verdicts import (
    JUDGED,
    SMALLER,
    Finding,
    Judged,
    judge,
)
from pipeline.reporting.measured import few_patients
from pipeline.reporting.published import paper_of
from pipeline.reporting.studies import Study
from pipeline.reporting.words import counted, measure
from pipeline.scoring.intervals import holm

MOST_DIGITS = 6
_COLUMNS = (
    *("study", "claim", "row", "against", "dataset", "metric", "rule", "effect", "low", "high"),
    *("seeds", "verdict", "reason", "published", "published_on", "reproduced", "runs"),
    *("p_value", "survives_holm"),
)


@dataclass(frozen=True)
class Ledger:
    """One paper's claims and numbers; `paper` is empty for the studies that reproduce none."""

    paper: str
    studies: list[Study]
    lines: list[Judged]
    numbers: pd.DataFrame

    @property
    def key(self) -> str:
        """For anchors and files' names."""
        return self.paper.lower() or "other"

    @property
    def ran(self) -> list[Judged]:
        return [line for line in self.lines if line.pairs]

    @property
    def not_run(self) -> list[Judged]:
        return [line for line in self.lines if not line.pairs]

    def differences_of(self, lines: list[Judged]) -> list[Difference]:
        return merged_differences(difference for line in lines for difference in line.differences)

    @property
    def differences(self) -> list[Difference]:
        return sorted(self.differences_of(self.lines), key=lambda difference: difference.minor)


def _corrected(findings: list[Finding]) -> list[Finding]:
    """The family is every claim that has a verdict, the inconclusive ones too."""
    family = [n for n, x in enumerate(findings) if x.verdict in JUDGED]
    firm = dict(zip(family, holm([findings[n].p_value or 1 for n in family]), strict=True))
    return [replace(x, firm=firm.get(n, False)) for n, x in enumerate(findings)]


def _ledger(paper: str, studies: list[Study]) -> Ledger:
    lines = [line for study in studies for line in judge(study)]
    held_out = _corrected([x.held_out for x in lines])
    oracle = _corrected([x.oracle for x in lines])
    lines = [
        replace(x, held_out=y, oracle=z) for x, y, z in zip(lines, held_out, oracle, strict=True)
    ]
    return Ledger(paper, studies, lines, published_numbers(studies))


def ledgers(studies: list[Study]) -> list[Ledger]:
    """Papers whose own numbers can be checked come first, and what reproduces none comes last."""
    by_paper: dict[str, list[Study]] = {}
    for study in studies:
        by_paper.setdefault(paper_of(study.plan.name), []).append(study)
    found = [_ledger(paper, own) for paper, own in by_paper.items()]
    return sorted(found, key=lambda ledger: (not ledger.paper, ledger.numbers.empty))


def signed(value: float, claim: Claim, digits: int = 1) -> str:
    if claim.metric == "step_ms":
        return f"{value:+z.{max(digits - 1, 0)}f}%".replace("-", "−")
    return f"{value:+z.{digits}f}".replace("-", "−")


def tested(claim: Claim) -> str:
    """What must hold, such as `accuracy above 0`."""
    least, most = (signed(x, claim, 0 if x % 1 == 0 else 2) for x in claim.bounds)
    bounds = []
    if claim.bounds[0] > float("-inf"):
        bounds.append(f"above {least.replace('+0', '0') if claim.bounds[0] == 0 else least}")
    if claim.at_most is not None:
        bounds.append(f"below {most}")
    return (
        f"{'corrupted ' if claim.corrupted else ''}{measure(claim.metric)} {' and '.join(bounds)}"
    )


def effect_text(finding: Finding, claim: Claim, paper: float | None = None) -> str:
    """With enough digits to show on which side of each bound, and of `paper`, the interval ends."""
    if finding.effect is None:
        return ""
    ends = finding.effect.interval or ()
    marks = (0, *claim.bounds, paper or 0)
    fewer = claim.metric == "step_ms"

    def shows_sides(digits: int) -> bool:
        return all(
            np.sign(round(x, digits - fewer) - y) == np.sign(x - y) for x in ends for y in marks
        )

    digits = next(filter(shows_sides, range(1, MOST_DIGITS)), MOST_DIGITS)
    interval = ", ".join(signed(x, claim, digits) for x in ends)
    return signed(finding.effect.mean, claim, digits) + (f" [{interval}]" if ends else "")


def published_text(line: Judged) -> str:
    if line.published is None:
        return "–"
    elsewhere = line.published_on != line.dataset
    where = f" on {DATASETS[line.published_on].title}" if elsewhere else ""
    return signed(line.published, line.claim, 1 if line.claim.metric == "step_ms" else 2) + where


def folds_run(line: Judged) -> int:
    return len({first.run.fold for first, _ in line.pairs} - {None})


def basis(line: Judged) -> str:
    """What the interval rests on."""
    if line.claim.metric == "step_ms":
        return "timed in turns"
    if folds := folds_run(line):
        return "all run" if folds == DATASETS[line.dataset].folds else f"only {folds} run"
    seeds = counted(len(line.pairs), "seed")
    few = few_patients([first for first, _ in line.pairs], line.dataset)
    return f"{seeds}, for its {few} only" if few else seeds


def p_text(finding: Finding, line: Judged) -> str:
    """Only for a claim that no paper has a figure for, since others may be tested against that."""
    if line.published is not None or finding.verdict not in JUDGED or finding.p_value is None:
        return ""
    return "p < 0.001" if finding.p_value < 0.001 else f"p = {finding.p_value:.3f}"


def remark(finding: Finding, line: Judged) -> str:
    remarks = [finding.reason] if finding.reason else []
    if finding is line.oracle and line.reproduced:
        remarks.append("reproduced")
    if finding is line.oracle and line.excludes_published and finding.verdict != SMALLER:
        remarks.append("the published effect lies outside")
    return "; ".join(remarks)


def _claim_lines(line: Judged) -> Iterator[dict[str, object]]:
    claim = line.claim
    runs = dict.fromkeys(entry.run.id for pair in line.pairs for entry in pair)
    for rule, finding in (("held_out", line.held_out), ("test_best", line.oracle)):
        effect = finding.effect
        figures = [effect.mean, *(effect.interval or ())] if effect else []
        rounded = (round(figure, 4) for figure in figures)
        yield {
            **dict(zip(("effect", "low", "high"), rounded, strict=False)),
            "study": line.study,
            "claim": line.text,
            "row": claim.row,
            "against": claim.against,
            "dataset": line.dataset,
            "metric": f"{claim.metric}_corrupted" if claim.corrupted else claim.metric,
            "rule": rule,
            "seeds": len(line.pairs),
            "verdict": finding.verdict,
            "reason": finding.reason,
            "published": line.published,
            "published_on": line.published_on,
            "reproduced": line.reproduced,
            "runs": " ".join(runs),
            "p_value": finding.p_value and float(f"{finding.p_value:.3g}"),
            "survives_holm": finding.firm,
        }


def claims_frame(found: list[Ledger]) -> pd.DataFrame:
    """What claims.csv holds."""
    lines = [each for ledger in found for line in ledger.lines for each in _claim_lines(line)]
    return pd.DataFrame(lines, columns=list(_COLUMNS))
