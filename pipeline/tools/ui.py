"""MLflow's web interface, on loopback only."""

import contextlib
import shlex
import signal
import socket
import threading
import webbrowser
from pathlib import Path

from pipeline.config.loading import load_params
from pipeline.console import say
from pipeline.errors import UserError, unknown
from pipeline.migrations.detecting import require_upgraded
from pipeline.planning.plan import plan_runs
from pipeline.report.mlflow.database import Database, Experiment, tracking_uri
from pipeline.report.mlflow.publishing import publish
from pipeline.report.mlflow.server import application, serve_until_stopped
from pipeline.results.study import load_studies
from pipeline.store.project import Project

HOST = "127.0.0.1"


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError:
        raise UserError(f"Port {port} is not free; choose another with --port.") from None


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


def publish_profile(root: Path, profile: str) -> Experiment:
    """A profile that cannot be planned is shown as it was, and does not hold up the others."""
    say(f"Reading the {profile} profile's records")
    project = Project(profile, root)
    try:
        plans = plan_runs(root, profile).studies
    except UserError as error:
        say(f"The {profile} runs could not be brought up to date: {error}")
        database = Database(project.database)
        with database.writing():
            return Experiment.of(database, profile)
    return publish(project, load_studies(project, plans))


def address(experiment: Experiment, port: int) -> str:
    return f"http://{HOST}:{port}/#/experiments/{experiment.id}/runs?workflowType=machine_learning"


def announcement(root: Path, experiment: Experiment, port: int) -> str:
    profile = experiment.profile
    if experiment.deleted:
        uri = shlex.quote(tracking_uri(experiment.database.path))
        return (
            f"The {profile} experiment was deleted in MLflow. To bring it back: "
            f"MLFLOW_TRACKING_URI={uri} mlflow experiments restore -x {experiment.id}"
        )
    if _has_records(Project(profile, root)):
        return f"The {profile} runs are at {address(experiment, port)}"
    return f"The {profile} runs, once `dvc repro` trains them, are at {address(experiment, port)}"


def serve(root: Path, profile: str | None, port: int, browser: bool) -> None:
    with _listen(port) as listener:
        profiles = shown_profiles(root, profile)
        require_upgraded(root)
        experiments = [publish_profile(root, name) for name in profiles]
        say("Starting MLflow")
        app = application(experiments[0].database, experiments)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            for experiment in experiments:
                say(announcement(root, experiment, port))
            say("Ctrl-C stops the server.")
            addresses = [address(each, port) for each in experiments if not each.deleted]
            if browser and addresses:  # a text browser does not return until it is closed
                threading.Thread(target=webbrowser.open, args=addresses[:1], daemon=True).start()
            serve_until_stopped(app, listener)
