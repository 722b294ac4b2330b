"""Datasets in the field's shapes, and other models' files as rows, through every stage."""

import hashlib
import io
import json
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from projects import command, prepare_project, records, tiny_params, write_dicom, write_params
from typer.testing import CliRunner

import pipeline
from pipeline.cli import app
from pipeline.config.plan_files import Status, StudyPlan
from pipeline.errors import UserError
from pipeline.runs.worker import carry_out
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow
SPLITS = {"train": range(8), "test": range(6, 10)}
QUESTION = "Is it bright?"


def answer(number):
    return "yes" if number % 2 else "no"


def png(number):
    Image.new("L", (40, 30), 200 * (number % 2) + number).save(data := io.BytesIO(), "png")
    return data.getvalue()


def write_shapes(root):
    """The same questions in each shape. Two of the test images are training images."""
    for folder in ("hub/data", "med", "vqa", "coco", "ct"):
        (root / folder).mkdir(parents=True)
    with zipfile.ZipFile(root / "scans.zip", "w") as archive:
        archive.mkdir("scans")
        for n in range(10):
            archive.writestr(f"scans/s{n}.png", png(n))
            (root / f"coco/COCO_val2014_{n:012}.jpg").write_bytes(png(n))
            write_dicom(root / f"ct/s{n}", np.full((8, 8), 1000 * (n % 2) + n))
    for split, numbers in SPLITS.items():
        rows = pd.DataFrame({"image": [f"s{n}" for n in numbers], "question": QUESTION})
        rows["answer"] = [answer(n) for n in numbers]
        rows.to_csv(root / f"{split}.csv", index=False)
        held = rows.assign(image=[{"bytes": png(n), "path": None} for n in numbers])
        for shard in (0, 1):
            held[shard::2].to_parquet(root / f"hub/data/{split}-0000{shard}-of-00002.parquet")
        lines = (f"s{n}|{QUESTION}|{answer(n)}#maybe\n" for n in numbers)
        (root / f"med/{split}.txt").write_text("".join(lines))
        ids = [{"question_id": n, "image_id": n} for n in numbers]
        for kind, listed in (
            ("questions", [x | {"question": QUESTION} for x in ids]),
            (
                "annotations",
                [x | {"answers": [{"answer": answer(x["image_id"])}] * 10} for x in ids],
            ),
        ):
            (root / f"vqa/{split}_{kind}.json").write_text(json.dumps({kind: listed}))
    for name, texts in (("first", ["No.", "Yes, it is.", "No.", ""]), ("second", ["Yes."] * 4)):
        pd.DataFrame({"row": range(4), "response": texts}).to_csv(root / f"{name}.csv", index=False)


DATASETS = {
    "files": {"table": ["train.csv", "test.csv"], "images": "scans.zip"},
    "shards": {"table": "hub", "also_scored": ["files"]},
    "med": {"table": "med", "images": "scans.zip", "reader": "vqa-med"},
    "vqa": {"table": "vqa", "images": "coco", "reader": "vqa"},
    "ct": {
        "table": {"train": "train.csv", "test": "test.csv"},
        "images": "ct",
        "window": [500, 100],
    },
    "outside": {"table": "test.csv", "images": "ct", "test_for": ["med"]},
}


def shape_params(encoder):
    rows = {"cedo": {}, "vlm": {"predictions": {"files": ["first.csv", "second.csv"]}}}
    rows["gone"] = {"predictions": {"files": "gone.csv"}}
    claim = {"row": "vlm", "against": "cedo", "metric": "accuracy_read"}
    studies = {
        "shapes": {
            "method": "cedo",
            "datasets": ["shards", "med", "vqa", "ct"],
            "rows": {"cedo": {}},
        },
        "models": {
            "method": "cedo",
            "datasets": "files",
            "seeds": [0, 1],
            "rows": rows,
            "claims": {"Better": claim},
        },
    }
    return tiny_params(encoder) | {"datasets": DATASETS, "studies": studies}


