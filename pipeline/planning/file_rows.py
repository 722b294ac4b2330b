"""Rows whose predictions were made elsewhere. Their files' hashes name their runs."""

from collections.abc import Callable
from pathlib import Path

from pipeline.config.base import Document
from pipeline.config.own_datasets import TableFile
from pipeline.config.params import Params, Row, Study
from pipeline.config.plan_files import Run
from pipeline.config.registry import TEXT_METRICS
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import Catalogue
from pipeline.files import digest, sha256
from pipeline.planning.identity import make_run
from pipeline.project import Project

PinFile = Callable[[TableFile], str]
"""Gives a file's hash, or nothing if the file is not there."""
_SHOWN = ("accuracy_read", "word_recall_open", "word_f1_open", "bleu_1_open")


class PinnedFile(Document):
    """Kept with the records, so that a clone without the file finds the same runs."""

    file: str
    content: str


def file_hash(file: TableFile, root: Path = Path()) -> str:
    """Its SHA-256, followed by a hash of how it is read if that is stated."""
    paths = [root / Path(path).expanduser() for path in file.paths]
    if not all(path.is_file() for path in paths):
        return ""
    reading = {key: value for key, value in file.changed().items() if key != "table"}
    return "+".join([*map(sha256, paths), *[digest(reading)] * bool(reading)])


def pin_file(project: Project, file: TableFile) -> str:
    path = project.pinned(f"predictions.{digest(file.changed())}")
    if content := file_hash(file, project.root):
        PinnedFile(file=file.label, content=content).write(path)
        return content
    kept = PinnedFile.find(path)
    return kept.content if kept else ""


def lacking_file(row: Row, pin: PinFile) -> str | None:
    files = (file for listed in row.predictions.values() for file in listed)
    return next((f"not run: {file.label} is not here" for file in files if not pin(file)), None)


def file_runs(
    params: Params, name: str, row: Row, left_out: list[str], datasets: Catalogue, pin: PinFile
) -> list[Run]:
    """A dataset's files are its seeds, in order. They cover no further test set."""
    runs, profile = [], params.profiles[params.profile]
    for dataset, files in row.predictions.items():
        for seed, file in enumerate([] if dataset in left_out else files):
            settings = Settings(made_elsewhere=pin(file))
            run = make_run(name, settings, dataset, seed, profile, False, datasets)
            runs.append(
                run.model_copy(update={"data": run.data[:1], "predictions": file, "method": name})
            )
    return runs


def text_metrics(study: Study, runs: list[Run]) -> dict[str, str]:
    """Those that a study with a row from a file shows, and any that its claims name."""
    wanted = {claim.metric for claim in study.claims.values()}
    wanted |= {*_SHOWN} if any(run.predictions for run in runs) else set()
    return {name: code for name, code in TEXT_METRICS.items() if name in wanted}
