"""The closing summary: where the runs came from, and what is missing."""

from pipeline.reporting.repeats import change_note
from pipeline.reporting.results import Entry, StudyResults
from pipeline.runs.record import NOT_DETERMINISTIC

SHOWN = 3


def recorded_entries(studies: list[StudyResults]) -> list[Entry]:
    """Each chosen run that has a record, once."""
    entries = (x for study in studies for x in study.entries if x.record and x.chosen)
    return list({x.run.id: x for x in entries}.values())


def problem_lines(studies: list[StudyResults]) -> list[str]:
    labels: dict[str, list[str]] = {}
    for study in studies:
        for label, reason in study.problems():
            labels.setdefault(reason, []).append(label)
    lines = []
    for reason, names in labels.items():
        more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
        lines.append(f"{'; '.join(names[:SHOWN])}{more}: {reason}")
    return lines


def summarise(studies: list[StudyResults]) -> list[str]:
    entries = recorded_entries(studies)
    here = sum(entry.trained_here for entry in entries)
    lines = [f"{len(entries)} runs: {here} trained here, {len(entries) - here} read from records."]
    if older := sum(entry.older_code for entry in entries):
        lines.append(f"{older} were made by older code; `reuse: current` retrains them.")
    retrained = [x for x in entries if x.trained_here and x.largest_change is not None]
    if hardware := [x.record.hardware for x in retrained if x.record]:
        devices = " and ".join(sorted({x["device"] for x in hardware}))
        change = max(x.largest_change or 0 for x in retrained)
        line = f"{len(retrained)} replaced a record, and changed by at most {change:.2f} points,"
        line += f" on {devices}."
        if any(x.get("kernels") == NOT_DETERMINISTIC for x in hardware):
            line += " A GPU does not repeat itself without `execution.deterministic: true`."
        lines.append(line)
    notes = {
        x.run.id: f"{x.run.label}: {note}"
        for study in reversed(studies)
        for x in study.entries
        if x.chosen and x.trained_here and (note := change_note(study, x))
    }
    return [*lines, *notes.values(), *problem_lines(studies)]
