"""A run's held-out weights, which are trained again where the store lacks them."""

from pathlib import Path

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.console import say
from pipeline.contracts.network import Shapes
from pipeline.errors import UserError
from pipeline.ownership import remove
from pipeline.project import Project
from pipeline.runs.store import RunFiles
from pipeline.runs.study import with_data
from pipeline.runs.worker import run_data, run_tables, train_run
from pipeline.training.checkpoint import load_tensors
from pipeline.training.data import RunData
from pipeline.training.machine import use_device
from pipeline.training.model import Model


def _whole(path: Path) -> bool:
    try:
        with safe_open(path, "pt"):
            return True
    except (SafetensorError, FileNotFoundError):
        return False


def ensure_weights(project: Project, run: Run, execution: Execution) -> Path:
    """Training again leaves the run's record alone."""
    files = RunFiles.of(project, run)
    if _whole(files.weights):  # with no lock, since the store may be read-only
        return files.weights
    files.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(files.lock):
        if not _whole(files.weights):
            ready = with_data(project, run).model_copy(update={"keep_weights": True})
            cause = "are damaged" if files.weights.exists() else "are not in the store"
            say(f"{run.label}: training it for its weights, which {cause}")
            train_run(project, ready, execution)
            remove(files.checkpoint)
    if not _whole(files.weights):
        raise UserError(f"{run.label} diverged when it was trained for its weights")
    return files.weights


def trained_model(
    project: Project, run: Run, execution: Execution, device: torch.device | None = None
) -> tuple[Model, RunData]:
    """The run's held-out model. Absent weights are trained again, which leaves its record alone."""
    tensors, notes = load_tensors(ensure_weights(project, run, execution))
    device = device or use_device(execution.device, execution.threads)
    tokenizer = Tokenizer.from_str(notes["tokenizer"])
    data = run_data(project, run, run_tables(project, run), device, tokenizer=tokenizer)
    model = Model(run.settings, Shapes(**notes["shapes"]))
    model.load_state_dict(tensors)
    return model.to(device).eval(), data
