"""Files that commit 6e401e4 wrote, in the folder `1`, open whole."""

import json
from pathlib import Path

import pytest
from released.made_up_weights import predict_from

from pipeline.config.base import flat
from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.plan_files import DataPlan, ReportPlan, SourceStatus, StudyPlan
from pipeline.evaluation.audit import Audit
from pipeline.features.arrays import Index
from pipeline.measurement.details import Details
from pipeline.measurement.evidence import Evidence
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.measurement.timings import Timing
from pipeline.reporting.contents import Contents
from pipeline.runs.record import Record
from pipeline.tools.predictor import Predictor

FIRST = Path(__file__).with_name("1")
DOCUMENTS = (
    *(Record, Details, Evidence, Timing, RobustnessScores, Audit, PinnedDataset, Contents),
    *(StudyPlan, DataPlan, ReportPlan, SourceStatus, Index),
)


def leaves(value):
    def keyed(x):
        if isinstance(x, list):
            x = dict(enumerate(x))
        return {str(key): keyed(item) for key, item in x.items()} if isinstance(x, dict) else x

    return flat(keyed(value)).items()


@pytest.mark.parametrize("kind", DOCUMENTS, ids=lambda kind: kind.__name__)
def test_no_value_of_a_document_is_lost(kind):
    path = FIRST / f"{kind.__name__}.json"
    assert leaves(json.loads(path.read_bytes())) <= leaves(kind.read(path).model_dump(mode="json"))


@pytest.mark.parametrize("method", ["cedo", "otas"])
def test_weights_predict_as_they_did(tmp_path, encoder, method):
    header = json.loads((FIRST / f"weights.{method}.json").read_bytes())
    (tmp_path / "encoder").symlink_to(encoder)
    assert predict_from(header, tmp_path, Predictor) == pytest.approx(header["answers"], abs=1e-4)
