"""What a project holds on disk, and freeing what params.yaml no longer needs.

Records are never removed, so no finished run is lost; freed weights are trained again on demand.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from pipeline.config.params import Params
from pipeline.config.registry import pretrained_models
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.migrations.detecting import require_upgraded
from pipeline.planning.plan import ProjectPlan
from pipeline.planning.studies import NothingToRun
from pipeline.runs.files import ours_alone
from pipeline.store.files import is_ours, remove, scratch_writer
from pipeline.store.project import Project

_KEY = "[0-9a-f]{12}"


@dataclass(frozen=True)
class Usage:
    what: str
    files: list[Path]
    freeable: bool

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files if path.exists())


def _names(planned: ProjectPlan) -> set[str]:
    """A run is named by its dataset's and its model folders' content, so those must be known."""
    for name in planned.user_datasets.unread:
        raise UserError(f"the dataset {name} cannot be read")
    for model in {name for run in planned.all_runs for name in pretrained_models(run.settings)}:
        is_path = model.startswith((".", "/", "~")) or model.count("/") != 1
        if is_path and not planned.inputs.model(model):
            raise UserError(f"the folder {model} is not here")
    return planned.names


def _needed(params: Params, root: Path) -> set[str] | None:
    """The names of the runs and the data of every study in every profile, if they can be known."""
    names = set()
    chosen = [(params.profile, params.only), *((profile, []) for profile in params.profiles)]
    for profile, only in chosen:
        try:
            with suppress(NothingToRun):
                names |= _names(
                    ProjectPlan.of(
                        params.model_copy(update={"profile": profile, "only": only}), root
                    )
                )
        except UserError as error:
            say(f"Which runs are needed cannot be told, so all their files stay: {error}")
            return None
    return names


def _files(*folders: Path) -> Iterator[Path]:
    return (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file())


def _abandoned(path: Path) -> bool:
    """A scratch file of `files.atomic` whose writer is gone."""
    return (writer := scratch_writer(path)) is not None and not psutil.pid_exists(writer)


def _ours(paths: Iterable[Path], name: str) -> list[Path]:
    """The product's own files with such a name. A note comes before what it vouches for."""
    named = (path for path in paths if re.search(f"(^|/){name}$", path.as_posix()))
    return sorted(filter(is_ours, named))


def usage(params: Params, root: Path) -> list[Usage]:
    require_upgraded(root)
    needed, project = _needed(params, root), Project(params.profile, root)
    unshared = ours_alone(project)
    sides = [Project(name, root, private) for name in params.profiles for private in (False, True)]
    folders = [
        x for side in sides for x in (side.prepared, side.cp_splits, side.features, side.pretrained)
    ]
    made = _ours(_files(*folders), rf"[^/]+-{_KEY}\.\w+")
    weights = _ours(project.store.glob("*/*"), rf"{_KEY}/(weights|checkpoint)\.safetensors")
    corrupted = _ours(project.corrupted.glob("*"), rf"[^/]+-{_KEY}-\w+\.(npy|json)")
    left = [] if needed is None else [x for x in weights if x.parent.name in unshared - needed]
    unneeded = [] if needed is None else [x for x in made if x.stem not in needed]
    scratch = filter(_abandoned, _files(project.store, root / "data", root / "reports"))
    return [
        Usage("weights and checkpoints of runs that left the plan", left, True),
        Usage("tables and features that no run needs", unneeded, True),
        Usage(
            "features of corrupted images, which only a new robustness trial needs",
            [path for path in corrupted if path.stem.rpartition("-")[0] in unshared],
            True,
        ),
        Usage("files of interrupted writes", list(scratch), True),
        Usage(
            "weights and checkpoints of planned runs, and of other projects",
            sorted({*weights} - {*left}),
            False,
        ),
        Usage("tables and features of planned runs", sorted({*made} - {*unneeded}), False),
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
