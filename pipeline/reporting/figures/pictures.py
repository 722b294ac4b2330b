"""The figures' files. One is drawn again only if what it shows has changed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.project import Project
from pipeline.reporting.claims.ledger import Ledger, claims_frame
from pipeline.reporting.studies import Study, size_name
from pipeline.store.digests import digest, sha256
from pipeline.store.documents import Made
from pipeline.store.freshness import MadeFrom


class Picture(BaseModel):
    """A figure's file in the report's folder, with the text that stands under it."""

    file: str
    title: str
    caption: str
    width: int
    height: int


class Drawn(Made):
    """`contents` has each file's digest."""

    pictures: list[Picture] = Field(default_factory=list)
    contents: dict[str, str] = Field(default_factory=dict)

    def is_whole(self, folder: Path) -> bool:
        return all(
            (folder / file).is_file() and sha256(folder / file) == x
            for file, x in self.contents.items()
        )


def _frame_digest(frame: pd.DataFrame) -> str:
    return digest(int(pd.util.hash_pandas_object(frame).sum()))


def _pictures(
    project: Project, name: str, inputs: MadeFrom, size: str, drawers: Callable[[Any], Any]
) -> list[Picture]:
    note = project.made / "drawn" / f"{name}.json"
    if (drawn := Drawn.fresh(note, inputs | {"size": size})) and drawn.is_whole(project.reports):
        return drawn.pictures
    from pipeline.reporting.figures import kinds
    from pipeline.reporting.figures.drawing import save_figure

    drawn = Drawn(made_from=inputs | {"size": size})
    for stem, draw in drawers(kinds).items():
        file = f"figures/{stem}.png"
        if drawing := save_figure(draw, project.reports / file, size):
            width, height = map(int, 100 * drawing.figure.get_size_inches())
            drawn.pictures.append(
                Picture(
                    file=file,
                    title=drawing.title,
                    caption=drawing.caption,
                    width=width,
                    height=height,
                )
            )
            drawn.contents[file] = sha256(project.reports / file)
    drawn.write(note)
    return drawn.pictures


def study_pictures(project: Project, study: Study, code: str) -> list[Picture]:
    shown = study.plan.model_dump(
        mode="json",
        include={"title", "figures", "points", "titles", "corruptions", "datasets", "looks"},
    )
    details = [entry.details.model_dump(mode="json") for entry in study.entries if entry.details]
    records = [
        [entry.record.content, entry.record.finished] for entry in study.entries if entry.record
    ]
    titles = [study.title(name) for name in study.dataset_order]
    inputs = {
        "code": code,
        "plan": digest([shown, titles]),
        "scores": _frame_digest(study.scores),
        "runs": digest([records, details]),
    }
    size = size_name(study.synthetic, study.reduced)
    return _pictures(project, study.plan.name, inputs, size, lambda kinds: kinds.of_study(study))


def paper_pictures(project: Project, ledger: Ledger, code: str) -> list[Picture]:
    words = [[line.data_title, line.claim.main, *line.names] for line in ledger.lines]
    looks = [
        [
            study.plan.looks.get(x)
            for claim in study.plan.claims.values()
            for x in (claim.row, claim.against)
        ]
        for study in ledger.studies
    ]
    inputs = {
        "code": code,
        "claims": _frame_digest(claims_frame([ledger])),
        "numbers": _frame_digest(ledger.numbers),
        "words": digest([words, looks]),
    }
    studies = [study for study in ledger.studies if study.has_results]
    size = size_name(any(x.synthetic for x in studies), any(x.reduced for x in studies))
    return (
        _pictures(
            project, f"{ledger.key}.paper", inputs, size, lambda kinds: kinds.of_paper(ledger)
        )
        if studies
        else []
    )
