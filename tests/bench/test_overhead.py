"""The stopwatch of the overhead benchmark, whose whole course takes minutes."""

import sys

import pytest

from pipeline.bench.overhead import Stopwatch
from pipeline.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]
ORPHAN = """
import os, time
if os.fork() == 0:
    while time.process_time() < 0.5:
        pass
"""


def test_a_process_that_outlives_the_command_is_counted(tmp_path):
    (tmp_path / "orphan.py").write_text(ORPHAN)
    watch = Stopwatch(tmp_path, tmp_path)
    watch.time("work", "orphan")
    assert watch.seconds["work"] >= 0.5


def test_a_command_that_fails_gives_no_figure(tmp_path):
    (tmp_path / "failing.py").write_text("raise SystemExit('the cause')")
    with pytest.raises(UserError, match="the cause"):
        Stopwatch(tmp_path, tmp_path).time("work", "failing")
