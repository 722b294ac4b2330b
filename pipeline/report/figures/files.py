"""The figures' files. One is drawn again only if what it shows has changed."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.report.csv_files import claims_frame
from pipeline.results.frames import (
    select,
)
from pipeline.results.papers import PaperResults
from pipeline.results.study import StudyResults, size_of
from pipeline.store.digests import MadeFrom, digest, files_digest, is_fresh, sha256
from pipeline.store.documents import Document
from pipeline.store.fingerprints import PACKAGE

if TYPE_CHECKING:
    from pipeline.report.figures.drawing import Drawing


Draw = Callable[[], "Drawing | None"]

DRAWN = "figures/drawn.json"
_CODE = ("report/figures/*.py", "report/words.py", "results/questions.py")
RESERVED = ("cedo", "rmlvqa", "updn", "otas", "cat_vil", "gvle_lvit", "prior", "rarer_prior")
"""Each of these methods has a line style that nothing else gets."""
OTHER_STYLES = 20
Styles = dict[str, int]
"""The number of each row's colour and dashes."""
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


def _identity(study: StudyResults, row: str) -> str:
    """Rows of one identity are one thing to a reader, whatever their studies call them."""
    runs = [run for run in study.run_lines if run.row == row]
    plain = len({x.method for x in runs}) == 1 and not any(x.changes or x.file for x in runs)
    name = runs[0].method if plain else row
    return name if name in RESERVED else study.row_name(row)


def assign_styles(studies: list[StudyResults]) -> dict[str, Styles]:
    """By study. A packaged row looks the same in every study, and a user's row changes no other."""
    styles, by_study = {name: number for number, name in enumerate(RESERVED)}, {}
    others = range(len(RESERVED), len(RESERVED) + OTHER_STYLES)
    identities = {x.name: {row: _identity(x, row) for row in x.titles} for x in studies}

    def assign(names: list[str], styles: dict[str, int], turns: Iterator[int]) -> None:
        for name in names:
            if name not in styles:
                taken = {styles.get(other) for other in names}
                free = (style for style in islice(turns, OTHER_STYLES) if style not in taken)
                styles[name] = next(free, None) or next(turns)

    turns = cycle(others)
    for study in studies:
        names = identities[study.name]
        assign([names[row] for row in names if row in study.packaged_rows], styles, turns)
    for key, names in identities.items():
        assign(list(names.values()), here := dict(styles), cycle(others))
        by_study[key] = {row: here[name] for row, name in names.items()}
    return by_study


def _rows_by_kind(study: StudyResults) -> dict[str, list[str]]:
    """The figures that it asks for, then the sweep's plot or else the training curves."""
    corrupted = list(dict.fromkeys(run.row for run in study.run_lines if run.trial_size))
    kinds = {"robustness": corrupted, "corruptions": corrupted}
    kinds |= {kind: getattr(study.figures, kind) for kind in _ASKED_FOR}
    kinds["search"] = list(dict.fromkeys(trial.row for trial in study.trials))
    kinds["sweep" if study.sweep_points else "curves"] = study.rows
    return {kind: rows for kind, rows in kinds.items() if rows}


def _study_inputs(study: StudyResults, styles: Styles, rows: list[str]) -> MadeFrom:
    """Of a figure that shows only `rows`."""
    points = [point.model_dump() for row, point in study.sweep_points.items() if row in rows]
    named = [
        [row, study.row_name(row), styles.get(row)] for row in (*rows, *(x["row"] for x in points))
    ]
    titles = [data.title for data in study.data.values()]
    details = [
        x.model_dump(mode="json")
        for of_rows in study.details(rows).values()
        for x in of_rows.values()
    ]
    records = [
        [run.content, run.history] for run in study.run_lines if run.record and run.row in rows
    ]
    return {
        "plan": digest([study.title, titles, named, points, study.trial.model_dump()]),
        "scores": _frame_digest(select(study.scores, row=rows)),
        "runs": digest([records, details, *study.trials]),
    }


def _paper_inputs(paper: PaperResults, styles: dict[str, Styles]) -> MadeFrom:
    shown = [
        [x.data_title, x.main, x.names, [styles[x.study].get(row) for row in (x.row, x.against)]]
        for x, _ in paper.claims()
    ]
    return {
        "claims": _frame_digest(claims_frame([paper])),
        "numbers": _frame_digest(paper.numbers),
        "words": digest(shown),
    }


def _draw(kind: str, *arguments: Any) -> "Drawing | None":
    """None if there is nothing to show. Seaborn is imported only here."""
    from pipeline.report.figures import curves, distributions, papers, reliability, sweeps

    functions: dict[str, Callable[..., Drawing | None]] = {
        "robustness": reliability.by_severity,
        "corruptions": reliability.by_corruption,
        "answer_shares": distributions.answer_shares,
        "rare_answers": distributions.rare_answers,
        "predicted_answers": distributions.predicted_answers,
        "failures": distributions.failures,
        "calibration": reliability.risk,
        "selection": curves.selection,
        "collapse": curves.collapse,
        "gms": curves.gms,
        "dlr": distributions.dlr,
        "sweep": sweeps.sweep,
        "search": sweeps.search,
        "curves": curves.training_curves,
        "numbers": papers.agreement,
        "effects": papers.forest,
        "main": partial(papers.forest, main=True),
    }
    return functions[kind](*arguments)


def study_drawings(study: StudyResults, styles: Styles) -> dict[str, Draw]:
    """By kind."""
    return {kind: partial(_draw, kind, study, styles) for kind in _rows_by_kind(study)}


class FigureFiles:
    """The figures of one report, whose folder is `folder`."""

    def __init__(self, folder: Path, studies: list[StudyResults]) -> None:
        self.folder, self.styles = folder, assign_styles(studies)
        self.last = DrawnList.find(folder / DRAWN) or DrawnList()
        self.current = DrawnList()

    def of_study(self, study: StudyResults) -> list[Picture]:
        pictures, styles = [], self.styles[study.name]
        for kind, rows in _rows_by_kind(study).items():
            file = f"figures/{study.name}_{kind}.png"
            inputs = _study_inputs(study, styles, rows) | {"size": size_of([study])}
            pictures.append(self._picture(file, inputs, partial(_draw, kind, study, styles)))
        return [picture for picture in pictures if picture]

    def of_paper(self, paper: PaperResults) -> list[Picture]:
        """No study's name has a dot, so these cannot take the place of its figures."""
        studies = [study for study in paper.studies if study.has_results]
        if not studies:
            return []
        runs = {run for line, _ in paper.claims() for run in line.runs}
        inputs = _paper_inputs(paper, self.styles) | {"size": size_of(studies, runs)}
        pictures = [
            self._picture(
                f"figures/{paper.key}.{kind}.png", inputs, partial(_draw, kind, paper, self.styles)
            )
            for kind in ("main", "numbers", "effects")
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
        from pipeline.report.figures.drawing import DPI, save_figure

        drawing = save_figure(draw, self.folder / file, f"ours, {inputs['size']}")
        if drawing is None:
            return Drawn(made_from=inputs)
        width, height = map(int, DPI * drawing.figure.get_size_inches())
        picture = Picture(
            file=file, title=drawing.title, caption=drawing.caption, width=width, height=height
        )
        return Drawn(made_from=inputs, picture=picture, content=sha256(self.folder / file))
