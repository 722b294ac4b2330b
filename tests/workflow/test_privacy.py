"""Neither git nor `dvc push` takes what is made from a user's dataset, unless it is shared."""

import shutil
import subprocess

import pandas as pd
import pytest
from projects import tiny_params, write_own_data, write_params
from ruamel.yaml import YAML

from pipeline.tools.scaffold import init_project

pytestmark = pytest.mark.slow
SECRET = "zebrastripe"


def own_params(encoder, **entry):
    params = tiny_params(encoder)
    params["profiles"]["lab"] = params["profiles"]["demo"]  # since git ignores all of the demo
    params["datasets"] = {"mine": {"table": "data/mine/plain.csv", "images": "data/mine/scans"}}
    params["datasets"]["mine"] |= entry
    rows = {"cedo": {}, "mevf": {"method": "mevf_san"}}
    study = {"method": "cedo", "datasets": "mine", "rows": rows, "figures": {"failures": "cedo"}}
    public = {"datasets": "vqa-rad", "rows": {"prior": {"method": "prior"}}}
    return params | {"profile": "lab", "studies": {"own": study, "public": public}}


def what_git_adds(root):
    arguments = ["git", "ls-files", "--others", "--exclude-standard"]
    return [root / x for x in subprocess.check_output(arguments, cwd=root, text=True).splitlines()]


def what_dvc_pushes(root):
    return [path for path in root.glob(".dvc/cache/files/**/*") if path.is_file()]


def has_arrays_or_secrets(paths):
    contents = [path.read_bytes() for path in paths]
    return any(SECRET.encode() in x or x.startswith(b"\x93NUMPY") for x in contents)


@pytest.fixture(scope="module")
def private(tmp_path_factory, encoder, forks):
    root = tmp_path_factory.mktemp("private")
    init_project(root)
    (folder := root / "data/mine").mkdir(parents=True)
    write_own_data(folder)
    table = pd.read_csv(folder / "plain.csv")
    table.replace({"left": SECRET, "Where is it?": f"Where is {SECRET}?"}).to_csv(
        folder / "plain.csv", index=False
    )
    write_params(root, own_params(encoder))
    forks.repro(root)
    return root


def test_results_are_reported_where_neither_git_nor_dvc_takes_them(private):
    assert not has_arrays_or_secrets(what_git_adds(private) + what_dvc_pushes(private))
    assert not any(
        b"data/mine" in x.read_bytes() for x in what_git_adds(private) if "reports" in x.parts
    )
    assert set(pd.read_csv(private / "reports/lab/results.csv")["dataset"]) == {"vqa-rad"}
    assert "mine" in set(pd.read_csv(private / "reports/lab/private/results.csv")["dataset"])
    assert not list(private.glob("data/lab/weights/*.safetensors"))


def test_a_failures_message_reaches_no_tracked_file(private, tmp_path, forks):
    root = shutil.copytree(private, tmp_path / "project")
    with (root / "data/mine/plain.csv").open("a") as file:
        file.write(f"{SECRET}.png,Is {SECRET} ill?,yes\n")
    assert SECRET in forks.run(root, "dvc repro").said
    assert not has_arrays_or_secrets(what_git_adds(root))


def test_share_moves_them_into_git_and_back_with_no_training(private, tmp_path, encoder, forks):
    root = shutil.copytree(private, tmp_path / "project")
    write_params(root, own_params(encoder, share=True))
    log = forks.repro(root)
    assert has_arrays_or_secrets(what_git_adds(root))
    assert has_arrays_or_secrets(what_dvc_pushes(root))
    assert "mine" in set(pd.read_csv(root / "reports/lab/results.csv")["dataset"])
    write_params(root, own_params(encoder))
    log += forks.repro(root)
    assert not has_arrays_or_secrets(what_git_adds(root))
    assert not list(root.glob("data/lab/features/*.npy")) + list(
        root.glob("data/lab/weights/*.safetensors")
    )
    assert log.count("0 to train") == 2 and "Encoding" not in log


def what_the_lock_lists(root):
    stages = YAML(typ="safe").load(root / "dvc.lock")["stages"]
    return {name.partition("@")[0] for name in stages}


def test_an_earlier_version_of_a_dataset_turns_private_too(private, tmp_path, encoder, forks):
    root = shutil.copytree(private, tmp_path / "project")
    write_params(root, own_params(encoder, share=True))
    forks.repro(root)
    with (root / "data/mine/plain.csv").open("a") as file:
        file.write("0.png,Is it new?,yes\n")
    params = own_params(encoder)
    write_params(root, params | {"studies": {"public": params["studies"]["public"]}})
    forks.succeed(root, "plan")
    assert not what_the_lock_lists(root) & {"prepare", "features", "weights"}
    forks.repro(root)
    assert not has_arrays_or_secrets(what_git_adds(root))
    assert not [
        x for x in root.glob("data/lab/**/mine-*") if "private" not in x.relative_to(root).parts
    ]
    assert not list(root.glob("data/lab/weights/*.safetensors"))
    assert len(list(root.glob("reports/lab/private/runs/*.json"))) == 2


def test_a_project_whose_only_study_is_private_gets_its_report(private, tmp_path, encoder, forks):
    root, params = shutil.copytree(private, tmp_path / "project"), own_params(encoder)
    shutil.rmtree(root / "reports")
    params["profiles"]["lab"] = params["profiles"]["lab"] | {"synthetic": None}
    write_params(root, params | {"studies": {"own": params["studies"]["own"]}})
    forks.repro(root)
    assert (root / "reports/lab/private/tables/own.html").exists()
    assert not has_arrays_or_secrets(what_git_adds(root))


def test_a_temporary_experiment_leaves_its_runs_in_the_project(private, tmp_path, encoder, forks):
    root = shutil.copytree(private, tmp_path / "project")
    params = own_params(
        encoder, table=f"{root}/data/mine/plain.csv", images=f"{root}/data/mine/scans"
    )
    params["studies"]["own"]["rows"] = {"cedo": {"width": 8}}
    copy = root / ".dvc/tmp/exps/standalone/tmp1"  # where `dvc exp run --temp` works
    init_project(copy)
    write_params(copy, params)
    forks.repro(copy)
    shutil.rmtree(copy)
    write_params(root, params)
    assert "own: 1 runs read from records, 0 to train" in forks.repro(root)
    assert len(list(root.glob(".store/*/weights.safetensors"))) == 2
