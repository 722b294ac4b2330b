"""Released import paths, and the layout that replaced them."""

import re
from collections import Counter
from importlib import import_module

from projects import REPOSITORY

from pipeline.moved import moved

PACKAGE = REPOSITORY / "pipeline"


def test_every_released_name_is_still_there():
    for line in (REPOSITORY / "tests/released/names.txt").read_text().splitlines():
        module, *names = line.split()
        found = import_module(f"pipeline.{module}")
        assert [name for name in names if not hasattr(found, name)] == [], module


def test_old_paths_give_the_same_objects_in_every_form_of_import():
    old, new = {}, {}
    exec(
        "import pipeline.models.updn as updn\n"
        "from pipeline.objectives import synergy as gms\n"
        "from pipeline.robustness.record import Swept as Scores\n"
        "from pipeline.reporting.tables import build_table\n"
        "from pipeline.objectives.soft import *",
        old,
    )
    exec(
        "import pipeline.methods.radiology.updn as updn\n"
        "from pipeline.methods.cedo import gms\n"
        "from pipeline.measurement.robustness.scores import RobustnessScores as Scores\n"
        "from pipeline.reporting.tables.building import build_table\n"
        "from pipeline.methods.cedo.margins import SoftMarginLoss",
        new,
    )
    assert all(old[name] is new[name] for name in new)


def test_the_project_itself_uses_no_old_path():
    def exists(module):
        path = REPOSITORY.joinpath(*module.split("."))
        return path.with_suffix(".py").exists() or (path / "__init__.py").exists()

    gone = "|".join(re.escape(module) for module in moved() if not exists(module))
    files = [*PACKAGE.rglob("*.py"), *REPOSITORY.glob("tests/**/*.py"), *REPOSITORY.glob("docs/*")]
    using = [x.name for x in files if re.search(rf"\b({gone})\b", x.read_text("utf-8"))]
    assert using == ["test_moved.py"]


def test_no_two_modules_with_different_jobs_share_a_name():
    names = Counter(path.stem for path in PACKAGE.rglob("*.py"))
    assert {name for name in names if names[name] > 1} == {"__init__", "declared", "settings"}
