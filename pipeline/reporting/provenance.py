"""The runs behind the numbers: one group for each row's seeds on one dataset."""

from dataclasses import dataclass, field

from pipeline.config.base import flat
from pipeline.reporting.repeats import change_note
from pipeline.reporting.results import Entry, StudyResults


@dataclass(frozen=True)
class Group:
    """`names` are the rows, of any study, that these runs stand behind.

    `changes` is by run, and about the record that it replaced.
    """

    dataset: str
    names: list[str]
    entries: dict[str, Entry]
    changes: dict[str, str] = field(default_factory=dict)

    @property
    def settings(self) -> str:
        """Those that are not at their default."""
        changed = flat(next(iter(self.entries.values())).run.settings.changed())
        return ", ".join(f"{key}: {value}" for key, value in changed.items())


def run_groups(studies: list[StudyResults]) -> list[Group]:
    groups: dict[tuple[str, str], Group] = {}
    for study in studies:
        for entry in (entry for entry in study.entries if entry.record):
            run = entry.run
            key = run.data[0].table.key, run.settings.model_dump_json()
            group = groups.setdefault(key, Group(study.title(run.dataset), [], {}))
            group.entries.setdefault(run.id, entry)
            group.changes.setdefault(run.id, change_note(study, entry))
            if (name := f"{study.plan.name}: {run.row}") not in group.names:
                group.names.append(name)
    return list(groups.values())
