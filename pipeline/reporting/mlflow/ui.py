"""MLflow's web interface, on loopback only."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from pathlib import Path

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.reporting.mlflow.publishing import PRIVATE, VIEW, publish_reports, tracking_uri

HOST = "127.0.0.1"
UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def serve(root: Path, asked: str | None, current: str, port: int, browser: bool) -> None:
    """Open the `asked` profile, or else the `current` one, or else any that has a report."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UserError(f"Port {port} is not free; choose another with --port.") from None
    experiments = publish_reports(root)
    profile = asked or (current if current in experiments else next(iter(experiments), current))
    if profile not in experiments:
        raise UserError(f"The {profile} profile has no report yet; `dvc repro` makes it.")

    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri(root)]
    command += ["--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(
        [*command, "--uvicorn-opts", "--log-level warning"], env=os.environ | PRIVATE | UNUSED
    ) as server:
        with contextlib.suppress(KeyboardInterrupt):
            while server.poll() is None and not _listening(port):
                time.sleep(0.3)
            if server.poll() is None:
                runs = f"experiments/{experiments[profile]}/runs?workflowType=machine_learning"
                url = f"http://{HOST}:{port}/#/{runs}&viewStateShareKey={VIEW}"
                say(f"The {profile} runs are at {url}\nCtrl-C stops the server.")
                if browser:
                    webbrowser.open(url)
            if server.wait():
                raise UserError("MLflow's server stopped; its own message is above.")
        server.terminate()
