"""Hashes of the components that something is made with, by their revisions.

Commit 6e401e4 hashed source text. first_revisions.json holds the hashes that it took, and they
stand for revision 1, so every name that it gave is still given.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.config.registry import revision
from pipeline.files import digest


@cache
def _first() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("first_revisions.json").read_bytes())


def revision_hash(components: Iterable[str], sources: Mapping[str, str] | None = None) -> str:
    """`sources` are the hashes of the modules that have no revision."""
    modules = {f"pipeline.{name}": found for name, found in _first()["modules"].items()}
    made_of: dict[str, object] = dict(sources or {})
    for component in components:
        first = _first()["components"].get(component)
        if first is not None and revision(component) == 1:
            made_of |= {f"pipeline.{name}": modules[f"pipeline.{name}"] for name in first}
        else:
            made_of[component] = revision(component)
    return digest(made_of)


def feature_stamps() -> dict[str, str]:
    """What stored features are stamped with, so that a raised revision has them made again."""
    components = {
        "encoder": "encoder/timm",
        "transformer": "encoder/transformers",
        "corruptions": "robustness",
        "pixels": "encoder/pixels",
        "regions": "encoder/regions",
        "text_encoder": "encoder/text",
    }
    return {
        name: _first()["stamps"][name] if revision(component) == 1 else revision_hash([component])
        for name, component in components.items()
    } | {name: revision_hash([f"encoder/{name}"]) for name in ("vectors", "open_clip")}
