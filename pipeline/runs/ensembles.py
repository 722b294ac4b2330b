"""Ensembles: which runs they average, what they are named, and their predictions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from pipeline.config.common import MOST_MEMBERS
from pipeline.config.plan_files import Run
from pipeline.config.settings import Settings
from pipeline.config.studies import Row
from pipeline.datasets.table import fold, part, sizes
from pipeline.errors import UserError, unknown
from pipeline.runs.files import RunFiles
from pipeline.runs.record import Record
from pipeline.runs.weights import trained_model
from pipeline.scoring.metrics import Predicted
from pipeline.scoring.selection import held_out
from pipeline.store.project import Project
from pipeline.training.data import Split
from pipeline.training.model import Model, outputs
from pipeline.training.outcome import Outcome, Result


def absent_ensembles(rows: Mapping[str, Row], absent: Mapping[str, str]) -> dict[str, str]:
    """An ensemble is not run where one of its rows is not."""
    found = dict(absent)
    for _ in rows:  # as deep as ensembles of ensembles can go
        for name, row in rows.items():
            members = (x for dataset in ("", *row.per_dataset) for x in row.averaged(dataset))
            if lacking := next((x for x in members if x in found), None):
                found.setdefault(name, f"not run: it averages {lacking}, which is not")
        if len(found) == len(absent):
            break
    return found


@dataclass(frozen=True)
class Members:
    """Finds them on one dataset.

    Attributes:
        folds: The dataset's, or 0.
        settings: Gives a row's.
        run: Makes a row's run from settings and a seed.
    """

    rows: Mapping[str, Row]
    dataset: str
    folds: int
    settings: Callable[[Row], Settings]
    run: Callable[[str, Settings, int], Run]

    def _seeds(self, seed: int, count: int) -> list[int]:
        """No two of the ensemble's seeds share a member's, and each keeps its fold."""
        folds = self.folds or 1
        turn, fold = divmod(seed, folds)
        return [(turn * count + place) * folds + fold for place in range(count)]

    def _found(self, name: str, seed: int, within: tuple[str, ...]) -> Iterator[Run]:
        if name not in self.rows:
            raise UserError(f"ensemble: {unknown('row', name, self.rows)}")
        if name in within:
            raise UserError(f"the ensemble '{name}' averages itself")
        row = self.rows[name]
        if within and row.datasets and self.dataset not in row.datasets:
            raise UserError(f"it averages '{name}', which does not run on {self.dataset}")
        if row.predictions or not (settings := self.settings(row)).seeded:
            raise UserError(f"an ensemble is made from weights, and '{name}' has none")
        if isinstance(settings.ensemble, tuple):
            for member in settings.ensemble:
                yield from self._found(member, seed, (*within, name))
        else:
            count = settings.ensemble or 1
            for each in self._seeds(seed, count):
                yield self.run(name, settings.single, each).model_copy(update={"seed_step": count})

    def of(self, name: str, seed: int) -> list[Run]:
        """Each network once, however deep it lies."""
        found: dict[str, Run] = {}
        for count, member in enumerate(self._found(name, seed, ())):
            if count == MOST_MEMBERS:
                raise UserError(f"an ensemble has at most {MOST_MEMBERS} members")
            found.setdefault(member.id, member)
        if len({x.data[0].table.key for x in found.values()}) > 1:
            raise UserError("its members have different splits")
        return [*found.values()]


@dataclass
class _Sum:
    """Over members, on one test set. An answer that a member lacks gets nothing from it."""

    chances: pd.DataFrame | None = None
    boxes: list[np.ndarray] = field(default_factory=list)
    members: int = 0

    @torch.no_grad()
    def add(self, model: Model, split: Split, answers: pd.Index) -> None:
        chances, boxes = np.empty((len(split), len(answers)), "f4"), np.empty((len(split), 4), "f4")
        for rows, probabilities, box in outputs(model, split):
            chances[rows] = probabilities.cpu().numpy()
            if box is not None:
                boxes[rows] = box.cpu().numpy()
        table = pd.DataFrame(chances, columns=answers, copy=False)
        if answers.has_duplicates:  # classes that differ only as typed
            table = table.T.groupby(level=0).sum().T
        self.chances = table if self.chances is None else self.chances.add(table, fill_value=0)
        self.members += 1
        if box is not None:
            self.boxes.append(boxes)

    def predicted(self) -> Predicted:
        assert self.chances is not None
        answers = self.chances.idxmax(axis="columns").to_numpy(dtype=object)
        boxes = np.mean(self.boxes, 0) if self.boxes else None
        return Predicted(answers, boxes, self.chances.max(axis="columns").to_numpy() / self.members)


def average_members(
    project: Project,
    run: Run,
    tables: dict[str, pd.DataFrame],
    device: torch.device,
) -> Outcome:
    """Only held-out weights are kept, so no other rule has a result."""
    records = [Record.read(RunFiles.of(project, x).record) for x in run.members]
    if any(record.state == "diverged" for record in records):
        return Outcome(state="diverged")
    sums = {name: _Sum() for name in tables}
    for member in run.members:
        model, data = trained_model(project, member, device)
        for name, split in data.tests.items():
            sums[name].add(model, split, data.vocabulary.answers.map(fold))
    return Outcome(
        seconds=round(sum(x.seconds for x in records), 3),
        cpu_seconds=round(sum(x.cpu_seconds for x in records), 3),
        facts={"members": len(records), "parameters": sum(x.facts["parameters"] for x in records)},
        selected={held_out(sizes(tables[run.dataset])): 0},
        results={0: {x: Result.of(part(tables[x], "test"), sums[x].predicted()) for x in tables}},
    )
