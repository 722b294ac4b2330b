import shutil

import pytest
from mlflow_lab import Lab, build_project

from pipeline.report.mlflow.stores import Store


@pytest.fixture(scope="session")
def reported_project(tmp_path_factory):
    """With a report of made-up records, and an empty MLflow database."""
    project = build_project(tmp_path_factory.mktemp("reported"))
    with Store.local(project).locked():
        return project


@pytest.fixture
def lab(reported_project, tmp_path):
    return Lab(shutil.copytree(reported_project.root, tmp_path / "project"))
