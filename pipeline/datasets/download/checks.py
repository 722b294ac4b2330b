"""Finding a source's folder, and checking its content."""

import hashlib
from contextlib import suppress
from pathlib import Path

import pandas as pd

from pipeline.datasets.download.sources import PARTIAL, SOURCES, Remote, Source, given_folder
from pipeline.datasets.images import open_image
from pipeline.datasets.readers.regions import region_files
from pipeline.datasets.table import sizes, table_hash
from pipeline.errors import UserError
from pipeline.store.digests import digest, sha256


class OnlyLabels(UserError):
    """A source's labels are here, and the images that need a sign-up are not."""


def local_file(remote: Remote, folder: Path) -> Path:
    paths = [folder / name for name in (remote.name, *remote.aliases)]
    return next((path for path in paths if path.exists()), paths[0])


def check_file(remote: Remote, folder: Path) -> None:
    path = local_file(remote, folder)
    if not path.exists():
        raise UserError(f"{path} is missing; fetch it from {remote.url}")
    if remote.sha256 and sha256(path) != remote.sha256:
        raise UserError(
            f"{path} is not the published file (its SHA-256 differs); replace it with {remote.url}"
        )


def _check_contents(source: Source, folder: Path) -> None:
    for pattern, checksum in source.contents.items():
        joined = hashlib.sha256()
        for path in sorted(folder.glob(pattern)):
            joined.update(path.read_bytes())
        if joined.hexdigest() != checksum:
            raise UserError(
                f"the files in {(folder / pattern).parent} are not the published ones (their "
                f"SHA-256 differs); replace them with those of {source.remotes[0].url}"
            )


def image_names(source: Source, folder: Path) -> list[str]:
    return sorted(set(source.reader()(folder)["image"])) if source.reader else []


def _check_sizes(source: Source, folder: Path, table: pd.DataFrame) -> None:
    if source.is_verified and sizes(table) != source.sizes:
        raise UserError(
            f"{folder} has {sizes(table)} questions; the published set has {source.sizes}"
        )


def _check_labels(source: Source, folder: Path) -> None:
    """Check the label files, which is enough for scoring. Those without a checksum are counted."""
    files = [remote for remote in source.remotes if not (remote.members or remote.regions)]
    for remote in files:
        check_file(remote, folder)
    if source.reader and not files:
        _check_sizes(source, folder, source.reader()(folder))


def _check_regions(source: Source, folder: Path, known: str | None, genuine: bool) -> str:
    """Check a source without pictures. Its large region files are read only by `features`."""
    remotes = [remote for remote in source.remotes if remote.regions]
    if {file.name for file in region_files(folder)} < {remote.name for remote in remotes}:
        addresses = " and ".join(str(remote.url) for remote in remotes)
        raise UserError(f"{folder} lacks region features; they come in {addresses}")
    content_hash = digest([sha256(path) for path in sorted(folder.glob("*.json"))])
    if content_hash != known and source.reader:
        table = source.reader()(folder)
        if genuine:
            _check_sizes(source, folder, table)
    return content_hash


def check(source: Source, folder: Path, known: str | None = None, genuine: bool = True) -> str:
    """Refuse a folder that is incomplete or altered, and return a hash of its content.

    Args:
        known: The hash from an earlier check. If it still holds, images are not decoded again.
        genuine: False for generated data, which has other checksums and sizes.
    """
    if any(remote.regions for remote in source.remotes):
        return _check_regions(source, folder, known, genuine)
    labels = [remote for remote in source.remotes if not remote.members]
    if genuine:
        for remote in labels:
            check_file(remote, folder)
    content = [sha256(local_file(remote, folder)) for remote in labels]
    if source.unpacked:
        if not (path := folder / source.unpacked).exists():
            raise UserError(f"{path} is missing; it comes in {source.remotes[0].url}")
        content.append(sha256(path))
    if not source.reader:
        return digest(content)

    table = source.reader()(folder)
    images = [folder / name for name in sorted(set(table["image"]))]
    if missing := [image for image in images if not image.exists()]:
        archives = ", ".join(
            f"{remote.name} ({remote.url or source.sign_up})"
            for remote in source.remotes
            if remote.members
        )
        raise (OnlyLabels if source.sign_up else UserError)(
            f"{len(missing):,} of {len(images):,} images are missing, such as {missing[0]}. "
            f"The dataset comes in {archives}"
        )
    if genuine:
        _check_contents(source, folder)
        _check_sizes(source, folder, table)
    detections = sorted({path for image in images for path in image.parent.glob("detection.json")})
    content_hash = digest([content, table_hash(table), [sha256(x) for x in images + detections]])
    if content_hash != known:
        for image in images:
            open_image(image)
    return content_hash


def labels_hash(source: Source, folder: Path) -> str:
    assert source.reader is not None
    return table_hash(source.reader()(folder))


def _is_usable(name: str, folder: Path) -> bool:
    try:
        _check_labels(SOURCES[name], folder)
    except UserError:
        return False
    return not any(folder.glob(f".*{PARTIAL}*"))


def source_folder(name: str, downloads: Path, download: bool) -> Path:
    """Return the folder with its labels checked, but not its images, completing any download."""
    given = given_folder()
    folder = downloads / name
    if given and (given / name).exists():
        folder = given / name
    elif _is_usable(name, folder):
        return folder
    else:
        from pipeline.datasets.download.fetching import fetch

        with suppress(OnlyLabels):
            fetch(SOURCES[name], folder, download)
    _check_labels(SOURCES[name], folder)
    return folder
