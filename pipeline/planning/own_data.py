"""Checking the users' own datasets, and pinning the hashes that name their runs."""

from pathlib import Path

from pipeline.config.base import Document
from pipeline.config.own_datasets import OwnDataset, PinnedDataset
from pipeline.config.params import Params
from pipeline.config.registry import READERS
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT
from pipeline.datasets.images import has_deep_colour
from pipeline.datasets.user.image_folder import files_under, is_image
from pipeline.datasets.user.parts import located
from pipeline.datasets.user.unpacking import image_root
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
    tables = [file for path in map(Path, entry.paths) for file in (path, *files_under(path))]
    if entry.reader == "vqa":  # it also reads each file's pair
        tables += [file for path in entry.paths for file in Path(path).parent.glob("*.json")]
    inside = files_under(Path(entry.images)) if entry.images else []
    images = [Path(entry.images), *(file for file in inside if entry.reader or is_image(file))]
    states = [
        (str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted({*tables, *images})
        if path.is_file()
    ]
    reader = READERS.get(entry.reader or "", entry.reader)
    sources = source_hashes(reader, "reader") if reader else {}
    return digest([entry.changed(), states, folder_hash("datasets"), sources])


def _content(image: Path) -> list[str]:
    """Commit 6e401e4 misread deep colour images, so runs and features of those get new names."""
    return [sha256(image), *["deep"] * has_deep_colour(image)]


def _read(entry: OwnDataset) -> PinnedDataset:
    from pipeline.datasets.table import CHOICES, ID, has_boxes, sizes
    from pipeline.datasets.user.own import read

    table = read(entry)
    names, folder = sorted(set(table["image"])), image_root(entry)
    return PinnedDataset(
        entry=entry,
        # No training sees these two columns, so they rename no run.
        rows=digest(table.drop(columns=[ID, CHOICES], errors="ignore").to_json(double_precision=6)),
        pictures=digest([(name, *_content(folder / name)) for name in names]),
        images=len(names),
        boxes=has_boxes(table),
        sizes=sizes(table),
    )


def _pin(project: Project, name: str, given: OwnDataset, download: bool) -> PinnedDataset:
    """What is stored has the paths as they were typed; what is returned has them from the root."""
    kept = PinnedDataset.find(project.pinned(name))
    kept = kept if kept and kept.entry == given else None
    folders = {
        x: str(project.root / Path(getattr(given, x)).expanduser())
        for x in ("images", "unpacked")
        if getattr(given, x)
    }
    entry = given.model_copy(update=folders)
    try:
        entry = entry.with_paths(lambda path: located(path, project.root, download))
    except UserError:
        if kept is None:
            raise
    if kept and not all(Path(path).exists() for path in (*entry.paths, entry.images)):
        say(f"{name}: its files are not here, so {project.pinned(name)} stands for them.")
        return kept.model_copy(update={"entry": entry})
    checked, stamp = Checked.find(project.checked(name)), _stamp(entry)
    if checked is None or checked.stamp != stamp or not image_root(entry).exists():
        say(f"Checking {given.label} and its images")
        checked = Checked(stamp=stamp, pinned=_read(entry))
        checked.write(project.checked(name))
    checked.pinned.model_copy(update={"entry": given}).write(project.pinned(name))
    return checked.pinned


def _as_last_pinned(project: Project, name: str, entry: OwnDataset) -> PinnedDataset:
    """So that the report still finds the records of a study that `only` leaves out."""
    kept = PinnedDataset.find(project.pinned(name))
    return kept if kept and kept.entry == entry else PinnedDataset.unread(entry)


def input_paths(params: Params, root: Path) -> dict[str, Path]:
    """The user's tables, images and predictions, by their keys in params.yaml."""
    typed = {}
    for name, entry in params.datasets.items():
        typed[f"datasets.{name}.table"] = entry.paths
        typed[f"datasets.{name}.images"] = [entry.images] * bool(entry.images)
    for name, study in params.studies.items():
        for title, row in study.rows.items():
            files = (file for listed in row.predictions.values() for file in listed)
            typed[f"studies.{name}.rows.{title}.predictions"] = [
                x for file in files for x in file.paths
            ]
    return {
        key + f" ({place + 1})" * (place > 0): (root / Path(path).expanduser()).resolve()
        for key, paths in typed.items()
        for place, path in enumerate(paths)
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
        for dataset in params.studies[name].all_datasets
    }
    used |= {x for name in used & {*params.datasets} for x in params.datasets[name].also_scored} | {
        name for name, entry in params.datasets.items() if used & {*entry.test_for}
    }
    return {
        name: _pin(project, name, entry, params.download)
        if name in used
        else _as_last_pinned(project, name, entry)
        for name, entry in params.datasets.items()
    }
