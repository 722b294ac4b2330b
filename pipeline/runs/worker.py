"""Carrying out one run, from its plan and features to its record."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime

import pandas as pd
import torch
from filelock import FileLock
from tokenizers import Tokenizer

from pipeline.config.params import Execution, Reuse
from pipeline.config.plan_files import Run
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import part, sizes, table_hash
from pipeline.errors import FULL_DISK, UserError, out_of_space
from pipeline.evaluation.metrics import question_counts
from pipeline.evaluation.priors import predict_prior
from pipeline.files import write_text
from pipeline.ownership import remove
from pipeline.project import Project
from pipeline.runs.made_elsewhere import read_outcome
from pipeline.runs.origin import commit, hardware, input_hashes
from pipeline.runs.record import DataSummary, Record
from pipeline.runs.store import RunFiles
from pipeline.training.data import RunData, load_data
from pipeline.training.loop import fit
from pipeline.training.machine import use_deterministic_kernels, use_device, uses_graphs
from pipeline.training.outcome import Outcome, Result
from pipeline.user_code import add_folder


def _apply_prior(rule: str, dataset: str, tables: dict[str, pd.DataFrame]) -> Outcome:
    train = part(tables[dataset], "train")
    tests = {name: part(table, "test") for name, table in tables.items()}
    results = {
        name: Result.of(rows, predict_prior(train, rows, rule)) for name, rows in tests.items()
    }
    return Outcome.untrained(tables[dataset], results)


def run_tables(project: Project, run: Run) -> dict[str, pd.DataFrame]:
    return {ref.table.dataset: read_table(project.prepared, ref.table) for ref in run.data}


def run_data(
    project: Project,
    run: Run,
    tables: dict[str, pd.DataFrame],
    device: torch.device,
    graphs: bool = False,
    tokenizer: Tokenizer | None = None,
) -> RunData:
    pretraining = run.data[0].pretraining
    weights = project.pretrained_weights(pretraining.key) if pretraining else None
    return load_data(run, tables, project.features, device, graphs, weights, tokenizer)


def train_run(project: Project, run: Run, execution: Execution, gpu: int = 0) -> Record:
    add_folder(project.root)
    if execution.deterministic:
        use_deterministic_kernels()
    device, started_at = use_device(execution.device, execution.threads, gpu), commit()
    tables, hashes = run_tables(project, run), input_hashes(project, run)
    if run.settings.prior:
        outcome = _apply_prior(run.settings.prior, run.dataset, tables)
    elif run.settings.made_elsewhere:
        outcome = read_outcome(run, tables[run.dataset], project.root)
    elif run.members:
        from pipeline.runs.ensemble import average_members  # which trains by this module

        outcome = average_members(project, run, tables, execution, device)
    else:
        data = run_data(project, run, tables, device, uses_graphs(execution, device))
        outcome = fit(run, data, RunFiles.of(project, run), execution)
    return Record(
        **dict(outcome),
        **run.model_dump(include={"id", "seed", "synthetic", "own_code", "shared_code"}),
        dataset=run.dataset,
        settings=run.settings.model_dump(mode="json"),
        data={
            name: DataSummary(
                hash=table_hash(table),
                sizes=sizes(table),
                questions=question_counts(part(table, "test")),
            )
            for name, table in tables.items()
        },
        commit=started_at,
        hashes=hashes,
        hardware=hardware(execution, device),
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )


def carry_out(project: Project, run: Run, execution: Execution, reuse: Reuse, gpu: int = 0) -> None:
    """Leave a record, or else a failure note. If another worktree has the run, wait."""
    files = RunFiles.of(project, run)
    files.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(files.lock):
        try:
            record = files.usable_record(run, reuse, run.scored)
            if record is None:
                record = train_run(project, run, execution, gpu)
                record.write(files.own_record)
            files.adopt(record)
            remove(files.checkpoint)
        except Exception as error:  # one run's fault must not cost the others
            kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            summary = " ".join(f"{kind}{error}".split())
            with suppress(OSError, UserError):  # on a full disk, the parent finds the cause itself
                cause = FULL_DISK if out_of_space(error) else summary
                write_text(files.failure, f"{cause}\n\n{traceback.format_exc()}")
