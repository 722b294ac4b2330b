"""What a project holds on disk, and freeing what params.yaml no longer needs.

Records are never removed, so no finished run is lost; freed weights are trained again on demand.
"""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.params import Params
from pipeline.planning.expand import NothingToRun, plan_data, plan_studies
from pipeline.planning.vector_files import last_pinned
from pipeline.project import Project
from pipeline.user_code import add_folder


@dataclass(frozen=True)
class Usage:
    what: str
    files: list[Path]
    freeable: bool

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files if path.exists())


def _needed(params: Params, root: Path) -> set[str]:
    """The names of the runs and the data of every study in every profile."""
    names = set()
    for profile in params.profiles:
        chosen, project = (
            params.model_copy(update={"profile": profile, "only": []}),
            Project(profile, root),
        )
        own = {
            name: PinnedDataset.find(project.pinned(name)) or PinnedDataset.unread(entry)
            for name, entry in params.datasets.items()
        }
        with suppress(NothingToRun):
            studies = plan_studies(chosen, own, partial(last_pinned, project))
            data = plan_data(chosen, studies)
            names |= {run.id for study in studies for run in study.runs}
            refs: list[Any] = [
                *data.tables,
                *data.grids,
                *data.texts,
                *data.vectors,
                *data.pretrainings,
            ]
            names |= {ref.key for ref in refs}
    return names


def _files(*folders: Path) -> Iterator[Path]:
    return (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file())


def _abandoned(path: Path) -> bool:
    """A scratch file of `files.atomic` whose writer is gone."""
    writer = path.suffixes[-2][1:] if path.suffix == ".tmp" and len(path.suffixes) > 1 else ""
    return path.name.startswith(".") and writer.isdigit() and not psutil.pid_exists(int(writer))


def usage(params: Params, root: Path) -> list[Usage]:
    add_folder(root)
    needed, project = _needed(params, root), Project(params.profile, root)
    weights = sorted(project.store.glob("*/*.safetensors"))
    made = [
        path
        for kind in ("prepared", "features", "pretrained")
        for path in sorted(root.glob(f"data/*/{kind}/*-*.*"))
        if not path.name.startswith(".")
    ]
    scratch = filter(_abandoned, _files(project.store, root / "data", root / "reports"))
    corrupted = [path for path in _files(project.corrupted) if path.suffix != ".tmp"]
    return [
        Usage(
            "weights and checkpoints of runs that left the plan",
            [x for x in weights if x.parent.name not in needed],
            True,
        ),
        Usage(
            "tables and features that no run needs", [x for x in made if x.stem not in needed], True
        ),
        Usage(
            "features of corrupted images, which only a new robustness trial needs", corrupted, True
        ),
        Usage("files of interrupted writes", list(scratch), True),
        Usage(
            "weights and checkpoints of planned runs",
            [x for x in weights if x.parent.name in needed],
            False,
        ),
        Usage("tables and features of planned runs", [x for x in made if x.stem in needed], False),
        Usage("downloads", list(_files(project.downloads)), False),
        Usage(
            "DVC's cache; `dvc gc --workspace` frees its old versions",
            list(_files(root / ".dvc" / "cache")),
            False,
        ),
        Usage("MLflow", list(_files(root / "mlruns")), False),
    ]


def free(found: Iterable[Usage]) -> None:
    """A run that is in training, perhaps from another worktree, is left alone."""
    for path in (path for group in found if group.freeable for path in group.files):
        of_run = path.stem in ("weights", "checkpoint")
        with suppress(Timeout), FileLock(path.with_name("lock"), 0) if of_run else nullcontext():
            path.unlink(missing_ok=True)
