"""A built-in method is its folder and one line of the registry."""

import json
import shutil
import subprocess
import sys

import pytest
from projects import REPOSITORY, environment, tiny_params, write_params

FILES = {
    "__init__.py": "",
    "spec.py": """
from pkgutil import resolve_name

from pipeline.config.base import Strict
from pipeline.config.specs import MethodSpec, NetworkSpec, Part, Pretraining


class Shift(Strict):
    by: float = 1.0


class ShiftSettings(Part):
    shift: Shift


class CentredSettings(ShiftSettings):
    width: int


def code(name):
    return lambda: resolve_name(f"pipeline.methods.centred.network:{name}")


MEAN = Pretraining("pretraining/centred", code("pretrain"), ShiftSettings, steps=lambda _: 1)
NETWORK = NetworkSpec("centred", code("Centred"), CentredSettings, pretraining=MEAN)
SPEC = MethodSpec(keys={"shift": Shift}, networks=(NETWORK,))
""",
    "network.py": """
import torch

from pipeline.contracts import Network, Output


def pretrain(train, features, settings):
    return {"centre": features.new_tensor(settings.shift.by)}, {"centring": [0.0]}


class Centred(Network):
    def __init__(self, settings, shapes):
        super().__init__(settings, shapes)
        self.register_buffer("centre", torch.zeros(()))
        self.entry = torch.nn.Linear(shapes.channels, settings.width)
        self.head = torch.nn.Linear(settings.width, shapes.answers)

    def start_from(self, pretrained):
        self.centre.copy_(pretrained["centre"])

    def forward(self, image, questions):
        joint = self.entry(image.mean(1) - self.centre)
        return Output(self.head(joint), joint)
""",
}
TRAIN = """
import json, pathlib
from pipeline.config.plan_files import StudyPlan
from pipeline.runs.files import RunFiles
from pipeline.runs.worker import train_run
from pipeline.workflow import stages
from pipeline.workflow import plan
from pipeline.workflow import stages
from pipeline.training.checkpoint import load_tensors

project = plan.run(pathlib.Path())
for stage in (stages.download, stages.prepare, stages.features, stages.pretrain):
    stage(project)
study = StudyPlan.read(project.study_plan("tiny"))
(run,) = study.runs
record = train_run(project, run, study.execution)
weights, _ = load_tensors(RunFiles.of(project, run).weights)
print(json.dumps([record.state, weights["network.centre"].item()]))
"""


@pytest.mark.slow
def test_a_method_with_a_pretraining_step_needs_only_its_folder_and_one_line(tmp_path, encoder):
    package = shutil.copytree(REPOSITORY / "pipeline", tmp_path / "pipeline")
    (package / "methods/centred").mkdir()
    for name, text in FILES.items():
        (package / "methods/centred" / name).write_text(text)
    registry, line = package / "config/registry.py", '    "pipeline.losses",\n'
    source = registry.read_text("utf-8")
    registry.write_text(source.replace(line, f'{line}    "pipeline.methods.centred",\n'), "utf-8")

    params = tiny_params(encoder)
    params["methods"]["centred"] = {
        "network": "centred",
        "width": 8,
        "shift": {"by": 0.25},
        "features": {"encoder": str(encoder), "size": [64, 64], "grid": 3},
        "train": {"epochs": 1},
    }
    params["studies"]["tiny"].update(method="centred", rows={"centred": {}})
    write_params(tmp_path, params | {"keep_weights": ["centred"]})
    done = subprocess.run(
        [sys.executable, "-c", TRAIN],
        cwd=tmp_path,
        env=environment() | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == ["finished", 0.25]
