"""Where a source lies: in MEDVQA_DATA, or else among the downloads."""

from pathlib import Path

from pipeline.datasets.download.checks import check_labels
from pipeline.datasets.download.sources import PARTIAL, SOURCES, given_folder
from pipeline.errors import UserError


def _is_usable(name: str, folder: Path) -> bool:
    try:
        check_labels(SOURCES[name], folder)
    except UserError:
        return False
    return not any(folder.glob(f".*{PARTIAL}*"))


def source_folder(name: str, downloads: Path, download: bool) -> Path:
    """With its labels checked, but not its images. A download that broke off is completed."""
    given, folder = given_folder(), downloads / name
    if given and (given / name).exists():
        folder = given / name
    elif _is_usable(name, folder):
        return folder
    else:
        from pipeline.datasets.download.fetching import fetch

        fetch(SOURCES[name], folder, download)
    check_labels(SOURCES[name], folder)
    return folder
