"""A run's held-out weights: saving them, and loading them with its data."""

import torch
from tokenizers import Tokenizer

from pipeline.config.plan_files import Run
from pipeline.contracts.network import Shapes
from pipeline.errors import Unavailable
from pipeline.runs.files import RunFiles, run_tables
from pipeline.runs.record import Record
from pipeline.store.files import make_way
from pipeline.store.project import Project
from pipeline.training.checkpoint import Weights, load_tensors, save_tensors
from pipeline.training.data import RunData, load_data
from pipeline.training.model import Model


def save_weights(files: RunFiles, weights: Weights, data: RunData, record: Record) -> None:
    notes = {
        "settings": record.settings,
        "shapes": vars(data.shapes),
        "answers": list(data.vocabulary.answers),
        "tokenizer": data.vocabulary.tokenizer.to_str(),
        "cuts_questions": data.cuts_questions,
        "models": {key: x for key, x in record.made_from.items() if key.startswith("model/")},
        "made_from": record.weights_inputs,
    }
    make_way(files.weights)
    save_tensors(files.weights, weights, notes)


def trained_model(project: Project, run: Run, device: torch.device) -> tuple[Model, RunData]:
    """The model that gave the record's held-out predictions."""
    files = RunFiles.of(project, run)
    record = files.finished_record()
    if record is None or (path := files.weights_of(record)) is None:
        raise Unavailable(f"the weights of {run.label} are not here; `dvc repro` trains them")
    tensors, notes = load_tensors(path)
    tokenizer = Tokenizer.from_str(notes["tokenizer"])
    data = load_data(run, run_tables(project, run), project, device, tokenizer=tokenizer)
    model = Model(run.settings, Shapes(**notes["shapes"]))
    model.load_state_dict(tensors)
    return model.to(device).eval(), data
