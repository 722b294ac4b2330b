"""MLflow's web interface for the project's own store, on loopback only."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.config.loading import load_params
from pipeline.console import say
from pipeline.errors import UserError, unknown
from pipeline.migrations.detecting import require_upgraded
from pipeline.planning.plan import plan_runs
from pipeline.report.mlflow.publishing import publish_locally
from pipeline.report.mlflow.stores import NO_TELEMETRY, Store, runs_address
from pipeline.results.study import load_studies
from pipeline.store.project import Project

HOST = "127.0.0.1"
_UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def _has_records(project: Project) -> bool:
    return any(
        any(project.with_visibility(private).records.glob("*.json")) for private in (False, True)
    )


def shown_profiles(root: Path, asked: str | None) -> list[str]:
    """Those with records, and the chosen one, which may be training. The first is to be opened."""
    params = load_params(root / "params.yaml")
    if asked and asked not in params.profiles:
        raise UserError(unknown("profile", asked, params.profiles))
    chosen = asked or params.profile
    recorded = [name for name in params.profiles if _has_records(Project(name, root))]
    if asked or chosen in recorded:
        return list(dict.fromkeys([chosen, *recorded]))
    return [*recorded, chosen]


def publish_profile(root: Path, profile: str) -> Any:
    """A profile that cannot be planned is shown as it was, and does not hold up the others."""
    say(f"Reading the {profile} profile's records")
    project = Project(profile, root)
    try:
        plans = plan_runs(root, profile).studies
    except UserError as error:
        say(f"The {profile} runs could not be brought up to date: {error}")
        with (store := Store.local(project)).locked():
            return store.experiment()
    return publish_locally(project, load_studies(project, plans))


def announcement(project: Project, experiment: Any, port: int) -> str:
    profile, number = project.profile, experiment.experiment_id
    if experiment.lifecycle_stage != "active":
        uri = shlex.quote(Store.local(project).uri)
        return (
            f"The {profile} experiment was deleted in MLflow. To bring it back: "
            f"MLFLOW_TRACKING_URI={uri} mlflow experiments restore -x {number}"
        )
    when = "" if _has_records(project) else ", once `dvc repro` trains them,"
    return f"The {profile} runs{when} are at {runs_address(f'http://{HOST}:{port}', number)}"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextlib.contextmanager
def mlflow_server(uri: str, port: int, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run `mlflow server`, and yield its process once it listens."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", uri, *options]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    variables = os.environ | NO_TELEMETRY | _UNUSED
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        server = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    raise UserError(f"MLflow's server did not start:\n{log.read()[-1000:]}")
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()
            server.wait()


def serve(root: Path, profile: str | None, port: int, browser: bool) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UserError(f"Port {port} is not free; choose another with --port.") from None
    projects = [Project(name, root) for name in shown_profiles(root, profile)]
    require_upgraded(root)
    experiments = [publish_profile(root, project.profile) for project in projects]
    say("Starting MLflow")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    store = Store.local(projects[0])
    artifacts = "--artifacts-destination", str(store.folder / "artifacts")
    with (
        contextlib.suppress(KeyboardInterrupt),
        mlflow_server(store.uri, port, *artifacts) as server,
    ):
        for project, experiment in zip(projects, experiments, strict=True):
            say(announcement(project, experiment, port))
        say("Ctrl-C stops the server.")
        if browser:  # a text browser does not return until it is closed
            address = runs_address(f"http://{HOST}:{port}", experiments[0].experiment_id)
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.wait()
