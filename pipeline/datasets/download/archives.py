"""Unpacking ZIP archives without letting them write outside their folder."""

import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from pipeline.errors import UserError
from pipeline.store.files import atomic

MAX_UNPACKED_BYTES = 32 * 2**30


@contextmanager
def opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    """Open the archive, and turn any fault in it or in a member into a `UserError`."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            yield zipped
    except (NotImplementedError, RuntimeError) as error:  # Deflate64, or a password
        raise UserError(
            f"{archive} cannot be unpacked here ({error}); unpack it yourself, and name its folder"
        ) from None
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise UserError(f"{archive} is not a whole ZIP archive ({error}); fetch it again") from None


def _wanted(zipped: zipfile.ZipFile, members: str) -> dict[str, zipfile.ZipInfo]:
    ending = re.compile(rf"(?:^|/)({members})$")
    wanted = {}
    for member in zipped.infolist():
        path = PureWindowsPath(member.filename)  # takes both kinds of slash as separators
        if path.anchor or ".." in path.parts:
            raise UserError(
                f"{zipped.filename} holds '{member.filename}', a path outside its folder"
            )
        skipped = member.is_dir() or "__MACOSX" in path.parts
        if not skipped and (match := ending.search(path.as_posix())):
            wanted[match[1]] = member
    return wanted


def unpack(archive: Path, members: str, folder: Path) -> None:
    """Write each member whose path ends in the pattern `members` to `folder`, under that ending.

    Members become plain files, never links. An archive with a path that leads outside is refused
    before anything is written.
    """
    with opened(archive) as zipped:
        if not (wanted := _wanted(zipped, members)):
            raise UserError(f"{archive} holds none of the expected files; fetch it again")
        if sum(member.file_size for member in wanted.values()) > MAX_UNPACKED_BYTES:
            raise UserError(f"{archive} unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB")
        for name, member in wanted.items():
            with (
                zipped.open(member) as packed,
                atomic(folder / name, listed=False) as scratch,
                scratch.open("wb") as file,
            ):
                shutil.copyfileobj(packed, file)
