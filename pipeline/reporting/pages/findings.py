"""findings.json: what one profile says of each paper, from which the overview is made."""

from pydantic import BaseModel, Field

from pipeline.reporting.claims.answers import Answer, agreement, answer
from pipeline.reporting.claims.ledger import Ledger, basis, effect_text, published_text
from pipeline.reporting.claims.verdicts import Finding, Judged
from pipeline.reporting.figures.pictures import Picture
from pipeline.reporting.pages.study_pages import StudyPage
from pipeline.reporting.published import papers
from pipeline.reporting.tables.missing import Missing
from pipeline.reporting.tables.model import DIFFERENCE, GAP, MAIN, PUBLISHED, Block
from pipeline.store.documents import Document

FINDINGS = "findings.json"


class Verdict(BaseModel):
    verdict: str
    effect: str
    firm: bool


class ClaimLine(BaseModel):
    text: str
    data: str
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
    """`size` is what the report calls its runs."""

    format: int = 2
    description: str
    reduced: bool
    size: str = ""
    papers: dict[str, PaperFindings] = Field(default_factory=dict)


def _claim_line(line: Judged) -> ClaimLine:
    def verdict(finding: Finding) -> Verdict:
        return Verdict(
            verdict=finding.verdict,
            effect=effect_text(finding, line.claim, line.comparable),
            firm=finding.firm,
        )

    data = f"{line.data_title}, {basis(line)}"
    return ClaimLine(
        text=line.text,
        data=data,
        published=published_text(line),
        oracle=verdict(line.oracle),
        held_out=verdict(line.held_out),
    )


def _brief(block: Block) -> Block:
    """What fits a phone: accuracy and IoU. A figure from other data is left out."""
    same_data = any(column.kind == GAP for column in block.columns)
    columns = [
        x
        for x in block.columns
        if x.view == MAIN and x.metric in ("accuracy", "iou") and x.kind not in (GAP, DIFFERENCE)
    ]
    columns = [x for x in columns if x.kind != PUBLISHED or same_data]
    keys = {column.key for column in columns}
    lines = [
        x.model_copy(update={"cells": {k: y for k, y in x.cells.items() if k in keys}, "runs": []})
        for x in block.lines
    ]
    return block.model_copy(update={"columns": columns, "lines": lines, "about": []})


def _study_findings(page: StudyPage, paper: str, lines: list[Judged]) -> StudyFindings:
    shown = papers()[paper].shown.get(page.name, {})
    pictures = []
    for picture in page.pictures:
        if number := shown.get(
            picture.file.removeprefix(f"figures/{page.name}_").removesuffix(".png")
        ):
            pictures.append(picture.model_copy(update={"title": number}))
    return StudyFindings(
        title=page.title,
        blocks=[_brief(block) for table in page.tables[:1] for block in table.blocks],
        claims=[_claim_line(line) for line in lines if line.study == page.name and line.pairs],
        pictures=pictures,
        missing=page.missing,
    )


def paper_findings(
    ledger: Ledger,
    every: list[Ledger],
    pages: list[StudyPage],
    pictures: list[Picture],
    size: str,
    synthetic: bool,
) -> PaperFindings:
    """With our own studies that are about the paper."""
    lines, by_name = (
        [line for each in every for line in each.lines],
        {page.name: page for page in pages},
    )
    names = [*(study.plan.name for study in ledger.studies), *papers()[ledger.paper].related]
    return PaperFindings(
        answer=answer(ledger, size, synthetic),
        agreement=agreement(ledger),
        pictures=pictures,
        studies={
            x: _study_findings(by_name[x], ledger.paper, lines) for x in names if x in by_name
        },
    )
