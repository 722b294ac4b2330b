"""The audits of the datasets, as lines of text."""

from dataclasses import dataclass

from pipeline.evaluation.audit import Audit
from pipeline.project import Project
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import marked

AUDIT_HEADINGS = (
    "Rows: train / validation / test",
    "Hash",
    "Test images that are in train",
    "Test questions asked in train",
    "… of the same image",
    "Test answers unseen in train",
    "Blind accuracy: commonest answer",
    "Blind accuracy: rarer of yes and no",
    "Blind IoU",
)


@dataclass(frozen=True)
class Audited:
    """`cells` go under `AUDIT_HEADINGS`; `file` is relative to the report."""

    title: str
    file: str
    cells: list[str]


def audit_cells(audit: Audit) -> list[str]:
    def share(count: int) -> str:
        return f"{count:,} ({count / audit.rows['test']:.0%})"

    def blind(rule: str, metric: str) -> str:
        value = audit.blind.get(rule, {}).get(metric)
        return "–" if value is None else f"{value:.1f}"

    return [
        " / ".join(f"{audit.rows.get(split, 0):,}" for split in ("train", "validation", "test")),
        audit.hash,
        f"{audit.shared_images:,} of {audit.images['test']:,}",
        *map(share, (audit.shared_questions, audit.shared_pairs, audit.unseen_answers)),
        blind("commonest", "accuracy"),
        blind("rarer", "accuracy"),
        blind("commonest", "iou"),
    ]


def audited(project: Project, studies: list[StudyResults]) -> list[Audited]:
    """Each table that something was trained on, once."""
    found = {}
    for study in studies:
        for run in study.plan.runs:
            table = run.data[0].table
            if table.key not in found and (audit := Audit.find(path := project.audit(table.key))):
                rule = (
                    table.cp_split.changed() or {"seed": 0}
                    if study.datasets[run.dataset].built
                    else {}
                )
                rule |= {} if run.fold is None else {"fold": run.fold}
                title = study.title(run.dataset) + "".join(
                    f", {key} {x}" for key, x in rule.items()
                )
                title += ", split by us" * bool(audit.own_split)
                file = path.relative_to(project.reports).as_posix()
                found[table.key] = Audited(marked(title, run.synthetic), file, audit_cells(audit))
    return list(found.values())
