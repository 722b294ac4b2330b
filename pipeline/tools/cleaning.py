"""What a project holds on disk, and freeing what params.yaml no longer needs.

Records are never removed, so no finished run is lost; freed weights are trained again on demand.
"""

import re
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
from pipeline.config.plan_files import with_members
from pipeline.ownership import is_ours, remove, scratch_writer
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
            names |= {run.id for study in studies for run in with_members(study.runs)}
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
    return (writer := scratch_writer(path)) is not None and not psutil.pid_exists(writer)


def _ours(paths: Iterable[Path], name: str) -> list[Path]:
    """The product's own files with a name that it gives. A user's renamed copy is the user's.

    An array comes before its index, which vouches for it.
    """
    named = (x for x in paths if re.search(f"(^|/){name}$", x.as_posix()) and not x.is_symlink())
    return sorted(filter(is_ours, named), reverse=True)


def usage(params: Params, root: Path) -> list[Usage]:
    add_folder(root)
    needed, project = _needed(params, root), Project(params.profile, root)
    key, kinds = "[0-9a-f]{12}", ("prepared", "features", "pretrained")
    weights = _ours(project.store.glob("*/*"), rf"{key}/(weights|checkpoint)\.safetensors")
    made = _ours((x for kind in kinds for x in root.glob(f"data/*/{kind}/*")), rf"[^/]+-{key}\.\w+")
    scratch = filter(_abandoned, _files(project.store, root / "data", root / "reports"))
    corrupted = _ours(project.corrupted.glob("*"), rf"[^/]+-{key}-\w+\.(npy|json)")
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
            remove(path)
