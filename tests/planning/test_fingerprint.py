"""The hashes of a user's source, which name the runs that use it."""

import sys

import pytest

from pipeline.store.fingerprints import _parse, source_hashes

FILES = {
    "lab/__init__.py": "",
    "lab/nets/__init__.py": "from . import layers\n\ndef build():\n    'Old.'\n    return 1\n",
    "lab/nets/layers.py": "from ..sizes import WIDTH\nimport json\n",
    "lab/sizes.py": "WIDTH = 8\n",
    "lab/unused.py": "RATE = 1\n",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("lab/nets/__init__.py", "Old.", "New.", []),
        ("lab/nets/__init__.py", "return 1", "return (\n1)  # one", []),
        ("lab/nets/__init__.py", "return 1", "return 2", ["lab.nets"]),
        ("lab/sizes.py", "8", "16", ["lab.sizes"]),
        ("lab/unused.py", "1", "2", []),
    ],
)
def test_they_follow_imports_and_ignore_comments(tmp_path, monkeypatch, file, old, new, changed):
    (tmp_path / "lab/nets").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    for module in [x for x in sys.modules if x.partition(".")[0] == "lab"]:
        del sys.modules[module]
    before = source_hashes("lab.nets:build", "metric")
    (tmp_path / file).write_text(FILES[file].replace(old, new))
    after = source_hashes("lab.nets:build", "metric")
    assert set(before) == {"lab.nets", "lab.nets.layers", "lab.sizes"}
    assert [module for module in before if before[module] != after[module]] == changed


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('x = ("none",)', 'x = ("none", "")'),
        ("def f(): return", 'def f(): return ""'),
        ("x = {**a, b: c}", "x = {b: a, **c}"),
        ("def f(*, a, b=1): 0", "def f(*, a=1, b): 0"),
    ],
)
def test_code_that_differs_has_another_hash(first, second):
    assert _parse(first.encode())[0] != _parse(second.encode())[0]
