"""The notes in the header of a safetensors file: JSON, with a format version."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open

from pipeline.errors import UserError
from pipeline.migrations.formats import upgraded_notes

FORMAT = 2


def metadata_of(notes: dict[str, Any]) -> dict[str, str]:
    return {"format": str(FORMAT), "notes": json.dumps(notes)}


def read_notes(path: Path) -> dict[str, Any]:
    """Raises `SafetensorError` if the file is cut short."""
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    version, notes = int(metadata["format"]), json.loads(metadata["notes"])
    if version > FORMAT:
        raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
    return notes if version == FORMAT else upgraded_notes(notes)
