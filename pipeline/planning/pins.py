"""Today's digest of each input. Where an input is not here, its pinned digest stands for it."""

import os
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from pipeline.config.common import CEDO_REGIONS, GLOVE
from pipeline.config.plan_files import SourceStatus
from pipeline.config.user_datasets import TableFile
from pipeline.datasets.download.sources import REGIONS, SOURCES, WORDS
from pipeline.datasets.user.checked import files_beside, predictions_digest
from pipeline.store.digests import UNKNOWN, MadeFrom, digest, files_digest, sha256
from pipeline.store.documents import Document
from pipeline.store.fingerprints import file_digest
from pipeline.store.model_files import is_local, model_digest
from pipeline.store.project import Project


class Pins(Document):
    """Kept with the records, so that a clone without the inputs finds the same runs fresh."""

    digests: dict[str, str] = Field(default_factory=dict)


class Inputs:
    """`plan` hashes the user's own files. Sources and hub models are pinned by `download`."""

    def __init__(self, project: Project | None = None) -> None:
        self.project, self.root = project, project.root if project else Path()
        self.pins = {side: self._read(side) for side in (False, True)}
        self.hashed: set[str] = set()

    def _read(self, private: bool) -> dict[str, str]:
        pins = self.project and Pins.find(self.project.with_visibility(private).pins)
        return pins.digests if pins else {}

    def save(self) -> None:
        assert self.project is not None
        if self.project.with_visibility(private=True).pins == self.project.pins:
            self.pins = dict.fromkeys(self.pins, self.pins[True] | self.pins[False])
        for private, digests in self.pins.items():
            if digests != self._read(private):
                Pins(digests=dict(sorted(digests.items()))).write(
                    self.project.with_visibility(private).pins
                )

    def pin(self, key: str, content: str, private: bool = False) -> None:
        self.pins[private][key] = content
        if key in self.pins[not private]:
            self.pins[not private][key] = content

    def pinned(self, key: str) -> str:
        return self.pins[False].get(key) or self.pins[True].get(key, UNKNOWN)

    def _current(self, key: str, look: Callable[[], str | None], private: bool = False) -> str:
        if key not in self.hashed:
            self.hashed.add(key)
            if content := look():
                self.pin(key, content, private)
        return self.pinned(key)

    def path(self, name: str) -> Path:
        return self.root / Path(name).expanduser()

    def source(self, name: str) -> str:
        return self.pinned(f"source/{name}")

    def file(self, name: str) -> str:
        """Of a file that a user's class reads. `UNKNOWN` if `name` has never been a file."""
        key = os.path.relpath(name, self.root.resolve()) if Path(name).is_absolute() else name
        return self._current(f"file/{key}", lambda: file_digest(name, self.root))

    def is_folder(self, name: str) -> bool:
        """Whether a model is a folder of the user's, here or where it was pinned."""
        return is_local(name, self.root) or bool(self.pinned(f"folder/{name}"))

    def model(self, name: str) -> str:
        if not self.is_folder(name):
            return self.pinned(f"model/{name}")
        folder = self.path(name)
        return self._current(
            f"folder/{name}", lambda: model_digest(folder) if folder.is_dir() else None
        )

    def vectors(self, name: str) -> str:
        if name == GLOVE:
            return digest(SOURCES[WORDS].identity)
        path = self.path(name)
        return self._current(f"vectors/{name}", lambda: sha256(path) if path.is_file() else None)

    def regions(self, name: str, source: str, folder: Path | None, private: bool) -> str:
        """`folder` is that of an own dataset's images. Any other is where `download` found it."""
        if name == CEDO_REGIONS:
            return self.source(REGIONS[source])
        if folder is None and self.project:
            found = SourceStatus.so_far(self.project.sources).folders.get(source)
            folder = Path(found) if found else None

        def look() -> str | None:
            if folder is None:
                return None
            from pipeline.datasets.readers.regions import region_files

            files = region_files(folder / name)
            return files_digest(files, (folder / name).parent) if files else None

        return self._current(f"regions/{source}/{name}", look, private)

    def predictions(self, file: TableFile, private: bool) -> str:
        key = f"predictions/{digest(file.changed())}"
        return self._current(key, lambda: predictions_digest(file, self.root), private)

    def beside(self, file: TableFile, private: bool) -> MadeFrom:
        key = f"beside/{digest(file.changed())}"
        content = self._current(key, lambda: files_beside(file, self.root), private)
        return {"files beside the predictions": content} if content else {}
