import shutil

import pytest
from mlflow_lab import Lab, build_project

from pipeline.report.mlflow.database import Database


@pytest.fixture(scope="session")
def reported_project(tmp_path_factory):
    """With a report of made-up records, and an empty MLflow database."""
    project = build_project(tmp_path_factory.mktemp("reported"))
    with Database(project.database).writing():
        return project


@pytest.fixture
def lab(reported_project, tmp_path):
    return Lab(shutil.copytree(reported_project.root, tmp_path / "project"))
