"""`clean`, like every other command, deletes only what the product wrote and no longer needs."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import REPOSITORY, tiny_params, write_own_data, write_params
from safetensors.numpy import save

from pipeline.errors import UserError
from pipeline.store.files import LIST, is_ours
from pipeline.tools.scaffold import init_project
from pipeline.workflow import plan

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

pytestmark = pytest.mark.slow


def small_params(encoder, seed):
    params = tiny_params(encoder)
    params["profiles"]["demo"]["synthetic"]["seed"] = seed
    params["studies"]["tiny"]["rows"] = {"cedo": {"train": {"epochs": 1}}}
    return params


@pytest.fixture(scope="module")
def finished(tmp_path_factory, encoder, forks):
    root = tmp_path_factory.mktemp("finished")
    init_project(root)
    write_params(root, small_params(encoder, 0))
    forks.succeed(root, "dvc repro report weights")
    return root


def files(root, *folders):
    return [path for name in folders for path in (root / name).rglob("*") if path.is_file()]


def test_all_that_it_writes_and_all_that_is_committed_is_known_as_its_own(finished):
    made = files(finished, "data", "reports", ".store") + files(REPOSITORY, "reports")
    made = [
        x
        for x in made
        if x.name not in (LIST, ".gitignore")
        and x != finished / "data/README.md"
        and x.stat().st_size
    ]
    listed_elsewhere = {"generated", "cases", "cases.html"}
    unknown = [x for x in made if not is_ours(x) and not listed_elsewhere & set(x.parts)]
    assert unknown == files(REPOSITORY, "reports/answers")  # another model's, so never replaced
    assert any(x.suffix == ".safetensors" for x in made)


@settings(max_examples=2)
@given(random=st.randoms(use_true_random=True))
def test_a_users_files_survive_every_command(finished, tmp_path_factory, encoder, forks, random):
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
    for command in ("dvc repro report weights", "predictions cedo --output said.csv", "init ."):
        forks.succeed(root, command)
    listed = forks.succeed(root, "clean --yes")
    assert {path: path.read_bytes() for path in scattered} == scattered
    gone = {path.relative_to(root) for path in old if not path.exists()}
    assert {path.suffix for path in gone} >= {".jpg", ".npy", ".parquet", ".safetensors"}
    by_clean = [x for x in gone if not {"generated", "weights", LIST} & set(x.parts)]
    assert all(f"Deleting {path}\n" in listed for path in by_clean)


def test_another_projects_weights_in_a_shared_store_stay(finished, tmp_path, encoder, forks):
    first, second = (shutil.copytree(finished, tmp_path / name) for name in ("first", "second"))
    store = shutil.copytree(finished / ".store", tmp_path / "store", ignore=lambda *_: ["projects"])
    (weights,) = store.glob("*/weights.safetensors")

    def leave_and_clean(root):
        write_params(root, small_params(encoder, 1))
        for command in ("plan", "clean --yes"):
            forks.succeed(root, command, MEDVQA_STORE=str(store))

    for root in (first, second):
        forks.succeed(root, "plan", MEDVQA_STORE=str(store))
    leave_and_clean(first)
    assert weights.exists()
    leave_and_clean(second)
    assert not weights.exists()


@pytest.mark.parametrize("gone", [["reports"], ["reports", "scans", "data"]])
def test_weights_stay_when_a_datasets_pins_are_absent(tmp_path, encoder, forks, gone):
    write_own_data(tmp_path)
    params = small_params(encoder, 0)
    params["datasets"] = {"mine": {"table": "plain.csv", "images": "scans"}}
    params["studies"]["tiny"]["datasets"] = ["mine"]
    write_params(tmp_path, params)
    for stage in ("plan", "download", "prepare", "features", "train tiny"):
        forks.succeed(tmp_path, stage)
    for folder in gone:
        shutil.rmtree(tmp_path / folder)
    forks.succeed(tmp_path, "clean --yes")
    assert list(tmp_path.glob(".store/*/weights.safetensors"))


def test_plan_refuses_a_dataset_inside_a_folder_that_a_stage_owns(tmp_path):
    (folder := tmp_path / "data/cpu/features").mkdir(parents=True)
    write_own_data(folder)
    entry = {"table": "plain.csv", "images": "data/cpu/features/scans"}
    write_params(tmp_path, tiny_params() | {"datasets": {"mine": entry}})
    with pytest.raises(UserError, match=r"datasets\.mine\.images lies in .*a stage owns"):
        plan.run(tmp_path)
