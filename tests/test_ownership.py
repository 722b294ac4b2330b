"""The product deletes and overwrites only what it wrote."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from projects import REPOSITORY, tiny_params, write_own_data, write_params
from safetensors.numpy import save
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.config.plan_files import StudyPlan
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runs.worker import carry_out
from pipeline.stages import plan
from pipeline.store.files import write_text
from pipeline.store.ownership import is_ours

KEY = "0123456789ab"
NAMES = (
    *("scan-001.png", "notes.docx", "model.safetensors", "weights.safetensors", ".notes.7.tmp"),
    *(f"mine-{KEY}.{kind}" for kind in ("npy", "json", "parquet")),
    *(f"mine-{KEY}-fog.npy", "old.json", "old.csv", "failure.txt"),
)
ELSEWHERE = (
    *("data/my-scans/features", "data/mine/prepared", "data/demo/generated/mine", "data/raw/mine"),
    *(".store/my-llava", ".store/corrupted/ct", f".store/{KEY}", ".store/corrupted"),
)
STAGES = ("plan", "download", "prepare", "features", "pretrain", "train tiny", "measure")


def run(*arguments):
    return CliRunner().invoke(app, " ".join(arguments).split(), catch_exceptions=False)


def pipeline():
    for stage in (*STAGES, "robustness", "report"):
        if stage == "train tiny":  # in this process, which is quicker than a worker
            study = StudyPlan.read(Project("demo").study_plan("tiny"))
            for planned in study.runs:
                carry_out(Project("demo"), planned, study.execution, True)
        run(stage)


def small_params(encoder, seed):
    params = tiny_params(encoder)
    params["profiles"]["demo"]["synthetic"]["seed"] = seed
    params["studies"]["tiny"]["rows"] = {"cedo": {"train": {"epochs": 1}}}
    return params


@pytest.fixture(scope="module")
def finished(tmp_path_factory, encoder):
    root = tmp_path_factory.mktemp("finished")
    write_params(root, small_params(encoder, 0))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        pipeline()
    return root


def files(root, *folders):
    return [path for name in folders for path in (root / name).rglob("*") if path.is_file()]


def test_all_that_it_writes_and_all_that_is_committed_is_known_as_its_own(finished):
    made = files(finished, "data", "reports", ".store") + files(REPOSITORY, "reports")
    made += files(REPOSITORY, "tests/released/1")
    unknown = [
        x for x in made if not is_ours(x) and "generated" not in x.parts and x.stat().st_size
    ]
    inputs = files(REPOSITORY, "reports/answers")  # another model's, so never to be replaced
    assert [x for x in unknown if not x.name.startswith("weights.")] == inputs
    assert any(x.suffix == ".safetensors" and is_ours(x) for x in made)


@settings(max_examples=3)
@given(random=st.randoms(use_true_random=True))
def test_a_users_files_survive_every_command(finished, tmp_path_factory, encoder, random):
    root = shutil.copytree(finished, tmp_path_factory.mktemp("scattered") / "project")
    folders = [root / x for x in ELSEWHERE] + sorted(
        {x.parent for x in files(root, "data", "reports", ".store")}
    )
    contents = [b"mine", b'{"format": 1}', b"a,b\n1,2\n", save({"x": np.ones(2)})]
    scattered = {}
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        for path in (folder / name for name in random.sample(NAMES, 6)):
            if not path.exists():
                path.write_bytes(scattered.setdefault(path, random.choice(contents)))
    for path in random.sample(sorted(root.glob("data/demo/generated/*/slake/imgs/*/*.jpg")), 2):
        path.write_bytes(scattered.setdefault(path, b"painted over"))
    old = set(files(root, "data", ".store"))

    write_params(root, small_params(encoder, 1))  # other data, so all that was made is outdated
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        pipeline()
        run("predictions cedo --output said.csv")
        run("init .")
        listed = run("clean --yes").stderr
    assert {path: path.read_bytes() for path in scattered} == scattered
    gone = {path.relative_to(root) for path in old if not path.exists()}
    assert {path.suffix for path in gone} >= {".jpg", ".npy", ".parquet", ".safetensors"}
    assert all(f"Deleting {path}\n" in listed for path in gone if "generated" not in path.parts)


@pytest.mark.parametrize("name", ["index.html", "results.csv", "status.json", "a.png", "notes"])
def test_a_users_file_at_one_of_its_paths_is_refused_and_stays(tmp_path, name):
    path = tmp_path / name
    Image.new("P", (900, 9)).save(path, "png") if name == "a.png" else path.write_text("mine")
    before = path.read_bytes()
    with pytest.raises(UserError, match="is in the way"):
        write_text(path, "ours")
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_plan_refuses_a_dataset_inside_a_folder_that_a_stage_owns(tmp_path):
    (folder := tmp_path / "data/cpu/features").mkdir(parents=True)
    write_own_data(folder)
    entry = {"table": "plain.csv", "images": "data/cpu/features/scans"}
    write_params(tmp_path, tiny_params() | {"datasets": {"mine": entry}})
    with pytest.raises(UserError, match=r"datasets\.mine\.images lies in .*a stage owns"):
        plan.run(tmp_path)