@pytest.fixture(scope="module")
def project(tmp_path_factory, encoder):
    write_shapes(root := tmp_path_factory.mktemp("shapes"))
    project = prepare_project(root, shape_params(encoder))
    for name in ("shapes", "models"):
        study = StudyPlan.read(project.study_plan(name))
        for run in study.runs:
            carry_out(project, run, study.execution, True)
        stages.train(project, name)
    stages.measure(project)
    stages.report(project)
    return project


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return lambda *x: json.loads(
        CliRunner().invoke(app, [*x, "--json"], catch_exceptions=False).stdout
    )


def test_every_shape_trains_and_is_scored_on_its_further_test_set(project):
    assert not Status.read(project.trained("shapes")).problems
    found = {x.dataset: x for x in records(project).values()}
    assert {name: x.data[name].sizes for name, x in found.items()} == {
        name: {"train": 8, "test": 4} for name in DATASETS if name != "outside"
    }
    assert [*found["shards"].data, *found["med"].data] == ["shards", "files", "med", "outside"]
    assert found["ct"].settings["features"]["window"] == [500, 100]
    assert not [x for x in project.reports.rglob("*.*") if b"Private" in x.read_bytes()]


@pytest.mark.parametrize("name", [x for x in DATASETS if x not in ("outside", "ct")])
def test_every_shape_is_audited_asked_predicted_and_scored(project, run, name):
    found = run("audit", name)
    assert (found["rows"], found["shared_images"], found["own_split"]) == (
        {"train": 8, "test": 4},
        2,
        "",
    )
    asked = run("questions", name, "--output", f"{name}.jsonl")["rows"]
    assert all(Image.open(row["image"]).size == (40, 30) for row in asked) and len(asked) == 4
    run("predict", f"cedo@{name}", f"{name}.jsonl", "--images", ".", "--output", f"{name}.said.csv")
    recorded = run("predictions", f"cedo@{name}", "--output", f"{name}.recorded.csv")["rows"]
    expected = 100 * np.mean([x["prediction"] == x["answer"] for x in recorded])
    assert run("score", f"{name}.said.csv", "--against", name)["accuracy"] == expected


@pytest.mark.parametrize(
    "arguments",
    [["hub"], ["med", "--reader", "vqa-med", "--images", "scans.zip"]],
    ids=["hub", "med"],
)
def test_predict_takes_a_shape_itself(run, arguments):
    assert len(run("predict", "cedo@shards", *arguments)["rows"]) == 12


def test_blind_questions_all_have_one_black_image(run):
    (image,) = {row["image"] for row in run("questions", "hub", "--blind")["rows"]}
    assert not np.asarray(Image.open(image)).any()


def test_a_file_is_a_row_in_tables_and_claims(project):
    results = pd.read_csv(project.reports / "results.csv").query(
        "row == 'vlm' and selection == 'last'"
    )
    by_metric = results.groupby("metric")["value"].apply(list)
    assert (by_metric["accuracy"], by_metric["accuracy_read"]) == ([0, 0], [75, 50])
    table = (project.reports / "tables/models.md").read_text(encoding="utf-8")
    content = hashlib.sha256((project.root / "first.csv").read_bytes()).hexdigest()
    assert (
        f"vlm was made elsewhere: first.csv (SHA-256 {content[:12]}), with no answer to 1 " in table
    )
    assert "compares it fairly" in table and "gone.csv is not here" in table
    claim = pd.read_csv(project.reports / "claims.csv").iloc[0]
    assert claim["seeds"] == 2 and np.isfinite(claim["low"]) and 0 < claim["p_value"] <= 1


