"""The closing summary: where the runs came from, and what is missing."""

from pipeline.reporting.repeats import change_note
from pipeline.reporting.results import Entry, StudyResults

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
    if changes := [
        x.largest_change for x in entries if x.trained_here and x.largest_change is not None
    ]:
        lines.append(
            f"{len(changes)} replaced a record, and changed by at most {max(changes):.2f} points."
        )
    notes = {
        x.run.id: f"{x.run.label}: {note}"
        for study in reversed(studies)
        for x in study.entries
        if x.chosen and x.trained_here and (note := change_note(study, x))
    }
    return [*lines, *notes.values(), *problem_lines(studies)]
