"""The ledger of claims in words, for the page, the Markdown summary and claims.csv."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.config.review import Claim
from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.claims.conditions import Difference, merged_differences
from pipeline.reporting.claims.verdicts import Finding, Judged, judge
from pipeline.reporting.published import published
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.formats import as_csv

_MEASURES = {
    "accuracy_open": "open accuracy",
    "accuracy_closed": "closed accuracy",
    "yes_no_balanced": "balanced yes/no accuracy",
    "f1_macro": "macro F1",
    "iou": "IoU",
    "step_ms": "step time",
}


@dataclass(frozen=True)
class Ledger:
    """One paper's claims; `paper` is empty for the studies that reproduce none."""

    paper: str
    lines: list[Judged]

    @property
    def title(self) -> str:
        return f"{self.paper}'s claims" if self.paper else "Claims beyond the papers"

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


def ledgers(studies: list[StudyResults]) -> list[Ledger]:
    found: dict[str, list[Judged]] = {}
    for study in studies:
        table = published().get(study.plan.name)
        found.setdefault(table.paper if table else "", []).extend(judge(study))
    papers_first = sorted(found, key=lambda paper: not paper)
    return [Ledger(paper, found[paper]) for paper in papers_first if found[paper]]


def signed(value: float, claim: Claim, digits: int = 1) -> str:
    if claim.metric == "step_ms":
        return f"{value:+z.0f}%".replace("-", "−")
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


def effect_text(finding: Finding, claim: Claim) -> str:
    if finding.effect is None:
        return ""
    interval = [signed(x, claim) for x in finding.effect.interval or ()]
    return signed(finding.effect.mean, claim) + f" [{', '.join(interval)}]" * bool(interval)


def published_text(line: Judged) -> str:
    if line.published is None:
        return "–"
    elsewhere = line.published_on != line.dataset
    where = f" on {DATASETS[line.published_on].title}" if elsewhere else ""
    return signed(line.published, line.claim, 2) + where


def basis(line: Judged) -> str:
    if line.claim.metric == "step_ms":
        return "timed in turns"
    return f"{len(line.pairs)} seed{'s' * (len(line.pairs) > 1)}"


def oracle_remark(line: Judged) -> str:
    remarks = {
        "reproduced": line.reproduced,
        "the published effect lies outside": line.excludes_published,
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
                ]

    header = (
        *("study", "claim", "row", "against", "dataset", "metric", "rule", "effect", "low", "high"),
        *("seeds", "verdict", "reason", "published", "published_on", "reproduced", "runs"),
    )
    return as_csv(header, rows())
