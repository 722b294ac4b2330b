"""Fine-tuning an encoder: its gradients, and the pipeline around it."""

import numpy as np
import pytest
import torch
from projects import prepare_project, tiny_params
from tiny import EVERY_NETWORK, ROWS, UPDN, build

from pipeline.config.common import Features
from pipeline.config.params import Execution
from pipeline.config.plan_files import SourceStatus, StudyPlan
from pipeline.config.settings import Settings
from pipeline.contracts.term import Batch
from pipeline.datasets.table import part
from pipeline.features.encoder import open_encoder
from pipeline.features.pixels import Alteration
from pipeline.features.tuned import TunedEncoder
from pipeline.runs.files import Progress, RunFiles, scored_table
from pipeline.runs.measurements import RobustnessScores
from pipeline.runs.weights import trained_model
from pipeline.runs.worker import bring_to_record, train_run
from pipeline.tools.predictor import Predictor
from pipeline.training.loop import epoch_rows
from pipeline.training.model import Model
from pipeline.training.step import Stepper
from pipeline.workflow import stages

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
PIXELS = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3), dtype=np.uint8)
NETWORKS = {name: x for name, x in EVERY_NETWORK.items() if not name.startswith("mevf")}
NETWORKS["two updates"] = UPDN | {"network": "updn_with_branch", "debias": {"method": "gge_iter"}}
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def tuned(encoder, finetune=2):
    return {"encoder": str(encoder), "size": (64, 64), "grid": 3, "finetune": finetune}


def test_gradients_from_the_cached_input_equal_those_of_the_whole_model(encoder):
    features = Features(**tuned(encoder))
    cut, whole = TunedEncoder(features), open_encoder(features, CPU)
    cut(whole.below(PIXELS)).square().sum().backward()
    model = whole.model.requires_grad_()
    maps = model.forward_features(whole.standardised(torch.from_numpy(PIXELS)))
    torch.nn.functional.adaptive_avg_pool2d(maps, 3).square().sum().backward()
    expected = [x.grad for stage in (model.layer3, model.layer4) for x in stage.parameters()]
    torch.testing.assert_close([x.grad for x in cut.parameters()], expected, rtol=1e-3, atol=1e-5)


def stepping(values, encoder, device="cpu"):
    settings = Settings.model_validate(values | {"features": tuned(encoder)})
    data = build(values, device)[1]
    torch.manual_seed(0)
    model = Model(settings, data.shapes).to(device)
    stored = torch.from_numpy(open_encoder(settings.features, CPU).encode(PIXELS)).float()
    batch, pictures = data.train.batch(ROWS), torch.from_numpy(ROWS % 4).to(device)
    stepper = Stepper(model, settings, data.vocabulary.counts, bfloat16=device == "cuda")
    return stepper, Batch(stored.to(device), batch.questions, batch.targets, pictures)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_method_trains_the_encoder_at_its_own_rate(encoder, name, device):
    stepper, batch = stepping(NETWORKS[name], encoder, device)
    before = [x.detach().clone() for x in stepper.tuned]
    stepper.step(batch)
    moved = max((x - was).abs().max().item() for x, was in zip(stepper.tuned, before, strict=True))
    first_step_of_adam = stepper.settings.train.encoder_rate
    assert moved == pytest.approx(first_step_of_adam, rel=0.05)


def test_encoding_each_image_once_gives_plain_backpropagations_gradient(encoder):
    values = UPDN | {"train": {"batch_size": 16}}
    (stepper, batch), (plain, _) = stepping(values, encoder), stepping(values, encoder)
    for each in (stepper, plain):
        each.model.eval()
    stepper.step(batch)
    logits = plain.model(plain.model.encoder(batch.image[batch.pictures]), batch.questions).logits
    torch.nn.functional.cross_entropy(logits, batch.targets.answer).backward()
    actual, expected = ([x.grad for x in each.tuned] for each in (stepper, plain))
    assert max(x.abs().max() for x in expected) > 1e-5
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-7)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, encoder):
    params = tiny_params(encoder)
    params["profiles"]["demo"]["datasets"] = ["slake-vqla"]
    params["profiles"]["demo"]["robustness"] = {"corruptions": ["contrast"], "severities": [5]}
    row = {
        "features": {"finetune": 2, "augment": {"copies": 2}},
        "train": {"encoder_rate": 0.01, "together": 4, "average": 0.8, "batch_size": 8},
    }
    study = {"method": "otas", "datasets": ["slake-vqla"], "rows": {"cedo": row}}
    params["studies"] = {"tiny": study | {"robustness": {"rows": ["cedo"]}}}
    project = prepare_project(tmp_path_factory.mktemp("tuned"), params)
    (run,) = StudyPlan.read(project.study_plan("tiny")).runs
    return project, run, bring_to_record(project, run, Execution(device="cpu"))


def source(project):
    return project.root / SourceStatus.read(project.sources).folders["slake"]


def test_predict_gives_the_records_answers_and_boxes(trained):
    project, run, record = trained
    predictor = Predictor(RunFiles.of(project, run).weights, "cpu")
    rows = part(scored_table(project, run, run.dataset), "test").itertuples()
    said = [predictor.predict(source(project) / x.image, x.question) for x in rows]
    stored = record.result("validation", run.dataset).predicted()
    assert [x.answer for x in said] == stored.answers.tolist()
    assert np.array([np.divide(x.box, x.size * 2) for x in said]) == pytest.approx(
        stored.boxes, abs=2e-3
    )


def test_the_robustness_trial_goes_through_the_tuned_blocks(trained):
    project, run, record = trained
    stages.robustness(project)
    scores = RobustnessScores.read(project.robustness(run.id))
    clean = record.metrics("validation", run.dataset)["iou"]
    assert scores.at("clean", "iou") == pytest.approx(clean, abs=1e-3)
    assert scores.at("contrast", "iou") != pytest.approx(clean, abs=1e-3)


def test_it_resumes_exactly_with_its_average(trained, monkeypatch, tmp_path):
    project, run, record = trained
    monkeypatch.setenv("MEDVQA_STORE", str(tmp_path))

    def stop_after_an_epoch(progress, _):
        if progress.epochs:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "write", stop_after_an_epoch)
        train_run(project, run, Execution(device="cpu", checkpoint_seconds=0))
    assert RunFiles.of(project, run).checkpoint.exists()
    assert train_run(project, run, Execution(device="cpu")).history == record.history


def test_a_row_gets_the_features_and_the_box_of_one_and_the_same_copy(trained):
    project, run, _ = trained
    features, whole = run.settings.features, trained_model(project, run, CPU)[1].train
    split, _ = epoch_rows(whole, run.settings, np.random.default_rng(0))
    encoder = open_encoder(features, CPU)
    copies = split.image // (len(split.images.rows) // 3)
    assert {*copies} == {0, 1, 2}
    for row, (name, copy) in enumerate(zip(whole.table["image"], copies.tolist(), strict=True)):
        change = Alteration.of(name, copy, features)
        picture = change.picture(encoder.pixels(source(project) / name))
        stored = split.images.array[split.image[row]]
        assert stored == pytest.approx(encoder.encode(np.stack([picture]))[0], abs=2e-3, rel=2e-3)
        assert split.box[row] == pytest.approx(
            whole.box[row] * change.box_map[0] + change.box_map[1]
        )
