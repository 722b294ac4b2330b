"""The runs behind the numbers: one group for each row's seeds on one dataset."""

import json
from dataclasses import dataclass, field
from typing import Any

from pipeline.config.base import flat
from pipeline.config.plan_files import Run
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.reporting.contents import RunContents
from pipeline.reporting.repeats import change_note
from pipeline.reporting.results import Entry, StudyResults


@dataclass(frozen=True)
class Group:
    """`names` are the rows, of any study, that these runs stand behind.

    `changes` is by run, and about the record that it replaced; `corrupted` is by run too.
    """

    dataset: str
    names: list[str]
    entries: dict[str, Entry]
    changes: dict[str, str] = field(default_factory=dict)
    corrupted: dict[str, RobustnessScores] = field(default_factory=dict)

    @property
    def settings(self) -> str:
        """Those that are not at their default."""
        changed = flat(next(iter(self.entries.values())).run.settings.changed())
        return ", ".join(f"{key}: {value}" for key, value in changed.items())

    @property
    def all_settings(self) -> str:
        settings = next(iter(self.entries.values())).run.settings
        return listed(flat(settings.model_dump(mode="json")), ": ")


def listed(settings: dict[str, Any], sign: str) -> str:
    return ", ".join(
        f"{key}{sign}{json.dumps(x, ensure_ascii=False)}" for key, x in settings.items()
    )


def run_contents(studies: list[StudyResults]) -> dict[str, RunContents]:
    """Where rows describe one run differently, the shortest description stands."""
    rows: dict[str, list[tuple[str, Run]]] = {}
    for study in studies:
        for run in (entry.run for entry in study.entries if entry.record):
            rows.setdefault(run.id, []).append((f"{study.plan.name}:{run.row}", run))
    found = {}
    for name, filled in rows.items():
        run = min((run for _, run in filled), key=lambda run: len(run.changes))
        changes = listed(run.changes, "=").replace('"', "")
        found[name] = RunContents(method=run.method, changes=changes, rows=[x for x, _ in filled])
    return found


def run_groups(studies: list[StudyResults]) -> list[Group]:
    groups: dict[tuple[str, str], Group] = {}
    for study in studies:
        for entry in (entry for entry in study.entries if entry.record):
            run = entry.run
            table = run.data[0].table.key if run.fold is None else run.dataset
            key = table, run.settings.model_dump_json()
            group = groups.setdefault(key, Group(study.title(run.dataset), [], {}))
            group.entries.setdefault(run.id, entry)
            group.changes.setdefault(run.id, change_note(study, entry))
            if run.id in study.swept:
                group.corrupted[run.id] = study.swept[run.id]
            if (name := f"{study.plan.name}: {run.row}") not in group.names:
                group.names.append(name)
    return list(groups.values())
