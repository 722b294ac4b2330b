"""The audits of the datasets, as one table of text."""

import pandas as pd

from pipeline.config.refs import TableRef
from pipeline.reporting.studies import Study, marked
from pipeline.scoring.audit import Audit


def _cells(audit: Audit) -> dict[str, str]:
    def share(count: int) -> str:
        return f"{count:,} ({count / audit.rows['test']:.0%})"

    def blind(rule: str, metric: str) -> str | None:
        value = audit.blind.get(rule, {}).get(metric)
        return None if value is None else f"{value:.1f}"

    shared_images = f"{audit.shared_images:,} of {audit.images['test']:,}"
    if audit.images_compared_by != "pixels":
        shared_images += ", by name"
    cells = {
        "Rows: train / validation / test": " / ".join(
            f"{audit.rows.get(x, 0):,}" for x in ("train", "validation", "test")
        ),
        "Hash": audit.hash,
        "Test images that are in train": shared_images,
        "Test patients that are in train": audit.patients
        and f"{audit.shared_patients:,} of {audit.patients['test']:,}",
        "Test questions asked in train": share(audit.shared_questions),
        "… of the same image": share(audit.shared_pairs),
        "Test answers unseen in train": share(audit.unseen_answers),
        "Blind accuracy: commonest answer": blind("commonest", "accuracy"),
        "Blind accuracy: rarer of yes and no": blind("rarer", "accuracy"),
        "Blind IoU": blind("commonest", "iou"),
    }
    return {name: str(text or "–") for name, text in cells.items()}


def _title(study: Study, table: TableRef, audit: Audit) -> str:
    parts = [study.title(table.dataset)]
    if study.datasets[table.dataset].built:
        parts += [
            f"{key} {value}" for key, value in (table.cp_split.changed() or {"seed": 0}).items()
        ]
    if table.fold is not None:
        parts.append(f"fold {table.fold}")
    if audit.own_split:
        parts.append("split by us")
    return marked(", ".join(parts), study.generated(table.dataset))


def audit_table(studies: list[Study]) -> pd.DataFrame:
    """Each table that something was trained on, once."""
    lines = {}
    for study in studies:
        for table in (entry.run.data[0].table for entry in study.entries if entry.record):
            if table.key not in lines and (audit := study.audits.get(table.key)):
                lines[table.key] = {"Dataset": _title(study, table, audit)} | _cells(audit)
    frame = pd.DataFrame(lines.values())
    return frame.loc[:, frame.ne("–").any()]
