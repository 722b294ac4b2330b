"""The figures' files. One is drawn again only if what it shows has changed."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.reporting.claims.ledger import Ledger, claims_frame
from pipeline.reporting.frame import select
from pipeline.reporting.studies import Study, size_of
from pipeline.store.digests import MadeFrom, digest, files_digest, is_fresh, sha256
from pipeline.store.documents import Document
from pipeline.store.fingerprints import PACKAGE

if TYPE_CHECKING:
    from pipeline.reporting.figures.drawing import Drawing

Draw = Callable[[], "Drawing | None"]

DRAWN = "figures/drawn.json"
_CODE = (
    "reporting/*.py",
    "reporting/figures/*.py",
    "reporting/claims/numbers.py",
    "evaluation/calibration.py",
    "measurement/counts.py",
)
_ASKED_FOR = (
    *("answer_shares", "rare_answers", "predicted_answers", "failures"),
    *("calibration", "selection", "collapse", "gms", "dlr"),
)


class Picture(BaseModel):
    """A figure's file in the report's folder, with the text that stands under it."""

    file: str
    title: str
    caption: str
    width: int
    height: int


class Drawn(BaseModel):
    """One figure. It has no `picture` if there was nothing to show. `content` is its digest."""

    made_from: MadeFrom
    picture: Picture | None = None
    content: str = ""

    def is_whole(self, folder: Path) -> bool:
        if self.picture is None:
            return True
        path = folder / self.picture.file
        return path.is_file() and sha256(path) == self.content


class DrawnList(Document):
    """It is committed with the figures, so that a clone need not draw them again."""

    drawn: dict[str, Drawn] = Field(default_factory=dict)


@cache
def _code_digest() -> str:
    """Of the code between the inputs and the pixels, so that a new loss redraws nothing."""
    return files_digest((file for pattern in _CODE for file in PACKAGE.glob(pattern)), PACKAGE)


def _frame_digest(frame: pd.DataFrame) -> str:
    return digest(pd.util.hash_pandas_object(frame, index=False).tolist())


def _rows_by_kind(study: Study) -> dict[str, list[str]]:
    """The figures that it asks for, then the sweep's plot or else the training curves."""
    plan = study.plan
    corrupted = list(dict.fromkeys(x.run.row for x in study.entries if x.robustness))
    kinds = {"robustness": corrupted, "corruptions": corrupted}
    kinds |= {kind: getattr(plan.figures, kind) for kind in _ASKED_FOR}
    kinds["sweep" if plan.points else "curves"] = plan.rows
    return {kind: rows for kind, rows in kinds.items() if rows}


def _study_inputs(study: Study, rows: list[str]) -> MadeFrom:
    """Of a figure that shows only `rows`."""
    plan = study.plan
    entries = [entry for entry in study.entries if entry.run.row in rows]
    points = [point.model_dump() for row, point in plan.points.items() if row in rows]
    looks = [[row, study.name(row), plan.looks.get(row)] for row in rows]
    looks += [[study.name(x["row"]), plan.looks.get(x["row"])] for x in points]
    titles = [study.title(dataset) for dataset in study.dataset_order]
    details = [entry.details.model_dump(mode="json") for entry in entries if entry.details]
    records = [[x.record.content, x.record.history] for x in entries if x.record]
    return {
        "plan": digest([plan.title, titles, looks, points, plan.corruptions.model_dump()]),
        "scores": _frame_digest(select(study.scores, row=rows)),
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


def _draw_study(kind: str, study: Study) -> "Drawing | None":
    from pipeline.reporting.figures.kinds import OF_STUDY

    return OF_STUDY[kind](study)


def _draw_paper(kind: str, ledger: Ledger) -> "Drawing | None":
    from pipeline.reporting.figures.kinds import OF_PAPER

    return OF_PAPER[kind](ledger)


class Figures:
    """Those of one report, whose folder is `folder`. Seaborn is loaded only to draw."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.last = DrawnList.find(folder / DRAWN) or DrawnList()
        self.current = DrawnList()

    def of_study(self, study: Study) -> list[Picture]:
        pictures = []
        for kind, rows in _rows_by_kind(study).items():
            file = f"figures/{study.plan.name}_{kind}.png"
            inputs = _study_inputs(study, rows) | {"size": size_of([study])}
            pictures.append(self._picture(file, inputs, partial(_draw_study, kind, study)))
        return [picture for picture in pictures if picture]

    def of_paper(self, ledger: Ledger) -> list[Picture]:
        """No study's name has a dot, so these cannot take the place of its figures."""
        studies = [study for study in ledger.studies if study.has_results]
        if not studies:
            return []
        inputs = _paper_inputs(ledger) | {"size": size_of(studies)}
        pictures = [
            self._picture(
                f"figures/{ledger.key}.{kind}.png", inputs, partial(_draw_paper, kind, ledger)
            )
            for kind in ("numbers", "effects")
        ]
        return [picture for picture in pictures if picture]

    def save(self) -> None:
        self.current.write(self.folder / DRAWN)

    def _picture(self, file: str, inputs: MadeFrom, draw: Draw) -> Picture | None:
        inputs = inputs | {"code": _code_digest()}
        drawn = self.last.drawn.get(file)
        if not (drawn and is_fresh(drawn.made_from, inputs) and drawn.is_whole(self.folder)):
            drawn = self._drawn(file, inputs, draw)
        self.current.drawn[file] = drawn
        return drawn.picture

    def _drawn(self, file: str, inputs: MadeFrom, draw: Draw) -> Drawn:
        from pipeline.reporting.figures.drawing import DPI, save_figure

        drawing = save_figure(draw, self.folder / file, f"ours, {inputs['size']}")
        if drawing is None:
            return Drawn(made_from=inputs)
        width, height = map(int, DPI * drawing.figure.get_size_inches())
        picture = Picture(
            file=file, title=drawing.title, caption=drawing.caption, width=width, height=height
        )
        return Drawn(made_from=inputs, picture=picture, content=sha256(self.folder / file))
