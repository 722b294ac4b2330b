"""The product deletes and overwrites only what it can prove that it wrote."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.store.documents import Made
from pipeline.store.files import LIST, atomic, is_ours, make_way, move, remove, write_text

NAMES = ["index.html", "results.csv", "status.json", "a.png", "notes", 'a "b"\n.txt']


@pytest.mark.parametrize("name", NAMES)
def test_a_users_file_at_one_of_its_paths_is_refused_and_stays(tmp_path, name):
    (path := tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="is in the way"):
        write_text(path, "ours")
    assert not remove(path)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", NAMES)
def test_its_own_file_is_replaced_and_removed_until_a_user_edits_it(tmp_path, name):
    path = tmp_path / name
    write_text(path, "first")
    write_text(path, "second")
    assert remove(path) and not list(tmp_path.iterdir())
    write_text(path, "a,b\n")
    path.write_text("a,b,my column\n")
    assert not remove(path)
    with pytest.raises(UserError, match="edited since"):
        write_text(path, "a,b\n")


def test_a_copy_of_its_file_or_a_link_to_it_is_the_users(tmp_path):
    write_text(path := tmp_path / "results.csv", "a,b\n")
    (link := tmp_path / "link.csv").symlink_to(path)
    assert not is_ours(shutil.copy(path, tmp_path / "kept.csv")) and not is_ours(link)


@given(st.data())
def test_a_document_carries_its_proof_and_loses_it_with_any_edit(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("document") / "note.json"
    Made(made_from={"table": "abc"}).write(path)
    assert is_ours(path) and not path.with_name(LIST).exists()
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    assert not is_ours(path)


def test_a_write_that_fails_leaves_the_old_file_and_no_scratch(tmp_path):
    write_text(path := tmp_path / "a.txt", "old")
    with pytest.raises(ZeroDivisionError), atomic(path) as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    assert path.read_text() == "old" and is_ours(path)
    assert {x.name for x in tmp_path.iterdir()} == {"a.txt", LIST}


def test_a_damaged_cache_is_put_aside_and_not_deleted(tmp_path):
    (path := tmp_path / "grid.npy").write_text("who knows")
    make_way(path)
    assert not path.exists() and (tmp_path / "grid.npy.damaged-1").read_text() == "who knows"


def test_a_moved_file_stays_its_own_and_never_replaces_a_users(tmp_path):
    write_text(old := tmp_path / "a.txt", "ours")
    (taken := tmp_path / "taken.txt").write_text("mine")
    with pytest.raises(UserError, match="is in the way"):
        move(old, taken)
    assert move(old, new := tmp_path / "other/b.txt") and is_ours(new) and not old.exists()
    assert not move(taken, old) and taken.read_text() == "mine"
