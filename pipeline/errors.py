"""Errors that the user can put right."""

import difflib
from collections.abc import Collection

FULL_DISK = (
    "the disk is full. Finished runs are safe: free some space (`medvqa-repro clean` shows "
    "where), and run `dvc repro` again"
)
_NO_ROOM = ("No space left", "Disk quota exceeded", "File too large", "disk is full")


class UserError(Exception):
    """Shown as a short message with exit status 2, never as a traceback."""


class Unavailable(UserError):
    """A dataset or a model cannot be had here. That blocks its own runs, and is no failure."""


def out_of_space(error: Exception) -> bool:
    """By the message, since safetensors, Arrow and SQLite each wrap it in an error of their own."""
    return any(phrase in str(error) for phrase in _NO_ROOM)


def unknown(kind: str, name: object, valid: Collection[str]) -> str:
    """Say that `name` does not exist, and which valid name is nearest."""
    nearest = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    return f"unknown {kind} '{name}'{hint}"
