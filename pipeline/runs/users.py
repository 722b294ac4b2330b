"""Which projects use a store's runs, so that `clean` in one leaves the others' weights alone."""

import re
from collections.abc import Collection
from pathlib import Path

from pydantic import Field

from pipeline.project import Project
from pipeline.store.digests import digest
from pipeline.store.documents import Document


class StoreUser(Document):
    """The runs and feature grids that one project plans now, by profile, and has ever planned."""

    planned: dict[str, list[str]] = Field(default_factory=dict)
    ever: list[str] = Field(default_factory=list)


def _path(project: Project) -> Path:
    """A store inside the project moves with it, so that project is not known by its path."""
    root = project.root.resolve()
    name = "owner" if project.store.resolve().is_relative_to(root) else digest(str(root))
    return project.store / "projects" / f"{name}.json"


def note_use(project: Project, names: Collection[str]) -> None:
    user = StoreUser.find(_path(project)) or StoreUser()
    planned, ever = user.planned | {project.profile: sorted(names)}, sorted({*user.ever, *names})
    if (planned, ever) != (user.planned, user.ever):
        StoreUser(planned=planned, ever=ever).write(_path(project))


def ours_alone(project: Project) -> set[str]:
    """What this project has planned at some time, and no other project plans now."""
    own = _path(project)
    names = set((StoreUser.find(own) or StoreUser()).ever)
    for path in own.parent.glob("*.json"):
        if path != own and re.fullmatch("owner|[0-9a-f]{12}", path.stem):
            names.difference_update(*StoreUser.read(path).planned.values())
    return names
