"""findings.json: what one profile says of each paper, from which the overview is made."""

from pydantic import BaseModel, Field

from pipeline.reporting.claims.answers import Answer, agreement, answer
from pipeline.reporting.claims.ledger import Ledger, basis, effect_text, published_text, remark
from pipeline.reporting.claims.verdicts import Finding, Judged
from pipeline.reporting.figures.pictures import Picture
from pipeline.reporting.pages.study_pages import StudyPage
from pipeline.reporting.published import papers
from pipeline.reporting.studies import size_of
from pipeline.reporting.tables.missing import Missing
from pipeline.reporting.tables.model import GAP, HELD_OUT, ORACLE, PUBLISHED, Block
from pipeline.store.documents import Document

FINDINGS = "findings.json"
_OURS = (f"{ORACLE}.accuracy", f"{HELD_OUT}.accuracy", f"{HELD_OUT}.iou")


class Verdict(BaseModel):
    verdict: str
    effect: str
    firm: bool
    remark: str


class ClaimLine(BaseModel):
    """`data` is the dataset's title, and `basis` says how many seeds it has."""

    text: str
    data: str
    basis: str
    published: str
    oracle: Verdict
    held_out: Verdict


class StudyFindings(BaseModel):
    """`blocks` have only the first columns, and `pictures` only the paper's own figures."""

    title: str
    blocks: list[Block]
    claims: list[ClaimLine]
    pictures: list[Picture]
    missing: Missing


class PaperFindings(BaseModel):
    answer: Answer
    agreement: str
    pictures: list[Picture]
    studies: dict[str, StudyFindings]


class Findings(Document):
    """`size` is that of its runs, such as `published size`."""

    format: int = 2
    description: str
    reduced: bool
    size: str = ""
    papers: dict[str, PaperFindings] = Field(default_factory=dict)


def _claim_line(line: Judged) -> ClaimLine:
    def verdict(finding: Finding) -> Verdict:
        effect = effect_text(finding, line.claim, line.comparable)
        return Verdict(
            verdict=finding.verdict, effect=effect, firm=finding.firm, remark=remark(finding, line)
        )

    return ClaimLine(
        text=line.text,
        data=line.data_title,
        basis=basis(line),
        published=published_text(line),
        oracle=verdict(line.oracle),
        held_out=verdict(line.held_out),
    )


def _compares(block: Block) -> bool:
    """A run that other studies share can fill a table's only row, or all of a sweep's."""
    return block.models > 0 and len({tuple(line.runs) for line in block.lines}) > 1


def _brief(block: Block) -> Block:
    """What fits a phone: accuracy and IoU. A published figure from other data is left out."""
    keys = set(_OURS)
    if any(column.kind == GAP for column in block.columns):
        keys.add(f"{PUBLISHED}.accuracy")
    lines = []
    for line in block.lines:
        cells = {key: cell for key, cell in line.cells.items() if key in keys}
        lines.append(line.model_copy(update={"cells": cells, "runs": [], "planned": 0}))
    columns = [column for column in block.columns if column.key in keys]
    return block.model_copy(update={"columns": columns, "lines": lines, "about": []})


def _study_findings(page: StudyPage, paper: str) -> StudyFindings:
    by_file = {picture.file: picture for picture in page.pictures}
    pictures = []
    for kind, number in papers()[paper].shown.get(page.name, {}).items():
        if picture := by_file.get(f"figures/{page.name}_{kind}.png"):
            pictures.append(picture.model_copy(update={"title": number}))
    blocks = page.tables[0].blocks if page.tables else []
    return StudyFindings(
        title=page.title,
        blocks=[_brief(block) for block in blocks if _compares(block)],
        claims=[_claim_line(line) for line in page.claims],
        pictures=pictures,
        missing=page.missing,
    )


def paper_findings(
    ledger: Ledger, pages: dict[str, StudyPage], pictures: list[Picture], synthetic: bool
) -> PaperFindings:
    """With our own studies that are about the paper. `pages` are those of every study."""
    paper = ledger.paper
    names = [*(study.plan.name for study in ledger.studies), *papers()[paper].related]
    return PaperFindings(
        answer=answer(ledger, size_of(ledger.studies), synthetic),
        agreement=agreement(ledger),
        pictures=pictures,
        studies={name: _study_findings(pages[name], paper) for name in names if name in pages},
    )
