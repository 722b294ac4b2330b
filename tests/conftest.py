import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ.pop("MEDVQA_STORE", None)
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # pytest-xdist already runs one process a core
os.environ["OPENAI_API_KEY"] = "a-secret-key"  # now, since workers fork from a long-lived process
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
DATA = Path(given).resolve() if (given := os.environ.get("MEDVQA_DATA")) else None


@pytest.fixture(scope="session", autouse=True)
def projects_see_no_real_data():
    """Not done on import, since pytest-xdist's workers must inherit the variable."""
    os.environ.pop("MEDVQA_DATA", None)


@pytest.fixture(scope="session")
def real_data():
    if DATA is None:
        pytest.skip("needs the real SLAKE and VQA-RAD: set MEDVQA_DATA")
    return DATA


@pytest.fixture(scope="session")
def endovis_sample(real_data):
    folder = real_data.parent / "samples" / "endovis-18"
    if not folder.exists():
        pytest.skip("needs samples/endovis-18 beside the MEDVQA_DATA folder")
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from projects import write_encoder

    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def forks(projects_see_no_real_data):
    from forked import Forks
    from projects import environment

    forks = Forks(environment())
    yield forks
    forks.close()
