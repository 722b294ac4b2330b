"""Recognising, replacing and moving the first release's files, which carry no digests."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from pipeline.store.digests import sha256
from pipeline.store.documents import Document
from pipeline.store.files import is_ours, noting, remove, scratch_path
from pipeline.store.files import move as move_file

MAKER = "medvqa-repro"
"""The `Software` of the PNG files that it writes."""
_CHUNK = 2**20
_LONGEST_HEADER = 10**8  # that safetensors reads
_DOCUMENT = rb'\{\n"format": 1[,\n]'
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
_STYLE = rb"body \{ font: [^\n]*max-width: 100rem"
_STARTS = {
    ".json": rb"%s|%s|\{\n \"\$schema\": .*\n.*\n.*<DVC_METRIC_DATA>" % (_DOCUMENT, _SCORES),
    ".csv": b"|".join(_CSV_HEADERS),
    ".html": rb"(?s)<!doctype html>\n<html lang=\"en\">\n.*?</title>\n<style>\n" + _STYLE,
    ".md": rb"(?s)# .*(%s)" % b"|".join(_MARKDOWN),
    ".tex": rb"% Needs the booktabs (package|and graphicx packages)\.\n",
    ".txt": rb".*\n\nTraceback \(most recent call last\):\n",
    "": rb"(\d\.\d+(e-\d+)?|\de-\d+)\Z",
}


def _start(path: Path, size: int = _CHUNK) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _tensors(path: Path) -> bool:
    start = _start(path, 8 + min(int.from_bytes(_start(path, 8), "little"), _LONGEST_HEADER))
    metadata = rb'"__metadata__":\{("format":"1","notes":"\{|"notes":"\{.*?\}","format":"1"\})'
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
    """A figure without the mark is wide, and has a full palette and no other chunk."""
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


def _is_sealed(path: Path) -> bool:
    """Today's documents end in a digest, and some have format 1."""
    return re.search(rb'\n"digest": "[0-9a-f]+"\s*\}\s*\Z', path.read_bytes()) is not None


def is_first_releases(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    if (kind := path.suffix.lower()) in _BINARY:
        return _BINARY[kind](path)
    pattern = _STARTS.get(kind)
    if not (pattern and re.match(pattern, _start(path).replace(b"\r\n", b"\n"))):
        return False
    return kind != ".json" or not _is_sealed(path)


def adopt(path: Path) -> None:
    """Note the digest of a file that the first release wrote."""
    if not is_ours(path) and is_first_releases(path):
        with noting(path, sha256(path)):
            pass


def discard(path: Path) -> None:
    """Delete a file of either release."""
    if not remove(path) and is_first_releases(path):
        path.unlink()


def replace_text(path: Path, text: str) -> None:
    """Atomically, whoever wrote the file."""
    path.parent.mkdir(exist_ok=True)
    scratch = scratch_path(path)
    with scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(path)


def carry(document: Document, old: Path, new: Path) -> None:
    """`document` was read from `old`, which goes only once `new` is whole."""
    if is_first_releases(new):
        replace_text(new, document.text())
    else:
        document.write(new)
    if old != new:
        discard(old)


def move(old: Path, new: Path) -> None:
    """Move a file as it is, unless it is the user's or its place is taken."""
    adopt(old)
    if not new.exists():
        move_file(old, new)
