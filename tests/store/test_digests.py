"""The one comparison of what a stored thing was made from with today's inputs."""

import os

import pytest

from pipeline.errors import UserError
from pipeline.store.digests import UNKNOWN, changed_inputs, files_digest
from pipeline.store.documents import Made


@pytest.mark.parametrize(
    ("stored", "today", "changed"),
    [
        ({"table": "a"}, {"table": "a"}, []),
        ({"table": "a"}, {"table": "b"}, ["table"]),
        ({"table": "a"}, {"table": "a", "second test set": "c"}, ["second test set"]),
        ({"table": "a", "second test set": "c"}, {"table": "a"}, []),
        ({"table": "a"}, {"table": UNKNOWN}, []),
    ],
)
def test_changed_inputs(stored, today, changed):
    assert changed_inputs(stored, today) == changed


def test_files_count_by_content_and_not_by_size_time_or_place(tmp_path):
    def folder_digest(name, first, second):
        (folder := tmp_path / name).mkdir()
        for file, text in (("a", first), ("b", second)):
            (folder / file).write_text(text)
            os.utime(folder / file, (1e9, 1e9))
        return files_digest(folder.iterdir(), folder)

    original = folder_digest("original", "1", "2")
    assert original == folder_digest("elsewhere", "1", "2") != folder_digest("swapped", "2", "1")


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 99}', "by a newer"), ("{", "damaged"), ("[]", "damaged")]
)
def test_a_document_that_cannot_be_read_is_named_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "note.json").write_text(text)
    with pytest.raises(UserError, match=f"note.json .*{cause}"):
        Made.read(path)
