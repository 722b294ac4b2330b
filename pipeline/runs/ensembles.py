"""The ensemble, a kind of run that averages other runs: its members, its name and its outcome.

Planning imports this module, so PyTorch and pandas are imported only where members are averaged.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.config.common import MOST_MEMBERS
from pipeline.config.plan_files import Run
from pipeline.config.refs import DataRef
from pipeline.config.registry import revisions_of
from pipeline.config.settings import Settings
from pipeline.config.studies import Row
from pipeline.config.used_settings import without_unread
from pipeline.errors import UserError, unknown
from pipeline.runs.files import RunFiles
from pipeline.runs.record import Record
from pipeline.scoring.selection import held_out
from pipeline.store.digests import digest
from pipeline.store.project import Project
from pipeline.training.outcome import Outcome, Result

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from pipeline.scoring.metrics import Predicted


def rows_lacking_a_member(rows: Mapping[str, Row], absent: Mapping[str, object]) -> dict[str, str]:
    """Each ensemble that cannot run because it averages an `absent` row, with that row."""
    lacking: dict[str, str] = {}
    while True:  # again, for ensembles of ensembles
        more = {
            name: member
            for name, row in rows.items()
            if name not in absent and name not in lacking
            for dataset in reversed(("", *row.per_dataset))
            for member in reversed(row.averaged(dataset))
            if member in absent or member in lacking
        }
        if not more:
            return lacking
        lacking |= more


def ensemble_name(members: list[Run]) -> str:
    return digest([sorted(member.id for member in members), revisions_of(["ensemble"])])


@dataclass(frozen=True)
class EnsemblePlanner:
    """Plans the ensembles among a study's `rows` on one dataset.

    Attributes:
        folds: How many the dataset has, or 0.
        settings_of: Gives a row's settings on the dataset.
        make_run: Makes a single network's run from a row's name, its settings and a seed.
    """

    rows: Mapping[str, Row]
    dataset: str
    folds: int
    settings_of: Callable[[Row], Settings]
    make_run: Callable[[str, Settings, int], Run]

    def run(self, row: str, settings: Settings, seed: int) -> Run:
        """The ensemble's run. Each network is a member once, however deeply it is nested."""
        by_id: dict[str, Run] = {}
        for count, member in enumerate(self._members(row, seed, ())):
            if count == MOST_MEMBERS:
                raise UserError(f"an ensemble has at most {MOST_MEMBERS} members")
            by_id.setdefault(member.id, member)
        members = list(by_id.values())
        if len({member.data[0].table.key for member in members}) > 1:
            raise UserError("its members have different splits")
        first = members[0]
        return Run(
            id=ensemble_name(members),
            row=row,
            seed=seed,
            settings=without_unread(settings).model_copy(
                update={"cp_split": first.settings.cp_split}
            ),
            data=[DataRef(table=data.table) for data in first.data],
            synthetic=first.synthetic,
            members=members,
        )

    def _members(self, name: str, seed: int, within: tuple[str, ...]) -> Iterator[Run]:
        if name not in self.rows:
            raise UserError(f"ensemble: {unknown('row', name, self.rows)}")
        if name in within:
            raise UserError(f"the ensemble '{name}' averages itself")
        row = self.rows[name]
        if within and row.datasets and self.dataset not in row.datasets:
            raise UserError(f"it averages '{name}', which does not run on {self.dataset}")
        if row.predictions or not (settings := self.settings_of(row)).seeded or settings.model:
            raise UserError(f"an ensemble is made from weights, and '{name}' has none")
        if isinstance(settings.ensemble, tuple):
            for member in settings.ensemble:
                yield from self._members(member, seed, (*within, name))
            return
        # No two seeds of the ensemble share a member, and each member keeps the ensemble's fold.
        count, folds = settings.ensemble or 1, self.folds or 1
        turn, fold = divmod(seed, folds)
        for place in range(count):
            run = self.make_run(name, settings.single, (turn * count + place) * folds + fold)
            yield run.model_copy(update={"seed_step": count})


def _mean_predictions(
    project: Project, members: list[Run], device: "torch.device"
) -> dict[str, "Predicted"]:
    """By test set. An answer that is no class of a member gets no probability from it."""
    import numpy as np
    import pandas as pd
    import torch

    from pipeline.datasets.table import fold
    from pipeline.runs.weights import trained_model
    from pipeline.scoring.metrics import Predicted
    from pipeline.training.model import outputs

    totals: dict[str, pd.DataFrame] = {}
    all_boxes: dict[str, list[np.ndarray]] = {}
    for member in members:
        model, data = trained_model(project, member, device)
        answers = data.vocabulary.answers.map(fold)
        for name, split in data.tests.items():
            probabilities = np.empty((len(split), len(answers)), "f4")
            boxes = np.empty((len(split), 4), "f4")
            with torch.no_grad():
                for rows, batch_probabilities, batch_boxes in outputs(model, split):
                    probabilities[rows] = batch_probabilities.cpu().numpy()
                    if batch_boxes is not None:
                        boxes[rows] = batch_boxes.cpu().numpy()
            table = pd.DataFrame(probabilities, columns=answers, copy=False)
            if answers.has_duplicates:  # classes that differ only in their spelling
                table = table.T.groupby(level=0).sum().T
            totals[name] = totals[name].add(table, fill_value=0) if name in totals else table
            if batch_boxes is not None:
                all_boxes.setdefault(name, []).append(boxes)
    return {
        name: Predicted(
            total.idxmax(axis="columns").to_numpy(dtype=object),
            np.mean(all_boxes[name], 0) if name in all_boxes else None,
            total.max(axis="columns").to_numpy() / len(members),
        )
        for name, total in totals.items()
    }


def average_members(
    project: Project, run: Run, tables: dict[str, "pd.DataFrame"], device: "torch.device"
) -> Outcome:
    """Only held-out weights are kept, so an ensemble has no result under another rule."""
    from pipeline.datasets.table import part, sizes

    records = [Record.read(RunFiles.of(project, member).record) for member in run.members]
    if any(record.state == "diverged" for record in records):
        return Outcome(state="diverged")
    predicted = _mean_predictions(project, run.members, device)
    return Outcome(
        seconds=round(sum(x.seconds for x in records), 3),
        cpu_seconds=round(sum(x.cpu_seconds for x in records), 3),
        facts={"members": len(records), "parameters": sum(x.facts["parameters"] for x in records)},
        selected={held_out(sizes(tables[run.dataset])): 0},
        results={0: {x: Result.of(part(tables[x], "test"), predicted[x]) for x in tables}},
    )
