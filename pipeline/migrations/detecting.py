"""Whether a project still has to be upgraded. Every plan asks, so this reads little."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from pipeline.errors import UserError
from pipeline.migrations.first_release import is_first_releases
from pipeline.migrations.mlflow_store import opened, unadopted_experiments
from pipeline.store.project import Project

_TELLING = ("data/*/plan/report.json", "reports/*/contents.json", "reports/*/runs/*.json")


def unfinished_mark(root: Path) -> Path:
    """It exists from the start of an upgrade to its end."""
    return root / "data" / ".upgrading"


def has_first_stages(root: Path) -> bool:
    stages = root / "dvc.yaml"
    return stages.is_file() and b"data/${item.profile}/measured.json" in stages.read_bytes()


def _is_of_format_1(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(20)
    return b'"format": 1,' in start and is_first_releases(path)


def require_upgraded(root: Path) -> None:
    if unfinished_mark(root).exists():
        raise UserError("An upgrade did not finish. Run `medvqa-repro upgrade` again.")
    paths = (path for pattern in _TELLING for path in root.glob(pattern) if path.is_file())
    outdated = root / "dvc.yaml" if has_first_stages(root) else None
    if (database := Project("", root).database).exists():
        with suppress(sqlite3.Error), opened(database) as sql:  # `publish` names a damaged one
            outdated = database if unadopted_experiments(sql) else outdated
    if outdated := outdated or next(filter(_is_of_format_1, paths), None):
        raise UserError(f"{outdated} is from an earlier release. Run `medvqa-repro upgrade`.")
