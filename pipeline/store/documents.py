"""Files with a format version: JSON documents, and the JSON header of a safetensors file."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import safe_open

from pipeline.errors import UserError
from pipeline.migrations.formats import upgraded, upgraded_notes
from pipeline.store.digests import MadeFrom, is_fresh
from pipeline.store.files import sealed, write_text

FORMAT = 2  # of a safetensors header


class Document(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: int = 1

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read the file, and convert it if it has an earlier format."""
        current = cls.model_fields["format"].default
        try:
            data = json.loads(Path(path).read_bytes())
            if data["format"] > current:
                raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
            if data["format"] < current:
                data = upgraded(cls.__name__, data, Path(path))
            return cls.model_validate(data)
        except FileNotFoundError:
            raise UserError(f"{path} is missing; `dvc repro` makes it.") from None
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged; restore or delete it.") from error

    @classmethod
    def find(cls, path: Path) -> Self | None:
        return cls.read(path) if path.exists() else None

    def text(self) -> str:
        """Return the JSON with one top-level key a line: compact, and still readable in a diff."""
        lines = [
            f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)},\n"
            for key, value in self.model_dump(mode="json").items()
        ]
        return sealed("{\n" + "".join(lines))

    def write(self, path: Path) -> None:
        write_text(path, self.text(), listed=False)


class Made(Document):
    """A document that was made from inputs, or that stands beside a file which was."""

    made_from: MadeFrom = Field(default_factory=dict)

    @classmethod
    def fresh(cls, path: Path, inputs: MadeFrom) -> Self | None:
        """Return the document, or None if it is missing or stale."""
        document = cls.find(path)
        return document if document and is_fresh(document.made_from, inputs) else None


def metadata_of(notes: dict[str, Any]) -> dict[str, str]:
    return {"format": str(FORMAT), "notes": json.dumps(notes)}


def read_notes(path: Path) -> dict[str, Any]:
    """Return a safetensors file's notes. Raises `SafetensorError` if the file is cut short."""
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    version, notes = int(metadata["format"]), json.loads(metadata["notes"])
    if version > FORMAT:
        raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
    return notes if version == FORMAT else upgraded_notes(notes)
