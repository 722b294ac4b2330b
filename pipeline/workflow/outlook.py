"""What `plan` tells its user: the runs left, their time, the downloads and the disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pipeline.config.params import Gpus
from pipeline.config.plan_files import Run, with_members
from pipeline.config.refs import TableRef
from pipeline.console import duration, say
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.download.sources import SOURCES
from pipeline.errors import UserError
from pipeline.planning.estimates import H100, RemainingWork, source_size
from pipeline.planning.plan import ProjectPlan
from pipeline.runs.capacity import too_large
from pipeline.runs.measurements import runs_without_robustness_scores
from pipeline.store.files import free_bytes
from pipeline.workflow.sources import to_download

H100_CORES = 16
LONG_MINUTES = 24 * 60  # from which the time on a GPU is given too


@dataclass(frozen=True)
class PlanSummary:
    """What `plan --json` prints. Runs are the chosen ones, and times are estimates on `device`.

    Attributes:
        studies: The `runs`, `to_train` and `minutes` of each. A shared run is trained by the first.
        downloads: Each one's `name`, `megabytes` and, if it needs one, `sign_up` page.
        requests: The most that generative models are asked. Stored replies lower it.
        megabytes: The disk that is still needed, with the downloads.
    """

    profile: str
    runs: int
    to_train: list[str]
    minutes: float
    megabytes: int
    free_megabytes: int
    device: str
    studies: dict[str, dict[str, Any]]
    downloads: list[dict[str, Any]]
    h100_minutes: float
    requests: int

    def lines(self) -> Iterator[str]:
        recorded = self.runs - len(self.to_train)
        counts = f"{self.runs} runs, {recorded} recorded, {len(self.to_train)} to train"
        time = (
            f" That takes about {duration(self.minutes)} on {self.device}." if self.minutes else ""
        )
        yield f"Profile {self.profile}: {counts}.{time}"
        for name, study in self.studies.items():
            if left := len(study["to_train"]):
                yield f"  {name}: {left} of {study['runs']} runs, {duration(study['minutes'])}"
        if self.minutes > LONG_MINUTES and self.h100_minutes < self.minutes / 10:
            yield f"On an H100 with {H100_CORES} cores, an estimated {duration(self.h100_minutes)}."
        if self.requests:
            yield f"Models get up to {self.requests:,} requests, whose time is not counted."
        for download in self.downloads:
            text = "To download: {name}, about {megabytes:,} MB.".format(**download)
            page = download["sign_up"]
            yield text + (
                f" Its images need a sign-up at {page}; the blind prior does not." if page else ""
            )
        if self.megabytes:
            yield f"Disk: about {self.megabytes:,} MB needed, {self.free_megabytes:,} free."
        if self.megabytes > self.free_megabytes:
            yield "So some work will be refused. Free some space, or narrow `only`."


def _training_gpus(planned: ProjectPlan) -> Gpus | None:
    """The demo is timed for the CPU, which spares its plan an import of PyTorch."""
    execution = planned.params.resolved_execution
    if execution.executor != "local" or execution.device == "cpu" or planned.data.synthetic:
        return None
    from pipeline.training.machine import describe_gpus

    try:
        return describe_gpus(execution, timed=True)
    except UserError as error:
        say(f"`dvc repro` will stop: {error}")
        return None


def _warn_of_large_runs(remaining: RemainingWork, pending: dict[str, list[Run]]) -> None:
    for study, runs in pending.items() if remaining.data.execution.executor == "local" else ():
        for row, cause in {run.row: too_large([run], remaining.gpus) for run in runs}.items():
            if cause:
                say(f"params.yaml: studies.{study}.rows.{row} will be skipped: {cause}")


def _test_size(planned: ProjectPlan, table: TableRef) -> tuple[int, int]:
    """Its questions and images. Before the table is made, the whole source's are the limit."""
    if table.is_made(planned.project):
        from pipeline.datasets.prepared import read_table

        test = read_table(planned.project, table).query("split == 'test'")
        return len(test), test["image"].nunique()
    dataset = dataset_of(table)
    size = source_size(dataset.sources[0], table.user_dataset, planned.data.synthetic)
    is_resplit = dataset.changed_priors or dataset.folds or dataset.for_choosing
    return round(sum(size[:3]) if is_resplit else size.test), 0


def _requests(planned: ProjectPlan, remaining: RemainingWork) -> int:
    asked = (data.table for run in remaining.runs if run.kind == "model" for data in run.data)
    total = sum(_test_size(planned, table)[0] for table in asked)
    for run, trial in remaining.to_corrupt:
        if run.kind == "model":
            questions, images = _test_size(planned, run.data[0].table)
            share = min(1, trial.images / images) if trial.images and images else 1
            total += round(share * questions) * (len(trial.corruptions) * len(trial.severities) + 2)
    return total


def summarise_plan(planned: ProjectPlan, pending: dict[str, list[Run]], quiet: bool) -> PlanSummary:
    """`pending` has each study's runs to train. Unless `quiet`, it looks at the GPUs, and warns."""
    project, studies, data = planned.project, planned.studies, planned.data
    untrained = {run.id for runs in pending.values() for run in runs}
    to_corrupt = [
        (run, study.corruptions)
        for study in studies
        for run in (
            *(x for x in study.distinct_runs if x.id in untrained and x.id in study.corrupted),
            *runs_without_robustness_scores(project, study),
        )
    ]
    pushed = {run for study in studies for run in study.pushed}
    gpus = _training_gpus(planned) if untrained and not quiet else None
    remaining = RemainingWork(
        project, data, planned.sizes, [*pending.values()], to_corrupt, pushed, gpus
    )
    if not quiet:
        _warn_of_large_runs(remaining, pending)
    downloads: list[dict[str, Any]] = [
        {
            "name": name,
            "megabytes": SOURCES[name].megabytes,
            "sign_up": SOURCES[name].sign_up or None,
        }
        for name in (to_download(project, data) if untrained or to_corrupt else ())
    ]
    return PlanSummary(
        profile=project.profile,
        runs=len({run.id for study in studies for run in with_members(study.distinct_runs)}),
        to_train=[run.id for run in remaining.runs],
        minutes=round(remaining.minutes(), 1),
        megabytes=round(remaining.disk_bytes() / 1e6 + sum(x["megabytes"] for x in downloads))
        if untrained
        else 0,
        free_megabytes=round(free_bytes(project.data) / 1e6),
        device=f"{gpus.cards} × {gpus.name}" if gpus else "this machine's CPU",
        studies={
            study.name: {
                "runs": len({run.id for run in with_members(study.distinct_runs)}),
                "to_train": [run.id for run in pending.get(study.name, [])],
                "minutes": round(remaining.study_minutes(pending.get(study.name, [])), 1),
            }
            for study in studies
            if study.runs
        },
        downloads=downloads,
        requests=_requests(planned, remaining),
        h100_minutes=round(replace(remaining, gpus=H100, cores=H100_CORES).minutes(), 1),
    )
