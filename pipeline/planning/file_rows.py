"""Rows whose predictions were made elsewhere. Their files' digests name their runs."""

from pipeline.config.plan_files import Run
from pipeline.config.settings import Settings
from pipeline.config.studies import Row
from pipeline.planning.data_refs import DataRefs
from pipeline.planning.identity import make_run


def lacking_file(row: Row, refs: DataRefs) -> str | None:
    for dataset, files in row.predictions.items():
        for file in files:
            if not refs.inputs.predictions(file, refs.datasets[dataset].private):
                return f"not run: {file.label} is not here"
    return None


def file_runs(name: str, row: Row, left_out: list[str], refs: DataRefs) -> list[Run]:
    """A dataset's files are its seeds, in order. They cover no further test set."""
    runs = []
    for dataset, files in row.predictions.items():
        if dataset in left_out:
            continue
        for seed, file in enumerate(files):
            content = refs.inputs.predictions(file, refs.datasets[dataset].private)
            settings = Settings(made_elsewhere=content)
            run = make_run(name, settings, dataset, seed, refs).scored_on([])
            run.predictions, run.method = file, name
            runs.append(run)
    return runs
