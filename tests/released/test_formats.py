"""Each folder here has a file of each kind, as it was written in that format. All open whole."""

import json
from pathlib import Path

import pytest
from released.made_up_weights import predict_from

from pipeline.config.base import flat
from pipeline.config.plan_files import DataPlan, ReportPlan, SourceStatus, StudyPlan
from pipeline.config.user_datasets import PinnedDataset
from pipeline.datasets.user.checked import Checked
from pipeline.errors import UserError
from pipeline.features.arrays import Index
from pipeline.migrations.formats import is_unplaced
from pipeline.migrations.renaming import Renamed
from pipeline.planning.pins import Pins
from pipeline.report.overview import Findings
from pipeline.report.pages import Contents
from pipeline.runs.files import StoreUser
from pipeline.runs.measurements import AddedScores, Details, Evidence, RobustnessScores, Timing
from pipeline.runs.record import Record
from pipeline.scoring.audit import Audit
from pipeline.store import documents as tensor_notes

HERE = Path(__file__).parent
RESULTS = (Record, Details, Evidence, AddedScores, Timing, RobustnessScores, Audit)
OTHERS = (PinnedDataset, Pins, Renamed, StoreUser, Contents, Findings, SourceStatus, Index, Checked)
SAMPLES = [
    pytest.param(kind, version, id=f"{kind.__name__}-{version}")
    for kind in (*RESULTS, *OTHERS)
    for version in range(1, kind.model_fields["format"].default + 1)
]
RESHAPED = {
    Record: ("own_code", "shared_code"),
    Details: ("finished",),
    Evidence: ("finished", "added"),
    AddedScores: ("made_of", "scores"),
    Timing: ("runs",),
    RobustnessScores: ("finished", "code", "sweep"),
}
"""The keys of format 1 whose values are elsewhere in format 2."""
DROPPED = {Contents: ("summary", "studies"), Index: ("weights",), Checked: ("stamp",)}
"""The keys of format 1 that only a stage read, and that it writes anew."""


def leaves(value):
    def keyed(x):
        if isinstance(x, list):
            x = dict(enumerate(x))
        return {str(key): keyed(item) for key, item in x.items()} if isinstance(x, dict) else x

    return flat(keyed(value))


def sample(kind, version):
    return HERE / str(version) / f"{kind.__name__}.json"


@pytest.mark.parametrize(("kind", "version"), SAMPLES)
def test_no_value_of_a_document_is_lost(kind, version):
    stored = json.loads(sample(kind, version).read_bytes())
    read = leaves(kind.read(sample(kind, version)).model_dump(mode="json"))
    for key in ("format", "digest", *(DROPPED.get(kind, ()) if version == 1 else ())):
        stored.pop(key, None)
    moved = {key: stored.pop(key, {}) for key in RESHAPED.get(kind, ()) if version == 1}
    assert leaves(stored).items() <= read.items()
    words = {word for value in read.values() for word in str(value).split()}
    assert {str(value) for value in leaves(moved).values()} <= words


@pytest.mark.parametrize("kind", RESULTS, ids=lambda kind: kind.__name__)
def test_a_result_of_format_1_is_not_fresh_before_the_upgrade(kind):
    assert is_unplaced(kind.read(sample(kind, 1)).made_from)
    assert kind.fresh(sample(kind, 1), {"revision/metrics": "1"}) is None


def test_a_record_that_states_no_bert_settings_had_the_first_defaults():
    assert "bert" not in json.loads(sample(Record, 1).read_bytes())["settings"]
    settings = Record.read(sample(Record, 1)).settings
    assert settings["bert"] == {"markers": False, "initial_scale": None}
    assert settings["fusion"]["normalise"] is False


@pytest.mark.parametrize("kind", [StudyPlan, DataPlan, ReportPlan], ids=lambda kind: kind.__name__)
def test_an_earlier_releases_plan_says_to_plan_again(kind):
    with pytest.raises(UserError, match="medvqa-repro plan"):
        kind.read(sample(kind, 1))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cedo", "otas"])
@pytest.mark.parametrize("version", range(1, tensor_notes.FORMAT + 1))
def test_weights_predict_as_they_did(tmp_path, encoder, version, method):
    from pipeline.tools.predictor import Predictor

    header = json.loads((HERE / str(version) / f"weights.{method}.json").read_bytes())
    (tmp_path / "encoder").symlink_to(encoder)
    answers = predict_from(header, version, tmp_path, Predictor)
    assert answers == pytest.approx(header["answers"], abs=1e-4)