def test_runs_and_files_are_compared_with_each_other(project, run):
    accuracy = [
        pipeline.score(pipeline.predictions(f"cedo@files#{seed}"))["accuracy"] for seed in (0, 1)
    ]
    runs = run("compare", "cedo@files#0", "cedo@files#1")
    assert (runs["metric"], [runs["a"], runs["b"]]) == ("accuracy", accuracy)
    for a, against in (("first.csv", []), ("vlm@files", []), ("first.csv", ["--against", "files"])):
        found = run("compare", a, "cedo@files", *against)
        assert (found["metric"], found["difference"]) == ("accuracy_read", 75 - accuracy[0])
    with pytest.raises(UserError, match="different test sets"):
        run("compare", "cedo@files", "cedo@shards")


def test_a_files_content_names_its_run_even_once_it_is_gone(project, encoder, tmp_path):
    def ids():
        return [
            x.id for x in StudyPlan.read(plan.run(copy).study_plan("models")).runs if x.row == "vlm"
        ]

    copy = shutil.copytree(project.root, tmp_path / "copy")
    write_params(copy, shape_params(encoder) | {"only": ["models"]})
    before = ids()
    (copy / "first.csv").unlink()
    (copy / "second.csv").write_text("response\nno\nno\nno\nno\n")
    assert [x == y for x, y in zip(before, ids(), strict=True)] == [True, False]


def test_audit_says_when_the_split_is_its_own_and_finds_an_image_under_two_names(
    project, run, tmp_path
):
    assert "our own" in run("audit", "train.csv")["own_split"]
    for n in range(10):
        Image.open(io.BytesIO(png(n % 9))).save(tmp_path / f"s{n}.{'tif' if n == 9 else 'png'}")
    found = run("audit", "train.csv", "test.csv", "--images", str(tmp_path))
    assert (found["duplicates"], found["shared_images"]) == ([["s0.png", "s9.tif"]], 3)


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"seq_1/vqla/label/frame000_QA.txt": "q|a|1,1,2,2"}, ["seq_1"], "name `endovis18`"),
        (
            {"train.csv": "{}", "more.csv": "{}"},
            ["train.csv", "more.csv"],
            "Which split is more.csv",
        ),
        (
            {"t.csv": "{}v.nii.gz,Q,a\n"},
            ["t.csv", "--images", "."],
            r"row 3: 'v\.nii\.gz' is a volume",
        ),
        (
            {"train.csv": "{}", "test.csv": "{}b,,a\n"},
            ["."],
            r"test\.csv, row 3: the question is empty",
        ),
        ({"test.parquet": "no table"}, ["."], "not a readable Parquet file"),
    ],
    ids=range(5),
)
def test_an_unusable_shape_is_named(tmp_path, monkeypatch, files, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.format("image,question,answer\na,Q,a\n"))
    with pytest.raises(UserError, match=message):
        CliRunner().invoke(app, ["audit", *arguments], catch_exceptions=False)


def test_a_dataset_is_fetched_by_its_name_on_the_hub(project, tmp_path, monkeypatch):
    folder, commit = project.root / "hub", "c" * 40
    files = {x.relative_to(folder).as_posix(): x.read_bytes() for x in folder.rglob("*.parquet")}
    tags = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlparse(self.path).path
            name = path.partition(f"/resolve/{commit}/")[2]
            tree = [
                {"type": "file", "path": x, "size": len(y), "oid": tags[x]}
                for x, y in files.items()
            ]
            about = {
                "id": "lab/scans",
                "sha": commit,
                "siblings": [{"rfilename": x} for x in files],
            }
            body = files.get(name) or json.dumps(tree if "/tree/" in path else about).encode()
            self.send_response(200 if "lab/scans" in path else 404)
            for header in (
                ("Content-Length", len(body)),
                ("ETag", tags.get(name)),
                ("X-Repo-Commit", commit),
            ):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        found, missing = (
            command(tmp_path, "pipeline", "audit", x) for x in ("lab/scans", "lab/none")
        )
        server.shutdown()
    assert "train: 8 rows on 8 images" in found.stdout and "in train: 2 of 4" in found.stdout
    assert missing.returncode == 2 and "could not be fetched from Hugging Face" in missing.stdout
