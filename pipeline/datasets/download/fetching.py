"""Fetching a source's files, with retries and progress bars."""

import json
import zipfile
from pathlib import Path

import gdown
import pooch

from pipeline.console import console, say
from pipeline.datasets.download.archives import unpack
from pipeline.datasets.download.checks import check_file, local_file
from pipeline.datasets.download.sources import DRIVE, Remote, Source
from pipeline.errors import UserError

RETRIES = 3
TIMEOUT_SECONDS = 30


def fetch(source: Source, folder: Path, download: bool = True) -> None:
    """Complete `folder` from the files that lie in it and, if `download`, from the network."""
    missing = [remote for remote in source.remotes if not local_file(remote, folder).exists()]
    if by_hand := [remote for remote in missing if remote.url is None or not download]:
        cause = "It needs a sign-up" if download else "`download` is off"
        raise UserError(f"{cause}. {instructions(source, by_hand, folder)}")
    for position, remote in enumerate(missing):
        try:
            _retrieve(remote, folder)
        except (OSError, ValueError) as error:  # the errors of `requests` are OSErrors
            advice = instructions(source, missing[position:], folder)
            raise UserError(f"The download failed ({str(error)[:200]}). {advice}") from None
    for remote in source.remotes:
        check_file(remote, folder)
        if remote.members:
            unpack(folder / remote.name, remote.members, folder / remote.into)


def instructions(source: Source, remotes: list[Remote], folder: Path) -> str:
    """What to fetch by hand, and where to put it."""
    files = "; ".join(f"{remote.name} from {remote.url or source.sign_up}" for remote in remotes)
    return f"Put these in {folder}, or the unpacked dataset in $MEDVQA_DATA/{folder.name}: {files}"


def _retrieve(remote: Remote, folder: Path) -> None:
    def transfer(url: str, target: str, _pooch: object) -> None:
        if url.startswith(DRIVE):
            try:
                gdown.download(url, target, quiet=not console.is_terminal, use_cookies=False)
            except gdown.exceptions.DownloadError:
                raise ValueError("Google Drive did not give the file") from None
        else:
            http = pooch.HTTPDownloader(progressbar=console.is_terminal, timeout=TIMEOUT_SECONDS)
            http(url, target, None)
        if (remote.members or remote.regions) and not zipfile.is_zipfile(target):
            raise ValueError("the answer was not a whole ZIP archive")
        if remote.name.endswith(".json") and not remote.sha256:
            json.loads(Path(target).read_bytes())  # an HTML page raises a ValueError

    say(f"Downloading {folder / remote.name}")
    pooch.get_logger().setLevel("WARNING")
    pooch.create(
        folder,
        base_url="",
        registry={remote.name: remote.sha256},
        urls={remote.name: remote.url},
        retry_if_failed=RETRIES,
    ).fetch(remote.name, downloader=transfer)
