"""Checking the users' own datasets, and pinning the digests that name their runs."""

from pathlib import Path

from pipeline.config.common import Text
from pipeline.config.params import Params
from pipeline.config.user_datasets import PinnedDataset, UserDataset
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT
from pipeline.datasets.user.checked import (
    check_dataset,
    checked_table,
    file_digests,
    how_read,
    with_local_folders,
)
from pipeline.errors import Unavailable, UserError
from pipeline.planning.pins import Inputs
from pipeline.store.digests import digest
from pipeline.store.project import Project


class UserDatasets:
    """Every dataset under `datasets`. One that cannot be read stops only its own studies."""

    def __init__(self, params: Params, project: Project, inputs: Inputs) -> None:
        self.params, self.project, self.inputs = params, project, inputs
        self.here: set[str] = set()
        self.pinned: dict[str, PinnedDataset] = {}
        self.unread: set[str] = set()
        _require_outside_stages(params, project.root)
        if params.datasets:
            project.hide_from_git()
        chosen, listed = _used(params, params.chosen), _used(params, list(params.studies))
        for name, entry in params.datasets.items():
            self.pinned[name] = PinnedDataset.unread(entry)
            if name not in listed:
                continue
            try:
                self.pinned[name] = self._pin(name, entry, fetch=name in chosen)
            except UserError:
                if name in chosen:
                    raise
                self.unread.add(name)

    def _pin_path(self, name: str) -> Path:
        return self.project.with_visibility(not self.params.datasets[name].share).pinned(name)

    def _kept(self, name: str, given: UserDataset) -> PinnedDataset | None:
        for private in (True, False):
            kept = PinnedDataset.find(self.project.with_visibility(private).pinned(name))
            if kept and how_read(kept.entry) == how_read(given):
                return kept
        return None

    def _pin(self, name: str, given: UserDataset, fetch: bool) -> PinnedDataset:
        """Its entry has the paths from the project's root."""
        from pipeline.datasets.user.tables import located

        kept, root = self._kept(name, given), self.project.root
        entry = with_local_folders(given, root)
        try:
            entry = entry.with_paths(lambda x: located(x, root, fetch and self.params.download))
        except UserError:
            if kept is None:
                raise
        if kept and not all(Path(path).exists() for path in (*entry.paths, entry.images)):
            return self._stand_in(name, kept.model_copy(update={"entry": entry}))
        pinned = check_dataset(self.project, name, entry)
        self.here.add(name)
        return pinned.model_copy(
            update={"tokens": kept.tokens if kept and kept.rows == pinned.rows else {}}
        )

    def _stand_in(self, name: str, kept: PinnedDataset) -> PinnedDataset:
        """A pin stands only for what is absent. If the rest has changed, no record fits."""
        here = file_digests(kept.entry)
        if changed := [x for x, content in here.items() if kept.files.get(x, content) != content]:
            say(f"{name}: its {changed[0]} changed, so its results wait until all of it is here.")
            self.unread.add(name)
            return kept.model_copy(update={"rows": digest([kept.rows, here])})
        say(f"{name}: its files are not here, so {self._pin_path(name)} stands for them.")
        return kept

    def longest(self, name: str, text: Text) -> int:
        """The most tokens that one of its questions has; 0 if that cannot be known here."""
        tokeniser: object = [text.tokenizer, text.pieces, bool(text.vectors)]
        if text.encoder and self.inputs.is_folder(text.encoder):
            tokeniser = self.inputs.model(text.encoder)
        elif text.encoder:
            tokeniser = text.encoder
        key, known = digest(tokeniser), self.pinned[name].tokens
        if key not in known and name in self.here:
            from pipeline.features.tokenizer import longest_question

            splits = checked_table(self.project, name).groupby("split")["question"]
            try:
                known[key] = longest_question({str(x): list(rows) for x, rows in splits}, text)
            except Unavailable:  # its runs cannot be trained either
                return 0
        return known.get(key, 0)

    def save(self) -> None:
        """What is stored has the paths as they were typed."""
        for name, pinned in self.pinned.items():
            if pinned.rows and name not in self.unread:
                typed = pinned.model_copy(update={"entry": self.params.datasets[name]})
                typed.write(self._pin_path(name))


def _used(params: Params, studies: list[str]) -> set[str]:
    """The datasets that `studies` train or score on."""
    used = {x.removesuffix(BUILT) for name in studies for x in params.studies[name].all_datasets}
    further = set()
    for name, entry in params.datasets.items():
        if name in used:
            further.update(entry.also_scored)
        if used.intersection(entry.test_for):
            further.add(name)
    return used | further


def input_paths(params: Params, root: Path) -> list[tuple[str, Path]]:
    """The user's tables, images and predictions, each with its key in params.yaml."""
    typed = []
    for name, entry in params.datasets.items():
        typed += [(f"datasets.{name}.table", path) for path in entry.paths]
        if entry.images:
            typed.append((f"datasets.{name}.images", entry.images))
    for name, study in params.studies.items():
        for title, row in study.rows.items():
            key = f"studies.{name}.rows.{title}.predictions"
            for files in row.predictions.values():
                typed += [(key, path) for file in files for path in file.paths]
    return [(key, (root / Path(path).expanduser()).resolve()) for key, path in typed]


def _require_outside_stages(params: Params, root: Path) -> None:
    folders = [x for name in params.profiles for x in Project(name, root).stage_folders]
    for key, path in input_paths(params, root):
        for folder in folders:
            if path.is_relative_to(folder.resolve()):
                raise UserError(
                    f"params.yaml: {key} lies in {folder}, which a stage owns and DVC may empty; "
                    "move it elsewhere"
                )
