"""Downloads, against a server on loopback."""

import hashlib
import io
import re
import threading
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from projects import tiny_params, write_params

from pipeline.config.plan_files import SourceStatus
from pipeline.datasets.download import archives, fetching
from pipeline.datasets.download.checks import OnlyLabels, check, source_folder
from pipeline.datasets.download.fetching import fetch
from pipeline.datasets.download.sources import DRIVE, SOURCES, Remote, Source
from pipeline.datasets.readers import vqa_ce
from pipeline.datasets.readers.regions import read_regions, region_files
from pipeline.datasets.synthetic.radiology import write_vqa_ce
from pipeline.errors import UserError
from pipeline.workflow import plan, stages

LABELS = b"[]"
CHECKSUM = hashlib.sha256(LABELS).hexdigest()


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(name, "content")
    return data.getvalue()


def files_in(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


@pytest.fixture
def server(monkeypatch):
    """Gives its `answers` in turn, and the last one for ever.

    An answer is a status, which may state a length, a body, and perhaps a Retry-After.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *wait = http.answers[min(http.requests, len(http.answers) - 1)]
            http.requests += 1
            http.ranges.append(self.headers.get("Range"))
            status, length = status if isinstance(status, tuple) else (status, len(body))
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            if wait:
                self.send_header("Retry-After", wait[0])
            self.end_headers()
            self.wfile.write(body)

    http = HTTPServer(("127.0.0.1", 0), Handler)
    http.pauses = []
    monkeypatch.setattr(fetching, "time", SimpleNamespace(sleep=http.pauses.append))
    http.url, http.requests, http.ranges = f"http://127.0.0.1:{http.server_port}/file", 0, []
    threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
    yield http
    http.shutdown()
    http.server_close()


def test_a_download_is_retried_until_it_is_right(server, tmp_path):
    server.answers = [(500, b""), (429, b""), (200, b"["), (200, LABELS)]
    source = Source((Remote("set/train.json", server.url, CHECKSUM),))
    for _ in range(2):
        fetch(source, tmp_path)
    assert (tmp_path / "set/train.json").read_bytes() == LABELS and server.requests == 4


@pytest.mark.parametrize("skips_ahead", [True, False])
def test_a_download_resumes_in_a_later_call_and_others_can_read_it(server, tmp_path, skips_ahead):
    body, part = np.random.default_rng(0).bytes(3 * 2**16), 2**16
    source = Source((Remote("large.bin", server.url, hashlib.sha256(body).hexdigest()),))
    server.answers = [((200, len(body)), body[:part]), (500, b"")]
    with pytest.raises(UserError, match="The download failed"):
        fetch(source, tmp_path)
    server.answers = [(206, body[part:]) if skips_ahead else (200, body)]
    fetch(source, tmp_path)
    assert server.ranges[-1] == f"bytes={part}-" and files_in(tmp_path) == ["large.bin"]
    (plain := tmp_path / "plain").touch()
    assert (tmp_path / "large.bin").stat().st_mode == plain.stat().st_mode


def in_pieces(count):
    """A file's content, and answers that each break off after one more piece of it."""
    size = 2**16
    body = np.random.default_rng(0).bytes(count * size)
    answers = [
        ((206 if start else 200, len(body) - start), body[start : start + size])
        for start in range(0, len(body), size)
    ]
    return body, answers


def large_file(server, body):
    return Source((Remote("large.bin", server.url, hashlib.sha256(body).hexdigest()),))


def test_a_download_goes_on_for_as_long_as_it_gets_further(server, tmp_path):
    body, server.answers = in_pieces(20)
    fetch(large_file(server, body), tmp_path)
    assert (tmp_path / "large.bin").read_bytes() == body and server.requests == 20


def test_a_download_that_has_begun_outlasts_a_minute_without_service(server, tmp_path):
    body, (first, last) = in_pieces(2)
    server.answers = [first, *[(503, b"")] * 7, last]
    fetch(large_file(server, body), tmp_path)
    assert (tmp_path / "large.bin").read_bytes() == body and sum(server.pauses) > 60


def test_a_server_that_always_breaks_off_at_one_place_is_given_up(server, tmp_path):
    body, (first, _) = in_pieces(2)
    server.answers = [first]
    with pytest.raises(UserError, match="The download failed"):
        fetch(large_file(server, body), tmp_path)
    assert server.requests == 2 + fetching.RETRIES_ONCE_BEGUN


@pytest.mark.parametrize("as_date", [False, True])
def test_a_server_is_left_alone_for_as_long_as_it_asks(server, tmp_path, as_date):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    server.answers = [(429, b"", date if as_date else "600"), (200, LABELS)]
    fetch(Source((Remote("train.json", server.url, CHECKSUM),)), tmp_path)
    assert server.pauses == [pytest.approx(600, abs=60)]


@pytest.mark.parametrize("answer", [(404, b""), (503, b"", "86400")])
def test_what_will_not_come_soon_is_asked_for_once(server, tmp_path, answer):
    server.answers = [answer]
    with pytest.raises(UserError, match="The download failed"):
        fetch(Source((Remote("train.json", server.url, CHECKSUM),)), tmp_path)
    assert server.requests == 1 and not server.pauses


def test_a_command_completes_a_download_that_broke_off(server, tmp_path, monkeypatch):
    body, (first, last) = in_pieces(2)
    monkeypatch.setitem(SOURCES, "slake", large_file(server, body))
    server.answers = [first, (404, b"")]
    with pytest.raises(UserError, match="The download failed"):
        source_folder("slake", tmp_path, download=True)
    server.answers = [last]
    assert (source_folder("slake", tmp_path, download=True) / "large.bin").read_bytes() == body


def test_an_archive_in_deflate64_gives_a_message(tmp_path):
    content = bytearray(zipped("a.tsv"))
    content[8] = content[content.index(b"PK\1\2") + 10] = 9  # the method, in both headers
    (archive := tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.zip cannot be unpacked here.*unpack it yourself"):
        archives.unpack(archive, r".*\.tsv", tmp_path / "out")
    with pytest.raises(UserError, match="unpack it yourself"):
        list(read_regions([archive], ["1"]))
    assert files_in(tmp_path) == ["a.zip"]


def test_unpacking_can_be_repeated_and_spares_a_changed_file(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("a.jpg"))
    for _ in range(2):
        archives.unpack(tmp_path / "a.zip", r".*\.jpg", tmp_path)
    assert (tmp_path / "a.jpg").read_text() == "content"
    (tmp_path / "a.jpg").write_text("mine")
    with pytest.raises(UserError, match=r"a\.jpg is in the way"):
        archives.unpack(tmp_path / "a.zip", r".*\.jpg", tmp_path)
    assert (tmp_path / "a.jpg").read_text() == "mine"


@pytest.mark.parametrize(
    "answer", [(404, b""), (200, b"<html>Sign in</html>"), (200, zipped("a.jpg")[:-9])]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_fetch(server, tmp_path, answer):
    server.answers = [answer]
    with pytest.raises(
        UserError, match=re.escape(f"Put these in {tmp_path}") + f".*images.zip from {server.url}"
    ):
        fetch(Source((Remote("images.zip", server.url, members=r"\w+\.jpg"),)), tmp_path)
    assert files_in(tmp_path) == []


def test_vqa_ce_is_fetched_whole_and_its_regions_stay_packed(server, tmp_path):
    write_vqa_ce(generated := tmp_path / "made", 20, np.random.default_rng(0))

    def packed(name):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.write(generated / name, name)
        return data.getvalue()

    parts = vqa_ce.PARTS.values()
    bodies = [
        packed(x.format(part)) for x in (vqa_ce.QUESTIONS, vqa_ce.ANNOTATIONS) for part in parts
    ]
    bodies += [(generated / name).read_bytes() for name in vqa_ce.LISTS.values()]
    bodies += [
        b"<html>Busy</html>",
        *((generated / f"{part}_regions.zip").read_bytes() for part in parts),
    ]
    server.answers = [(200, body) for body in bodies]
    source, folder = SOURCES["vqa-ce"], tmp_path / "vqa-ce"
    fetch(
        replace(source, remotes=tuple(replace(x, url=server.url) for x in source.remotes)), folder
    )
    assert check(source, folder, genuine=False) == check(source, generated, genuine=False)
    assert [x.name for x in region_files(folder)] == ["train2014_obj36.zip", "val2014_obj36.zip"]
    with pytest.raises(UserError, match=r"the published set has \{'train': 443757"):
        check(source, folder)


def test_google_drive_files_go_through_gdown(server, tmp_path, monkeypatch):
    server.answers = [(200, zipped("top/a.jpg"))]
    real = fetching.gdown.download
    monkeypatch.setattr(
        fetching.gdown, "download", lambda _, *rest, **named: real(server.url, *rest, **named)
    )
    fetch(Source((Remote("set.zip", f"{DRIVE}x", members=r"\w+\.jpg"),)), tmp_path)
    assert files_in(tmp_path) == ["a.jpg", "set.zip"]


@pytest.mark.parametrize("error", ["DownloadError", "FileURLRetrievalError"])
def test_google_drives_refusal_says_what_to_fetch(tmp_path, monkeypatch, error):
    def refuse(*_, timeout, **__):
        assert timeout
        raise getattr(fetching.gdown.exceptions, error)

    monkeypatch.setattr(fetching, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(fetching.gdown, "download", refuse)
    with pytest.raises(UserError, match=r"Google Drive did not give.*EndoVis-17-VQLA\.zip from"):
        fetch(SOURCES["endovis17"], tmp_path)


def test_labels_are_fetched_though_the_images_need_a_sign_up(tmp_path, monkeypatch):
    label = "seq_1/vqla/frame000_QA.txt"
    monkeypatch.setattr(
        fetching, "_retrieve", lambda x, to: (to / x.name).write_bytes(zipped(label))
    )
    with pytest.raises(OnlyLabels, match=r"sign-up.*release_4.zip from .*grand-challenge.org"):
        fetch(SOURCES["endovis18"], tmp_path)
    assert (tmp_path / label).exists()


def test_a_download_that_cannot_fit_is_refused_before_it_begins(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "_retrieve", lambda *_: pytest.fail("downloaded"))
    monkeypatch.setattr("pipeline.store.files.free_bytes", lambda _: 10**9)
    with pytest.raises(UserError, match=r"25\.0 GB"):
        fetch(SOURCES["vqa-ce"], tmp_path)


@pytest.mark.parametrize(
    ("source", "index", "member", "path"),
    [
        ("slake", 3, "imgs/scan1/source.jpg", "imgs/scan1/source.jpg"),
        ("vqa-rad", 1, "synpic1.jpg", "VQA_RAD Image Folder/synpic1.jpg"),
        (
            "endovis18",
            0,
            "release/seq_1/left_frames/frame001.png",
            "seq_1/left_frames/frame001.png",
        ),
        (
            "endovis18",
            4,
            "top/seq_1/vqla/label/frame001_QA.txt",
            "seq_1/vqla/label/frame001_QA.txt",
        ),
        ("m2cai16", 0, "top/set/JPEGImages/v01_002075.jpg", "JPEGImages/v01_002075.jpg"),
        ("endovis17", 0, "top/vqla/seq1_frame015.txt", "vqla/seq1_frame015.txt"),
    ],
)
def test_archives_unpack_to_the_readers_layouts(tmp_path, source, index, member, path):
    remote = SOURCES[source].remotes[index]
    (tmp_path / "a.zip").write_bytes(zipped(member, f"__MACOSX/{member}", "imgs/.DS_Store"))
    archives.unpack(tmp_path / "a.zip", remote.members, tmp_path / "out" / remote.into)
    assert files_in(tmp_path / "out") == [path]


@pytest.mark.parametrize(
    "name", ["../a.jpg", "x/../../a.jpg", "..\\a.jpg", "C:/a.jpg", "{tmp}/a.jpg"]
)
def test_archives_cannot_write_outside_their_folder(tmp_path, name):
    (tmp_path / "a.zip").write_bytes(zipped("fine.jpg", name.format(tmp=tmp_path)))
    with pytest.raises(UserError, match="outside its folder"):
        archives.unpack(tmp_path / "a.zip", r".*\.jpg", tmp_path / "out")
    assert files_in(tmp_path) == ["a.zip"]


def test_an_archive_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10)
    (tmp_path / "a.zip").write_bytes(zipped("a.jpg", "b.jpg"))
    with pytest.raises(UserError, match="unpacks to over"):
        archives.unpack(tmp_path / "a.zip", r".*\.jpg", tmp_path / "out")


@pytest.mark.slow
def test_medvqa_data_comes_first_and_is_checked_like_a_download(server, tmp_path, monkeypatch):
    server.answers = [(200, LABELS)]
    monkeypatch.setitem(SOURCES, "slake", Source((Remote("train.json", server.url, CHECKSUM),)))
    write_params(tmp_path, tiny_params() | {"profile": "cpu", "download": True})
    project, given = plan.run(tmp_path), tmp_path / "given" / "slake"

    def status():
        stages.download(project)
        return SourceStatus.read(project.sources)

    monkeypatch.setenv("MEDVQA_DATA", str(given.parent))
    with pytest.raises(UserError, match="not a folder"):
        status()
    given.mkdir(parents=True)
    (given / "train.json").write_bytes(b"[ ]")
    assert "not the published file" in status().problems["slake"]
    (given / "train.json").write_bytes(LABELS)
    assert status().folders == {"slake": str(given)} and server.requests == 0
    monkeypatch.delenv("MEDVQA_DATA")
    assert status().folders == {"slake": str(project.downloads / "slake")} and server.requests == 1
