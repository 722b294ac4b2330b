"""The commands beside the stages."""

import json
import subprocess
import sys

import pytest
from projects import command, environment

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["plan"], "no params.yaml here"), (["bench", "--only", "ceddo"], "did you mean 'cedo'?")],
)
def test_a_mistake_gives_a_short_message_and_status_2(tmp_path, arguments, message):
    done = command(tmp_path, "pipeline", *arguments)
    assert done.returncode == 2 and message in done.stdout and len(done.stdout.splitlines()) == 1


def test_bench_prints_one_json_object(tmp_path):
    arguments = [
        sys.executable,
        "-m",
        "pipeline",
        "bench",
        "--only",
        "rmlvqa",
        "--json",
        "--seconds",
        "0",
    ]
    steps = json.loads(subprocess.check_output(arguments, cwd=tmp_path, env=environment()))["steps"]
    assert list(steps) == ["rmlvqa"]
    assert steps["rmlvqa"].keys() >= {"seconds", "units", "plain_seconds", "peak_gib"}
