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

from pipeline.config.loading import load_params
from pipeline.console import say
from pipeline.errors import UserError, unknown
from pipeline.planning.planned import plan_runs
from pipeline.project import Project
from pipeline.reporting.mlflow.database import NO_TELEMETRY, Database, tracking_uri
from pipeline.reporting.mlflow.experiments import VIEW, Experiment
from pipeline.reporting.mlflow.publishing import publish

HOST = "127.0.0.1"
_UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UserError(f"Port {port} is not free; choose another with --port.") from None


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _has_records(project: Project) -> bool:
    return any(any(project.side(private).records.glob("*.json")) for private in (False, True))


def shown_profiles(root: Path, asked: str | None) -> list[str]:
    """Those with records. The one to open comes first, and may have none yet: it may be training."""
    params = load_params(root / "params.yaml")
    if asked and asked not in params.profiles:
        raise UserError(unknown("profile", asked, params.profiles))
    current = asked or params.profile
    recorded = [name for name in params.profiles if _has_records(Project(name, root))]
    if asked or current in recorded:
        return list(dict.fromkeys([current, *recorded]))
    return [*recorded, current]


def _publish(root: Path, profile: str) -> Experiment:
    say(f"Reading the {profile} profile's records")
    planned = plan_runs(root, profile)
    return publish(planned.project, planned.studies)


def _start_server(database: Database, port: int) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--backend-store-uri", tracking_uri(database.path), "--no-serve-artifacts"]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    return subprocess.Popen(command, env=os.environ | NO_TELEMETRY | _UNUSED)


def address(experiment: Experiment, port: int) -> str:
    view = f"workflowType=machine_learning&viewStateShareKey={VIEW}"
    return f"http://{HOST}:{port}/#/experiments/{experiment.id}/runs?{view}"


def _announce(experiments: list[Experiment], port: int, browser: bool) -> None:
    for experiment in experiments:
        if experiment.deleted:
            uri = tracking_uri(experiment.database.path)
            say(
                f"The {experiment.profile} experiment was deleted in MLflow. To bring it back: "
                f"MLFLOW_TRACKING_URI='{uri}' mlflow experiments restore -x {experiment.id}"
            )
        else:
            say(f"The {experiment.profile} runs are at {address(experiment, port)}")
    say("Ctrl-C stops the server.")
    if browser and (active := [x for x in experiments if not x.deleted]):
        webbrowser.open(address(active[0], port))


def serve(root: Path, profile: str | None, port: int, browser: bool) -> None:
    _require_free(port)
    profiles = shown_profiles(root, profile)
    database = Database(Project(profiles[0], root).database)
    say("Starting MLflow")
    with database.writing():  # or the server would create the database too
        server = _start_server(database, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server, contextlib.suppress(KeyboardInterrupt):
        try:
            experiments = [_publish(root, name) for name in profiles]
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                _announce(experiments, port, browser)
            if server.wait():
                raise UserError("MLflow's server stopped; its own message is above.")
        finally:
            server.terminate()
