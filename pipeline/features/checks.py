"""Whether stored features can be used."""

from pathlib import Path

from pipeline.errors import UserError
from pipeline.features.store import read_grid


def is_whole(folder: Path, key: str) -> bool:
    """False if a file is missing or cut short, so that it is made again."""
    try:
        read_grid(folder, key)
    except (UserError, OSError, EOFError):
        return False
    return True
