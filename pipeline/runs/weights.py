"""A run's held-out weights: saving them, and loading them with its data."""

from dataclasses import replace

import torch
from tokenizers import Tokenizer

from pipeline.config.plan_files import Run
from pipeline.contracts.network import Shapes
from pipeline.errors import Unavailable
from pipeline.features.arrays import read_stored
from pipeline.features.tokenizer import train_tokenizer
from pipeline.runs.files import RunFiles, require_planned_code, run_tables
from pipeline.runs.record import Record
from pipeline.store.files import make_way
from pipeline.store.project import Project
from pipeline.training.checkpoint import Weights, load_tensors, save_tensors
from pipeline.training.data import RunData, load_data
from pipeline.training.model import Model

_SPARE = ".spare"  # the vectors of words that are in no training question


def _without_further_words(
    project: Project, run: Run, weights: Weights, data: RunData
) -> tuple[Weights, Tokenizer, Shapes]:
    """Drop the words that only a further test set has, since that set may be private."""
    tokenizer, shapes = data.vocabulary.tokenizer, data.shapes
    if run.data[0].vectors is None:
        return weights, tokenizer, shapes
    words = read_stored(project, run.data[0].vectors)[1]
    kept = train_tokenizer(list(data.train.table["question"]), run.settings.text, words)
    trained = shapes.vocabulary - shapes.spare_words
    ids = tokenizer.get_vocab()
    rows = sorted(ids[token] - trained for token in kept.get_vocab() if ids[token] >= trained)
    spare = {name: x[rows] for name, x in weights.items() if name.endswith(_SPARE) and rows}
    weights = {name: x for name, x in weights.items() if not name.endswith(_SPARE)} | spare
    return weights, kept, replace(shapes, vocabulary=trained + len(rows), spare_words=len(rows))


def save_weights(
    project: Project, run: Run, weights: Weights, data: RunData, record: Record
) -> None:
    weights, tokenizer, shapes = _without_further_words(project, run, weights, data)
    notes = {
        "settings": record.settings,
        "shapes": vars(shapes),
        "answers": list(data.vocabulary.answers),
        "tokenizer": tokenizer.to_str(),
        "cuts_questions": data.cuts_questions,
        "models": {key: x for key, x in record.made_from.items() if key.startswith("model/")},
        "made_from": record.weights_inputs,
    }
    make_way(path := RunFiles.of(project, run).weights)
    save_tensors(path, weights, notes)


def trained_model(project: Project, run: Run, device: torch.device) -> tuple[Model, RunData]:
    """The model that gave the record's held-out predictions."""
    files = RunFiles.of(project, run)
    record = files.finished_record()
    if record is None or (path := files.weights_of(record)) is None:
        raise Unavailable(f"the weights of {run.label} are not here; `dvc repro` trains them")
    tensors, notes = load_tensors(path)
    tokenizer = None if run.settings.text.vectors else Tokenizer.from_str(notes["tokenizer"])
    data = load_data(run, run_tables(project, run), project, device, tokenizer=tokenizer)
    model = Model(run.settings, data.shapes)
    require_planned_code(project, run)
    model.start_from(data.pretrained)  # for the words of today's test sets
    spare = {name: x for name, x in model.state_dict().items() if name.endswith(_SPARE)}
    model.load_state_dict({x: y for x, y in tensors.items() if not x.endswith(_SPARE)} | spare)
    return model.to(device).eval(), data
