"""What `dvc repro` ends on: where the chosen runs came from, and what is missing.

A cause may quote a user's files, so it is said here and never in a page.
"""

from collections.abc import Iterator

from pipeline.config.plan_files import Status, StudyPlan
from pipeline.report.words import counted
from pipeline.results.stored import StoredRun, largest_change, retraining_note
from pipeline.results.study import StudyResults
from pipeline.runs.files import RunFiles
from pipeline.runs.record import NOT_DETERMINISTIC, Record
from pipeline.store.project import Project

SHOWN = 3


class Summary(Status):
    """The status of `report`. Something that is merely unavailable is not in `has_faults`."""

    lines: list[str]
    recorded: int
    has_faults: bool
    page: str = ""


def _problems(
    project: Project, study: str, runs: list[StoredRun]
) -> Iterator[tuple[str, str, bool]]:
    """Each run's label, with each thing that is wrong with it, and whether that is a fault."""
    paths = (project.trained(study), project.status("measure"), project.status("robustness"))
    trained, measured, corrupted = map(Status.so_far, paths)
    for stored in runs:
        run = stored.run
        earlier = "shown from its earlier record, since it could not be retrained"
        causes = [
            (trained, run.id, earlier if stored.record else "not run"),
            *((trained, f"{run.id}/{name}", "not scored") for name in run.scored[1:]),
            (measured, run.id, "not measured"),
            (measured, f"{study}/{run.dataset}", "not timed"),
            (corrupted, run.id, "not scored for robustness"),
        ]
        for status, key, outcome in causes:
            if key in status.problems:
                yield run.label, f"{outcome}: {status.problems[key]}", key in status.failed
        if stored.state == "diverged":
            yield (
                run.label,
                "diverged: its loss stopped being finite; try a lower learning rate",
                False,
            )


def _problem_lines(problems: list[tuple[str, str, bool]]) -> Iterator[str]:
    labels: dict[str, list[str]] = {}
    for label, cause, _ in dict.fromkeys(problems):
        labels.setdefault(cause, []).append(label)
    for cause, names in labels.items():
        more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
        yield f"{'; '.join(names[:SHOWN])}{more}: {cause}"


def _retrained_line(records: list[Record]) -> str:
    devices = " and ".join(sorted({record.hardware["device"] for record in records}))
    change = max(largest_change(record) or 0 for record in records)
    line = (
        f"{len(records)} replaced a record, and changed by at most {change:.2f} points, "
        f"on {devices}."
    )
    if any(record.hardware.get("kernels") == NOT_DETERMINISTIC for record in records):
        line += " A GPU does not repeat itself without `execution.deterministic: true`."
    return line


def summarise(project: Project, plans: list[StudyPlan], studies: list[StudyResults]) -> Summary:
    """Of the runs in `plans`, which `only` has narrowed."""
    records = {}
    here = {}
    notes: dict[str, str] = {}
    problems: list[tuple[str, str, bool]] = []
    for plan, study in zip(plans, studies, strict=True):
        chosen = {(run.row, run.id) for run in plan.runs}
        runs = [stored for stored in study.stored if (stored.run.row, stored.run.id) in chosen]
        problems += _problems(project, plan.name, runs)
        for stored in runs:
            if stored.record:
                records[stored.run.id] = stored.record
            if stored.record and RunFiles.of(project, stored.run).trained_here(stored.record):
                here[stored.run.id] = stored.record
                if note := retraining_note(
                    stored.record, study.seeds[stored.run.dataset][stored.run.row]
                ):
                    notes.setdefault(stored.run.id, f"{stored.run.label}: {note}")
    read = len(records) - len(here)
    lines = [f"{counted(len(records), 'run')}: {len(here)} trained here, {read} read from records."]
    if retrained := [record for record in here.values() if largest_change(record) is not None]:
        lines.append(_retrained_line(retrained))
    lines += [*notes.values(), *_problem_lines(problems)]
    return Summary(
        lines=lines, recorded=len(records), has_faults=any(fault for _, _, fault in problems)
    )
