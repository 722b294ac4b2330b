"""Where a source lies: in MEDVQA_DATA, or else among the downloads."""

from pathlib import Path

from pipeline.datasets.download.checks import check_file
from pipeline.datasets.download.sources import SOURCES, given_folder


def source_folder(name: str, downloads: Path, download: bool) -> Path:
    """With its label files checked, but not its images. It is fetched if it is nowhere."""
    places = [folder / name for folder in (given_folder(), downloads) if folder]
    folder = next((place for place in places if place.exists()), places[-1])
    if not folder.exists():
        from pipeline.datasets.download.fetching import fetch

        fetch(SOURCES[name], folder, download)
    for remote in (x for x in SOURCES[name].remotes if not (x.members or x.regions)):
        check_file(remote, folder)
    return folder
