"""The runs that an ensemble averages."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from pipeline.config.common import MOST_MEMBERS
from pipeline.config.plan_files import Run
from pipeline.config.settings import Settings
from pipeline.config.studies import Row
from pipeline.errors import UserError, unknown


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
