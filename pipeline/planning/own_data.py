"""Checking the users' own datasets, and pinning the hashes that name their runs."""

from pathlib import Path

from pipeline.config.base import Document
from pipeline.config.own_datasets import OwnDataset, PinnedDataset
from pipeline.config.params import Params
from pipeline.config.registry import READERS
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT
from pipeline.datasets.images import has_deep_colour
from pipeline.datasets.user.image_folder import SUFFIXES, files_under
from pipeline.errors import UserError
from pipeline.files import digest, sha256
from pipeline.planning.fingerprint import folder_hash, source_hashes
from pipeline.project import Project


class Checked(Document):
    """The state of the files when they were last checked, and what was found."""

    stamp: str
    pinned: PinnedDataset


def _stamp(entry: OwnDataset) -> str:
    """Changes with any file's size or time, and with the readers' code."""
    paths = [Path(entry.table)]
    for folder in (entry.table, entry.images):
        paths += files_under(Path(folder))
    states = [
        (str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted(paths)
        if path.exists() and (path == paths[0] or path.suffix.lower() in SUFFIXES or entry.reader)
    ]
    reader = READERS.get(entry.reader or "", entry.reader)
    sources = source_hashes(reader, "reader") if reader else {}
    return digest([entry.changed(), states, folder_hash("datasets"), sources])


def _content(image: Path) -> list[str]:
    """Commit 6e401e4 misread deep colour images, so runs and features of those get new names."""
    return [sha256(image), *["deep"] * has_deep_colour(image)]


def _read(entry: OwnDataset) -> PinnedDataset:
    from pipeline.datasets.table import has_boxes, sizes
    from pipeline.datasets.user.own import read

    table = read(entry)
    names = sorted(set(table["image"]))
    return PinnedDataset(
        entry=entry,
        rows=digest(table.to_json(double_precision=6)),
        pictures=digest([(name, *_content(Path(entry.images, name))) for name in names]),
        images=len(names),
        boxes=has_boxes(table),
        sizes=sizes(table),
    )


def _pin(project: Project, name: str, given: OwnDataset) -> PinnedDataset:
    """What is stored has the paths as they were typed; what is returned has them from the root."""
    paths = {
        x: str(project.root / Path(getattr(given, x)).expanduser()) for x in ("table", "images")
    }
    entry, kept = given.model_copy(update=paths), PinnedDataset.find(project.pinned(name))
    if kept and kept.entry == given and not all(Path(path).exists() for path in paths.values()):
        say(f"{name}: its files are not here, so {project.pinned(name)} stands for them.")
        return kept.model_copy(update={"entry": entry})
    checked, stamp = Checked.find(project.checked(name)), _stamp(entry)
    if checked is None or checked.stamp != stamp:
        say(f"Checking {entry.table} and its images")
        checked = Checked(stamp=stamp, pinned=_read(entry))
        checked.write(project.checked(name))
    checked.pinned.model_copy(update={"entry": given}).write(project.pinned(name))
    return checked.pinned


def _as_last_pinned(project: Project, name: str, entry: OwnDataset) -> PinnedDataset:
    """So that the report still finds the records of a study that `only` leaves out."""
    kept = PinnedDataset.find(project.pinned(name))
    return kept if kept and kept.entry == entry else PinnedDataset.unread(entry)


def input_paths(params: Params, root: Path) -> dict[str, Path]:
    """The user's tables and image folders, by their keys in params.yaml."""
    return {
        f"datasets.{name}.{key}": (root / Path(getattr(entry, key)).expanduser()).resolve()
        for name, entry in params.datasets.items()
        for key in ("table", "images")
    }


def _require_outside_stages(params: Params, root: Path) -> None:
    folders = [x for name in params.profiles for x in Project(name, root).stage_folders]
    for key, path in input_paths(params, root).items():
        for folder in (x for x in folders if path.is_relative_to(x.resolve())):
            raise UserError(
                f"params.yaml: {key} lies in {folder}, which a stage owns and DVC may empty; "
                "move it elsewhere"
            )


def pin_own(params: Params, project: Project) -> dict[str, PinnedDataset]:
    """Every own dataset. Only those that the chosen studies use are read."""
    _require_outside_stages(params, project.root)
    used = {
        dataset.removesuffix(BUILT)
        for name in params.chosen
        for dataset in params.studies[name].datasets
    }
    return {
        name: (_pin if name in used else _as_last_pinned)(project, name, entry)
        for name, entry in params.datasets.items()
    }
