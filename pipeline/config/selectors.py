"""`study:row@dataset#seed`, by which `only`, `try`, `predict` and `show` name runs."""

import re
from dataclasses import dataclass
from itertools import product
from typing import Self

_SELECTOR = re.compile(r"(?s)(?:([\w-]+):)?(.*?)(?:@([^@#]*))?(?:#([^#]*))?")


@dataclass(frozen=True)
class Selector:
    """A part that is None stands for any."""

    study: str | None = None
    row: str | None = None
    dataset: str | None = None
    seed: int | str | None = None

    @classmethod
    def parse(cls, text: str, starts_with_row: bool = False) -> Self:
        """Without a colon, `text` starts with a study or, if `starts_with_row`, with a row."""
        study, name, dataset, seed = _SELECTOR.fullmatch(text).groups()  # type: ignore[union-attr]
        if study is None and not starts_with_row:
            return cls(name, None, dataset, seed)
        return cls(study, name, dataset, seed)

    def __str__(self) -> str:
        start = ":".join(part for part in (self.study, self.row) if part is not None)
        dataset = "" if self.dataset is None else f"@{self.dataset}"
        return start + dataset + ("" if self.seed is None else f"#{self.seed}")

    def selects(self, run: "Selector") -> bool:
        """Whether it names `run`, which has all four parts.

        They are compared as text, since a row's name may itself hold an `@` or a `#`.
        """
        study = None if self.study is None else run.study
        row = None if self.row is None else run.row
        endings = product((None, run.dataset), (None, run.seed))
        return str(self) in {str(Selector(study, row, *ending)) for ending in endings}
