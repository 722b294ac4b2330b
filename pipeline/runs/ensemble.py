"""The outcome of an ensemble: the mean of its members' probabilities, and of their boxes."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from pipeline.config.plan_files import Run
from pipeline.datasets.table import fold, part, sizes
from pipeline.evaluation.metrics import Predicted
from pipeline.evaluation.selection import held_out
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.runs.store import RunFiles
from pipeline.runs.weights import trained_model
from pipeline.training.batches import Split
from pipeline.training.inference import outputs
from pipeline.training.model import Model
from pipeline.training.outcome import Outcome, Result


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
