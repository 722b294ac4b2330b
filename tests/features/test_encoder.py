"""Encoding images, and storing their features."""

from base64 import b64encode

import numpy as np
import pytest
import torch
from PIL import Image
from projects import prepare_project, tiny_params

from pipeline.config.common import Features
from pipeline.config.plan_files import Status, StudyPlan
from pipeline.features.arrays import read_grid, write_grid
from pipeline.features.encoder import ImageEncoder
from pipeline.runs.files import run_tables
from pipeline.training.data import load_data

pytestmark = pytest.mark.slow


def test_grids_equal_timms_own_and_are_memory_mapped(tmp_path):
    import timm
    from torchvision.transforms import v2

    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for index, path in enumerate(paths):
        pixels = np.random.default_rng(index).integers(256, size=(70, 50, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(path)
    encoder = ImageEncoder(Features(size=(128, 96), grid=2), torch.device("cpu"))
    encoder.batch_size = 2
    write_grid(tmp_path, "grid", ["a", "b", "c"], encoder.encode_files(paths))
    array, rows = read_grid(tmp_path, "grid")
    assert isinstance(array, np.memmap) and array.shape == (3, 4, 512)

    normalise = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    image = v2.functional.pil_to_tensor(v2.Resize((128, 96))(Image.open(paths[2]))) / 255
    with torch.no_grad():
        maps = (
            timm.create_model("resnet18.a1_in1k", pretrained=True)
            .eval()
            .forward_features(normalise(image)[None])
        )
    top_right = maps[0, :, :2, 1:].mean((1, 2)).numpy()
    assert array[rows["c"], 1] == pytest.approx(top_right, abs=5e-3) and top_right.max() > 0.1


def test_datasets_that_share_images_encode_them_once(tmp_path, encoder, capfd):
    params = tiny_params(encoder)
    params["studies"]["tiny"]["datasets"] = ["slake", "slake-cp"]
    for _ in range(2):
        prepare_project(tmp_path, params)
    assert capfd.readouterr().err.count("Encoding 24 images") == 1


def test_two_grids_of_one_encoder_cost_one_pass(tmp_path, encoder, capfd):
    params = tiny_params(encoder)
    params["studies"]["tiny"]["rows"] = {
        "cedo": {"features": {"grid": 2}},
        "one": {"features": {"grid": 1}},
    }
    project = prepare_project(tmp_path, params)
    assert capfd.readouterr().err.count("Encoding 24 images") == 1
    runs = StudyPlan.read(project.study_plan("tiny")).runs
    four, one = (read_grid(project.features, run.data[0].grid.key)[0] for run in runs)
    assert four.shape[1] == 4 and one[:, 0] == pytest.approx(
        four.astype(float).mean(1), rel=5e-3, abs=1e-4
    )


def test_region_files_replace_the_grid_on_slake_and_are_read_again_when_they_change(tmp_path):
    params, file = tiny_params(), tmp_path / "regions.tsv"
    params["studies"]["tiny"]["settings"] = {"features": {"regions": str(file)}}
    project = prepare_project(tmp_path, params)
    assert "no TSV or ZIP file at" in str(Status.read(project.status("features")).problems)
    for regions in (2, 3):
        arrays = (np.full((regions, 5), number, "<f4").tobytes() for number in range(24))
        file.write_text(
            "".join(
                f"{n}\t9\t9\t{regions}\t\t{b64encode(x).decode()}\n" for n, x in enumerate(arrays)
            )
        )
        prepare_project(tmp_path, params)
        run = StudyPlan.read(project.study_plan("tiny")).runs[-1]
        train = load_data(run, run_tables(project, run), project, torch.device("cpu")).train
        numbers = train.table["image"].str.extract(r"(\d+)")[0].astype(float).to_numpy()
        images = train.batch(np.arange(len(train))).image
        assert images.shape[1:] == (regions, 5) and (numbers == images.numpy().T).all()


def test_an_encoder_that_cannot_be_had_leaves_a_status(tmp_path):
    project = prepare_project(tmp_path, tiny_params(tmp_path))
    (problem,) = Status.read(project.status("features")).problems.values()
    assert "could not be loaded" in problem
