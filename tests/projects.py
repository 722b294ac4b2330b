"""Tiny projects on generated data, with a tiny random encoder in a local folder."""

import copy
import json
import os
import re
import string
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from ruamel.yaml import YAML

from pipeline.config.loading import recipes
from pipeline.runs.record import Record
from pipeline.workflow import plan, stages

REPOSITORY = Path(__file__).parents[1]
PIXEL_MEAN, PIXEL_SPREAD = [0.5, 0.4, 0.3], [0.2, 0.3, 0.4]


@cache
def _shipped():
    return YAML(typ="safe").load(REPOSITORY / "params.yaml")


def short_params(**changes):
    """The shipped params.yaml as it is, with other values of its top-level keys."""
    return copy.deepcopy(_shipped()) | changes


def shipped_params():
    """The shipped params.yaml with every recipe spelled out in it, so that a test can edit any."""
    spelled_out = {
        section: {name: entry | {"inherit": False} for name, entry in entries.items()}
        for section, entries in recipes().items()
    }
    return copy.deepcopy(_shipped() | spelled_out)


def tiny_params(encoder="encoder"):
    params = shipped_params()
    grid = {"encoder": str(encoder), "size": [64, 64], "grid": 3}
    demo = params["profiles"]["demo"]
    demo.update(leaves_out=[], seeds=[0], synthetic={"frames": 1, "scans": 24})
    demo["methods"]["updn"].update(width=16, features=grid, train={"epochs": 2})
    demo["methods"]["otas"].update(width=16, features=grid, train={"epochs": 2}, text={"length": 9})
    demo["methods"]["pointer"].update(
        width=16, features=grid | {"library": "timm", "layer": None}, train={"epochs": 2}
    )
    demo["methods"]["pointer_boxes"].update(features=grid, train={"epochs": 2})
    demo["methods"]["pointer_rad"].update(features=grid)
    demo["methods"]["mevf_san"]["mevf"].update(denoising_steps=2, maml_steps=1)
    rows = {"prior": {"method": "prior"}, "cedo": {}}
    params.update(
        download=False,
        keep_weights=["cedo"],
        studies={"tiny": {"method": "cedo", "datasets": ["slake"], "rows": rows}},
    )
    params["execution"].update(device="cpu", live=False)
    return copy.deepcopy(params)


def write_params(root, params):
    yaml = YAML()
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(params, root / "params.yaml")


def write_encoder(folder, seed=0, architecture="test_resnet", **sizes):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(seed)
    model = timm.create_model(architecture, **sizes)
    folder.mkdir(exist_ok=True)
    save_file(model.state_dict(), folder / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": model.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config | {"model_args": sizes}))
    return folder


def write_open_clip(folder, **vision):
    """A tiny random model. Its image tower is open_clip's transformer, unless `vision` says."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    tower = {"image_size": 32, "layers": 3, "width": 16, "head_width": 8, "patch_size": 8} | vision
    text = {"context_length": 4, "vocab_size": 8, "width": 8, "heads": 1, "layers": 1}
    sizes = {"embed_dim": 8, "vision_cfg": tower, "text_cfg": text}
    folder.mkdir(exist_ok=True)
    save_file(open_clip.CLIP(**sizes).state_dict(), folder / "open_clip_model.safetensors")
    config = {"model_cfg": sizes, "preprocess_cfg": {"mean": PIXEL_MEAN, "std": PIXEL_SPREAD}}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    return folder


def write_text_encoder(folder):
    """A tiny random BERT that spells words out, since it knows only letters."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "what", "is", "the", "where"]
    pieces += [start + letter for start in ("", "##") for letter in string.ascii_lowercase]
    BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(pieces), intermediate_size=8, **sizes)).save_pretrained(
        folder
    )
    return folder


