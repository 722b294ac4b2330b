"""Fetching a source's files, resuming where a connection broke."""

import json
import time
import zipfile
from contextlib import suppress
from glob import escape
from pathlib import Path

import gdown
import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from pipeline.console import console, progress_bar, say
from pipeline.datasets.download.archives import unpack
from pipeline.datasets.download.checks import OnlyLabels, check_file, local_file
from pipeline.datasets.download.sources import DRIVE, PARTIAL, Remote, Source
from pipeline.errors import UserError, out_of_space
from pipeline.store.digests import sha256
from pipeline.store.files import require_room

RETRIES, RETRIES_ONCE_BEGUN = 3, 8
"""How many tries in a row may get no further. A server that has sent bytes is allowed more."""
_WORTH_RETRYING = (408, 425, 429)  # of the statuses under 500
TIMEOUT_SECONDS, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 30, 0.5, 900


def fetch(source: Source, folder: Path, download: bool = True) -> None:
    """Complete `folder` from the files that lie in it and, if `download`, from the network."""
    missing = [remote for remote in source.remotes if not local_file(remote, folder).exists()]
    by_hand = [remote for remote in missing if remote.url is None]
    missing = [remote for remote in missing if remote.url]
    if missing and not download:
        raise UserError(f"`download` is off. {_instructions(source, by_hand + missing, folder)}")
    if missing:
        require_room(folder, 1e6 * source.megabytes * len(missing) / len(source.remotes))
    for position, remote in enumerate(missing):
        try:
            _retrieve(remote, folder)
        except (OSError, ValueError) as error:  # the errors of `requests` are OSErrors
            advice = _instructions(source, by_hand + missing[position:], folder)
            raise UserError(f"The download failed ({str(error)[:200]}). {advice}") from None
    for remote in (x for x in source.remotes if x not in by_hand):
        check_file(remote, folder)
        if remote.members:
            unpack(folder / remote.name, remote.members, folder / remote.into)
    if by_hand:
        raise OnlyLabels(f"Its images need a sign-up. {_instructions(source, by_hand, folder)}")


def _instructions(source: Source, remotes: list[Remote], folder: Path) -> str:
    """Say what to fetch by hand, and where to put it."""
    files = "; ".join(f"{remote.name} from {remote.url or source.sign_up}" for remote in remotes)
    return f"Put these in {folder}, or the unpacked dataset in $MEDVQA_DATA/{folder.name}: {files}"


def _continue(url: str, partial: Path) -> None:
    """Ask for what `partial` lacks. A server that cannot skip ahead sends it all again."""
    received = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={received}-", "Accept-Encoding": "identity"} if received else {}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if received and response.status_code == 416:  # nothing is left
            return
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0)) or None
        with (
            partial.open("ab" if response.status_code == 206 else "wb") as file,
            progress_bar() as bar,
        ):
            task = bar.add_task(url.rpartition("/")[2][:40], total=size)
            for chunk in response.iter_content(2**16):
                bar.advance(task, file.write(chunk))


def _from_drive(url: str, partial: Path) -> None:
    quiet = not console.is_terminal
    try:
        gdown.download(
            url, str(partial), quiet, use_cookies=False, resume=True, timeout=TIMEOUT_SECONDS
        )
    except gdown.exceptions.DownloadError:
        raise OSError("Google Drive did not give the file") from None


def _check(remote: Remote, path: Path) -> None:
    if remote.sha256 and sha256(path) != remote.sha256:
        raise ValueError("its SHA-256 differs from the published file's")
    if (remote.members or remote.regions) and not zipfile.is_zipfile(path):
        raise ValueError("the answer was not a whole ZIP archive")
    if remote.name.endswith(".json") and not remote.sha256:
        json.loads(path.read_bytes())  # an HTML page raises a ValueError


def _bytes_received(target: Path) -> int:
    """Return the size of the partial file, to which gdown gives a longer name."""
    return sum(
        path.stat().st_size for path in target.parent.glob(f".{escape(target.name)}{PARTIAL}*")
    )


def _pause(error: Exception, failures: int) -> float:
    """Return the seconds to wait: what the server asks for, or else twice as many each time."""
    response = getattr(error, "response", None)
    if response is not None and "Retry-After" in response.headers:
        with suppress(InvalidHeader):
            return Retry().parse_retry_after(response.headers["Retry-After"])
    return FIRST_PAUSE_SECONDS * 2**failures


def _is_final(error: Exception) -> bool:
    response = getattr(error, "response", None)
    if response is None:
        return out_of_space(error)
    if "Retry-After" in response.headers:
        return _pause(error, 0) > LONGEST_PAUSE_SECONDS
    return response.status_code < 500 and response.status_code not in _WORTH_RETRYING


def _retrieve(remote: Remote, folder: Path) -> None:
    """Download one file, resuming after a broken connection.

    Only tries that get no further are counted.
    """
    assert remote.url is not None
    target = folder / remote.name
    partial = target.with_name(f".{target.name}{PARTIAL}")
    target.parent.mkdir(parents=True, exist_ok=True)
    download = _from_drive if remote.url.startswith(DRIVE) else _continue
    say(f"Downloading {target}")
    failures, retries, furthest = 0, RETRIES, _bytes_received(target)
    while True:
        try:
            download(remote.url, partial)
            _check(remote, partial)
            break
        except (OSError, ValueError) as error:
            if not isinstance(error, OSError):  # it is whole, and wrong
                partial.unlink(missing_ok=True)
                retries = RETRIES
            if _bytes_received(target) > furthest:
                failures, retries, furthest = 0, RETRIES_ONCE_BEGUN, _bytes_received(target)
            else:
                failures += 1
            if failures > retries or _is_final(error):
                raise
            time.sleep(_pause(error, failures))
    if not target.exists():  # another process may have fetched it meanwhile
        partial.replace(target)
    partial.unlink(missing_ok=True)
