"""Carrying out one run, from its plan and features to its record."""

import traceback
from bdb import BdbQuit
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from filelock import FileLock

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run, SourceStatus
from pipeline.console import say
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.table import part, sizes, table_hash
from pipeline.errors import FULL_DISK, UserError, out_of_space
from pipeline.runs.ensembles import average_members
from pipeline.runs.files import Progress, RunFiles, require_planned_code, run_tables
from pipeline.runs.generating import ask_model
from pipeline.runs.origin import commit, hardware, input_hashes
from pipeline.runs.record import DataSummary, Record
from pipeline.runs.weights import save_weights
from pipeline.scoring.audit import predict_prior
from pipeline.scoring.free_text import read_answers
from pipeline.scoring.metrics import question_counts
from pipeline.scoring.prediction_files import answers_to, image_sides
from pipeline.store.files import make_way, remove, write_text
from pipeline.store.project import Project
from pipeline.training.data import load_data
from pipeline.training.loop import fit
from pipeline.training.machine import use_device, uses_graphs
from pipeline.training.outcome import Outcome, Result
from pipeline.user_code import add_folder

MOST_ANSWERS = 2**16  # that a record can tell apart


def read_outcome(project: Project, run: Run, table: pd.DataFrame) -> Outcome:
    """The outcome of a run whose predictions come from a file."""
    assert run.predictions is not None
    file = run.predictions.with_paths(lambda path: str(project.root / Path(path).expanduser()))
    test, dataset = part(table, "test"), dataset_of(run.data[0].table)
    if dataset.user_dataset:
        file = file.model_copy(update={"labels": dataset.user_dataset.entry.labels})
    answers = answers_to(test, file)
    answers.print_summary()
    folder = SourceStatus.so_far(project.sources).whole.get(dataset.sources[0])
    predicted = answers.predicted(image_sides(test, answers, Path(folder) if folder else None))
    if len(set(predicted.as_written)) > MOST_ANSWERS:
        raise UserError(
            f"{file.label} has over {MOST_ANSWERS:,} distinct answers; use `score` for it"
        )
    if predicted.boxes is not None:
        predicted = replace(predicted, boxes=predicted.boxes.clip(0, 1))
    outcome = Outcome.untrained(sizes(table), {run.dataset: Result.of(test, predicted)})
    outcome.facts["unanswered"] = answers.unanswered
    outcome.facts["unread"] = int(read_answers(test, predicted).unread.sum())
    return outcome


Tables = dict[str, pd.DataFrame]


def start_machine(project: Project, execution: Execution, gpu: int = 0) -> torch.device:
    add_folder(project.root)
    return use_device(execution, execution.threads, gpu)


def untrained_outcome(project: Project, run: Run, tables: Tables, device: torch.device) -> Outcome:
    """Of a control, a file of predictions or an ensemble."""
    trained_on = tables[run.dataset]
    if run.kind == "model":
        return ask_model(project, run, tables, device)
    if run.kind == "file":
        return read_outcome(project, run, trained_on)
    if run.kind == "ensemble":
        return average_members(project, run, tables, device)
    results = {}
    for name, table in tables.items():
        test = part(table, "test")
        results[name] = Result.of(
            test, predict_prior(part(trained_on, "train"), test, str(run.settings.prior))
        )
    return Outcome.untrained(sizes(trained_on), results)


def _summary(table: pd.DataFrame) -> DataSummary:
    questions = question_counts(part(table, "test"))
    return DataSummary(hash=table_hash(table), sizes=sizes(table), questions=questions)


def train_run(project: Project, run: Run, execution: Execution, gpu: int = 0) -> Record:
    """Its weights go to the store, if it keeps them. Its record is only returned."""
    device, started_at = start_machine(project, execution, gpu), commit()
    files, tables = RunFiles.of(project, run), run_tables(project, run)
    hashes, weights = input_hashes(project, run), None
    check = partial(require_planned_code, project, run)
    check()
    if run.settings.trained:
        data = load_data(run, tables, project, device, uses_graphs(execution, device))

        def show(outcome: Outcome) -> None:
            Progress(history=outcome.history).write(files.progress)

        show(Outcome())
        outcome, weights = fit(run, data, execution, files.checkpoint, show, check)
    else:
        outcome = untrained_outcome(project, run, tables, device)
        check()
    record = Record(
        **dict(outcome),
        id=run.id,
        made_from=run.made_from,
        dataset=run.dataset,
        seed=run.seed,
        synthetic=run.synthetic,
        settings=run.settings.model_dump(mode="json"),
        data={name: _summary(table) for name, table in tables.items()},
        commit=started_at,
        hashes=hashes,
        hardware=hardware(execution, device, run.settings if run.settings.trained else None),
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    if weights:
        save_weights(project, run, weights, data, record)
    return record


def bring_to_record(
    project: Project, run: Run, execution: Execution, reuse: bool = True, gpu: int = 0
) -> Record:
    """Train the run unless it has a record and, if it keeps them, that record's weights.

    Weights and their record belong together. If training again for the weights gives other
    predictions, as it does on other hardware, the new record replaces the old one.
    """
    if run.awaited:
        raise UserError(f"{run.label} awaits its search; run `dvc repro`.")
    files = RunFiles.of(project, run)
    files.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(files.lock):  # another worktree may be training it
        record = files.usable_record(reuse)
        finished = record is not None and record.state == "finished"
        if record is None or (finished and run.keep_weights and not files.weights_of(record)):
            new = train_run(project, run, execution, gpu)
            if record is None or new.weights_inputs != record.weights_inputs:
                if record is not None:
                    say(f"{run.label}: its new weights predict otherwise, so it has a new record.")
                record = new
                record.write(files.local_record)
        files.adopt(record)
        remove(files.checkpoint)
        remove(files.progress)
    return record


def _cause(error: Exception) -> str:
    if out_of_space(error):
        return FULL_DISK
    if isinstance(error, BdbQuit):
        return "it met a breakpoint, and has no terminal; `medvqa-repro try` trains it in yours"
    text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


def carry_out(project: Project, run: Run, execution: Execution, reuse: bool, gpu: int = 0) -> None:
    """Leave a record, or else a failure note."""
    try:
        bring_to_record(project, run, execution, reuse, gpu)
    except Exception as error:  # one run's fault must not cost the others
        with suppress(OSError, UserError):  # on a full disk, the parent finds the cause itself
            make_way(failure := RunFiles.of(project, run).failure)
            write_text(failure, f"{_cause(error)}\n\n{traceback.format_exc()}")
