"""The commands beside the stages."""

import json
import re
import socket
import subprocess
import sys
import urllib.request

import pytest
from projects import REPOSITORY, command, environment, tiny_params, write_params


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


def test_ui_serves_the_committed_report_on_loopback_and_stops(tmp_path):
    write_params(tmp_path, tiny_params())
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/cpu").symlink_to(REPOSITORY / "reports/cpu")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "is not free" in command(tmp_path, "pipeline", "ui", "--port", str(port)).stdout
    arguments = [sys.executable, "-m", "pipeline", "ui", "--no-browser", "--port", str(port)]
    with subprocess.Popen(
        arguments, cwd=tmp_path, env=environment(), stderr=subprocess.PIPE, text=True
    ) as ui:
        try:
            line = next(line for line in ui.stderr if "runs are at" in line)
            experiment = re.search(rf"127.0.0.1:{port}/#/experiments/(\d+)/runs", line)[1]
            address = (
                f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id={experiment}"
            )
            with urllib.request.urlopen(address) as answer:
                assert json.load(answer)["experiment"]["name"] == "medvqa-cpu"
        finally:
            ui.terminate()
            ui.communicate(timeout=60)
    socket.create_server(("127.0.0.1", port)).close()  # raises if the server lives on
