"""MLflow's own web application, served from this process so that it opens on the runs' scores."""

import json
import os
import socket
import sys
import warnings
from pathlib import Path
from typing import Any

import uvicorn  # MLflow checks the Host header only if a server was imported before it

from pipeline.report.mlflow.database import NO_TELEMETRY, Database, Experiment, tracking_uri
from pipeline.report.mlflow.items import PUBLISHED, VALIDATION_SCORE, score_name
from pipeline.results.frames import HELD_OUT, ORACLE

_UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
_NAME_WIDTH, _LETTER_WIDTH, _PADDING = 400, 7, 24  # in pixels


def _first_view(experiments: list[Experiment]) -> str:
    scores = [score_name(rule, "accuracy", "test") for rule in (HELD_OUT, ORACLE, PUBLISHED)]
    widths = {"attributes.`Run Name`": _NAME_WIDTH}
    for name in (*scores, VALIDATION_SCORE):
        widths[f"metrics.`{name}`"] = _LETTER_WIDTH * len(name) + _PADDING
    ids = [experiment.id for experiment in experiments]
    script = Path(__file__).with_name("first_view.js").read_text("utf-8")
    return f"<script>{script}chooseFirstView({json.dumps(ids)}, {json.dumps(widths)});</script>"


def application(database: Database, experiments: list[Experiment]) -> Any:
    os.environ.update(NO_TELEMETRY | _UNUSED)
    with database.writing():  # so a store that this MLflow cannot read gives a message
        database.client.search_experiments()
    with warnings.catch_warnings(action="ignore"):  # MLflow's own use of its libraries
        from flask import request
        from mlflow import server
        from mlflow.server.fastapi_app import app

    # Each search tries to import MLflow's sign-in, which is not used here. Without its extra that
    # fails part-way, and a search in another thread meets the half-made module.
    sys.modules["mlflow.server.auth"] = None  # type: ignore[assignment]
    os.environ[server.BACKEND_STORE_URI_ENV_VAR] = tracking_uri(database.path)
    os.environ[server.ARTIFACT_ROOT_ENV_VAR] = str(database.path.parent)
    page = Path(server.app.static_folder, "index.html").read_text("utf-8")
    page = page.replace("</head>", f"{_first_view(experiments)}</head>")
    server.app.before_request(lambda: page if request.path == "/" else None)
    return app


def serve_until_stopped(app: Any, listener: socket.socket) -> None:
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([listener])
