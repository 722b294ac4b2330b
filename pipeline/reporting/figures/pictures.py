"""The figures' files. One is drawn again only if what it shows has changed."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.planning.fingerprint import code_digest
from pipeline.reporting.claims.ledger import Ledger, claims_frame
from pipeline.reporting.studies import Study, size_of
from pipeline.store.digests import digest, sha256
from pipeline.store.documents import Document
from pipeline.store.freshness import MadeFrom, is_fresh

if TYPE_CHECKING:
    from pipeline.reporting.figures.kinds import Drawers

DRAWN = "figures/drawn.json"
_SHOWN_OF_PLAN = {"title", "figures", "points", "titles", "corruptions", "datasets", "looks"}


class Picture(BaseModel):
    """A figure's file in the report's folder, with the text that stands under it."""

    file: str
    title: str
    caption: str
    width: int
    height: int


class Drawn(BaseModel):
    """One study's or one paper's figures. `contents` has each file's digest."""

    made_from: MadeFrom
    pictures: list[Picture] = Field(default_factory=list)
    contents: dict[str, str] = Field(default_factory=dict)

    def is_whole(self, folder: Path) -> bool:
        return all(
            (folder / file).is_file() and sha256(folder / file) == content
            for file, content in self.contents.items()
        )


class DrawnList(Document):
    """It is committed with the figures, so that a clone need not draw them again."""

    drawn: dict[str, Drawn] = Field(default_factory=dict)


def _frame_digest(frame: pd.DataFrame) -> str:
    return digest(pd.util.hash_pandas_object(frame).tolist())


def _study_inputs(study: Study) -> MadeFrom:
    plan = study.plan.model_dump(mode="json", include=_SHOWN_OF_PLAN)
    titles = [study.title(dataset) for dataset in study.dataset_order]
    details = [entry.details.model_dump(mode="json") for entry in study.entries if entry.details]
    records = [[x.record.content, x.record.history] for x in study.entries if x.record]
    return {
        "plan": digest([plan, titles]),
        "scores": _frame_digest(study.scores),
        "runs": digest([records, details]),
    }


def _paper_inputs(ledger: Ledger) -> MadeFrom:
    looks = {study.plan.name: study.plan.looks for study in ledger.studies}
    shown = []
    for line in ledger.lines:
        rows = [looks[line.study].get(row) for row in (line.claim.row, line.claim.against)]
        shown.append([line.data_title, line.claim.main, line.names, rows])
    return {
        "claims": _frame_digest(claims_frame([ledger])),
        "numbers": _frame_digest(ledger.numbers),
        "words": digest(shown),
    }


class Figures:
    """Those of one report, whose folder is `folder`. Seaborn is loaded only to draw."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.last = DrawnList.find(folder / DRAWN) or DrawnList()
        self.current = DrawnList()

    def of_study(self, study: Study) -> list[Picture]:
        def drawers() -> "Drawers":
            from pipeline.reporting.figures.kinds import of_study

            return of_study(study)

        return self._pictures(study.plan.name, _study_inputs(study), size_of([study]), drawers)

    def of_paper(self, ledger: Ledger) -> list[Picture]:
        def drawers() -> "Drawers":
            from pipeline.reporting.figures.kinds import of_paper

            return of_paper(ledger)

        studies = [study for study in ledger.studies if study.has_results]
        if not studies:
            return []
        name = f"{ledger.key}.paper"
        return self._pictures(name, _paper_inputs(ledger), size_of(studies), drawers)

    def save(self) -> None:
        self.current.write(self.folder / DRAWN)

    def _pictures(
        self, name: str, inputs: MadeFrom, size: str, drawers: Callable[[], "Drawers"]
    ) -> list[Picture]:
        code = digest([code_digest("reporting"), code_digest("evaluation")])
        inputs = inputs | {"size": size, "code": code}
        drawn = self.last.drawn.get(name)
        if not (drawn and is_fresh(drawn.made_from, inputs) and drawn.is_whole(self.folder)):
            drawn = self._draw(inputs, size, drawers())
        self.current.drawn[name] = drawn
        return drawn.pictures

    def _draw(self, inputs: MadeFrom, size: str, drawers: "Drawers") -> Drawn:
        from pipeline.reporting.figures.drawing import DPI, save_figure

        drawn = Drawn(made_from=inputs)
        for stem, draw in drawers.items():
            file = f"figures/{stem}.png"
            if drawing := save_figure(draw, self.folder / file, f"ours, {size}"):
                width, height = map(int, DPI * drawing.figure.get_size_inches())
                text = {"title": drawing.title, "caption": drawing.caption}
                drawn.pictures.append(Picture(file=file, width=width, height=height, **text))
                drawn.contents[file] = sha256(self.folder / file)
        return drawn
