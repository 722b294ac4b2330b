"""Errors that the user can put right."""

import difflib
from collections.abc import Collection


class UserError(Exception):
    """Shown as a short message with exit status 2, never as a traceback."""


def unknown(kind: str, name: object, valid: Collection[str]) -> str:
    """Say that `name` does not exist, and which valid name is nearest."""
    nearest = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    return f"unknown {kind} '{name}'{hint}"