def write_transformer(folder, config=None):
    """A tiny random DINOv2, or the model of `config`."""
    import torch
    from transformers import AutoModel, Dinov2Config

    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = config or Dinov2Config(image_size=32, patch_size=8, **sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    statistics = {"image_mean": PIXEL_MEAN, "image_std": PIXEL_SPREAD}
    (folder / "preprocessor_config.json").write_text(json.dumps(statistics))
    return folder


def write_vectors(path, words, width):
    """A file in GloVe's format. Returns each word's vector."""
    values = np.random.default_rng(0).normal(0, 0.4, (len(words), width)).round(4)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, values, strict=True))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return dict(zip(words, values, strict=True))


def write_own_data(root):
    """30 scans of a square, two a patient, in boxes.csv and, without boxes, in plain.csv."""
    (root / "scans").mkdir()
    rows, random = [], np.random.default_rng(0)
    for number in range(30):
        x, y, shade = random.integers([0, 0, 60], [60, 40, 256]).tolist()
        picture = Image.new("L", (80, 60))
        picture.paste(shade, box := (x, y, x + 20, y + 20))
        picture.save(root / f"scans/{number}.png")
        for question, answer in (
            ("Where is it?", "left" if x < 30 else "right"),
            ("Is it bright?", "yes" if shade > 150 else "no"),
            ("它在上面吗?", "是" if y < 20 else "否"),
        ):
            rows.append([f"{number}.png", question, answer, f"P{number // 2}", *box])
    table = pd.DataFrame(
        rows, columns=["image", "question", "answer", "patient", "x1", "y1", "x2", "y2"]
    )
    table.to_csv(root / "boxes.csv", index=False)
    table[["image", "question", "answer"]].to_csv(root / "plain.csv", index=False)


def write_dicom(path, values, **header):
    import pydicom

    file = pydicom.Dataset()
    file.set_pixel_data(values.astype(np.uint16), "MONOCHROME2", 16)
    file.update(
        {"SOPClassUID": pydicom.uid.CTImageStorage, "PatientName": "Private^Name", **header}
    )
    file.save_as(path, enforce_file_format=True)
    return path


def manual_example(name="extending"):
    """The files of a page under docs/. Each block starts with a comment that names its file."""
    page, files = (REPOSITORY / f"docs/{name}.md").read_text(encoding="utf-8"), {}
    for file, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.S):
        files[file] = f"{files.get(file, '')}\n\n{text}"
    return files


def prepare_project(root, params):
    """Run the stages before `train`, in this process."""
    write_params(root, params)
    project = plan.run(root)
    for stage in (
        stages.download,
        stages.prepare,
        stages.cp_splits,
        stages.features,
        stages.pretrain,
    ):
        stage(project)
    return project


def environment():
    """As if the virtual environment were active, with this checkout's code."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "PYTHONPATH": str(REPOSITORY), "DVC_NO_ANALYTICS": "1"}


def command(root, *arguments):
    """Run `python -m ...`. Standard error is part of `.stdout`."""
    return subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=root,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def repro(root):
    done = command(root, "dvc", "repro")
    assert done.returncode == 0, done.stdout
    return done.stdout


def git(root, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True)


def made_up_record(project, run, questions, results):
    """Write a record whose first epoch is the best on validation, and its second on the test."""
    record = Record(
        **run.model_dump(mode="json", include={"id", "seed", "synthetic", "settings"}),
        made_from=run.made_from,
        dataset=run.dataset,
        data={
            run.dataset: {
                "hash": "abc",
                "sizes": {"test": questions},
                "questions": {"all": questions},
            }
        },
        commit="c0ffee",
        hardware={"device": "abacus", "torch": "2"},
        finished="2026-01-01T00:00:00+00:00",
        history={"test/accuracy": [x.metrics["accuracy"] for x in results]},
        selected={"validation": 1, "last": 2, "test_best": 2},
        results={epoch: {run.dataset: x} for epoch, x in enumerate(results, 1)},
    )
    record.write(project.with_visibility(run.private).record(run.id))
    return record


def records(project):
    return {path.stem: Record.read(path) for path in project.records.glob("*.json")}
