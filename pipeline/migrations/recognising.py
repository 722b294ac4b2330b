"""Which files are the product's own, and so may be deleted or overwritten.

A file's name or place is no proof: its content must be that of something the product writes.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from pipeline.errors import UserError

MAKER = "medvqa-repro"
"""The `Software` of the PNG files that it writes."""
SCRATCH = ".medvqa.tmp"
_CHUNK = 2**20
_DOCUMENT = rb'\{\n"format": \d+[,\n]'
_SCORES = rb'\{\}\n\Z|\{\n ".+": \{\n  ".+": \{\n   ".+": \{\n    "accuracy": '
_CSV_HEADERS = (
    rb"study,row,run_id,(trained_on,)?dataset,seed,",
    rb"study,claim,row,against,dataset,metric,rule,",
    rb"dataset,row,selection,metric,mean,std,seeds,",
    rb"source,study,row,dataset,metric,published,",
    rb"panel,row,epoch,test_accuracy\n",
    rb"\xef\xbb\xbfrow,image,question,.*prediction,probability",
    rb"\xef\xbb\xbfimage,question,answer,answer_type,prediction(\n|,x1,y1,x2,y2,pred_x1,)",
)
_MARKDOWN = (
    rb"\n\| Row \| Seeds \| .* \| Records \|\n",
    rb"\n- Test scores in percent: the mean over seeds and, with several,",
    rb" The pipeline writes this summary;",
)
_STARTS = {
    ".json": rb"%s|%s|\{\n \"\$schema\": .*\n.*\n.*<DVC_METRIC_DATA>" % (_DOCUMENT, _SCORES),
    ".csv": b"|".join(_CSV_HEADERS),
    ".html": rb"(?s)<!doctype html>\n<html lang=\"en\">\n.*?</title>\n<style>\nbody \{ font: ",
    ".md": rb"(?s)# .*(%s)" % b"|".join(_MARKDOWN),
    ".tex": rb"% Needs the booktabs (package|and graphicx packages)\.\n",
    ".txt": rb".*\n\nTraceback \(most recent call last\):\n",
    "": rb"(\d\.\d+(e-\d+)?|\de-\d+)\Z",
}


def _start(path: Path, size: int = _CHUNK) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _tensors(path: Path) -> bool:
    start = _start(path)
    metadata = rb'"__metadata__":\{("format":"\d+","notes":"\{|"notes":"\{)'
    return start[8:9] == b"{" and re.search(metadata, start) is not None


def _array(path: Path) -> bool:
    """It has no room for a mark, so its index vouches for it."""
    index = path.with_suffix(".json")
    vouched = index.is_file() and re.match(rb'\{\n"format": \d+,\n"images": ', _start(index, 64))
    return (
        bool(vouched)
        and re.match(rb"(?s)\x93NUMPY....\{'descr': '<f[24]'", _start(path, 64)) is not None
    )


def _table(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _CHUNK))
        footer = file.read()
    return b'{"format": ' in footer and b"answer_typed" in footer


def _picture(path: Path) -> bool:
    """Commit 6e401e4 left no mark. Its figures are wide, with a full palette and no more."""
    start = _start(path, 4096)
    wide = int.from_bytes(start[16:20]) >= 800
    figure = (
        wide
        and start[24:26] == b"\x08\x03"
        and start[37:41] == b"PLTE"
        and start[817:821] == b"IDAT"
    )
    return b"tEXtSoftware\0" + MAKER.encode() in start or (figure and path.parent.name == "figures")


_BINARY: dict[str, Callable[[Path], bool]] = {
    ".safetensors": _tensors,
    ".npy": _array,
    ".parquet": _table,
    ".png": _picture,
}


def scratch_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}{SCRATCH}")


def scratch_writer(path: Path) -> int | None:
    """The process that made a scratch file. Half a file has only that name to show."""
    found = re.fullmatch(rf"\..+\.(\d{{1,9}}){re.escape(SCRATCH)}", path.name)
    return int(found[1]) if found else None


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    if scratch_writer(path) is not None:
        return True
    if (kind := path.suffix.lower()) in _BINARY:
        return _BINARY[kind](path)
    pattern = _STARTS.get(kind)
    return bool(pattern and re.match(pattern, _start(path).replace(b"\r\n", b"\n")))


def _begins(old: Path, new: Path) -> bool:
    """Nothing is lost by replacing a file with one that starts with all of it."""
    with old.open("rb") as first, new.open("rb") as second:
        return all(
            chunk == second.read(len(chunk)) for chunk in iter(lambda: first.read(_CHUNK), b"")
        )


def require_replaceable(path: Path, new: Path | None = None) -> None:
    """`new` is the file that would take its place, if that is known."""
    if not path.exists() or is_ours(path):
        return
    if not (path.is_file() and (_begins(path, new) if new else not path.stat().st_size)):
        raise UserError(
            f"{path} is in the way, and {MAKER} cannot tell that it wrote it; move or delete it."
        )


def remove(path: Path) -> bool:
    """Delete the file if it is ours, and say whether it was."""
    if ours := is_ours(path):
        path.unlink(missing_ok=True)
    return ours
