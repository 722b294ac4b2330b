"""The runs behind a study's numbers: one group for each row on each dataset."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.base import flat
from pipeline.config.used_settings import read_keys
from pipeline.reporting.frame import own_scores, select
from pipeline.reporting.measured import Entry
from pipeline.reporting.repeats import change_note
from pipeline.reporting.studies import Study, marked
from pipeline.reporting.tables.row_notes import settings_text
from pipeline.reporting.tables.scores import anchor
from pipeline.reporting.words import heading
from pipeline.scoring.selection import ORACLE

_SHOWN = ["accuracy", "iou", "iou_published"]


@dataclass(frozen=True)
class RunLine:
    """`held_out` and `oracle` are its scores in words. `record` is a path from the page."""

    seed: int
    id: str
    held_out: str
    oracle: str
    record: str
    command: str
    about: str


@dataclass(frozen=True)
class RunGroup:
    anchor: str
    title: str
    settings: str
    lines: list[RunLine]


def _about(study: Study, entry: Entry) -> str:
    record = entry.record
    assert record is not None
    sentences = []
    if entry.run.members:
        sentences.append(
            "It averages "
            + ", ".join(f"{x.id} ({study.name(x.row)})" for x in entry.run.members)
            + "."
        )
    if trial := entry.robustness:
        sentences.append(f"Accuracy on corrupted images: {trial.corrupted['accuracy'].mean:.1f}.")
    machine = f"{record.hardware['device']}, PyTorch {record.hardware['torch']}"
    sentences.append(f"{record.seconds:,.0f} s on {machine}, at commit {record.commit}.")
    if change := change_note(study, entry):
        sentences.append(f"It replaced an earlier record. {change}")
    return " ".join(sentences)


def _command(study: Study, entry: Entry) -> str:
    if entry.run.members or entry.run.predictions:
        return ""
    cell = study.plan.cell(entry.run)
    return shlex.join(["medvqa-repro", "try", cell, "--profile", study.project.profile])


def _score_texts(study: Study) -> dict[tuple[str, bool], str]:
    """By run, and by whether they are the oracle's."""
    scores = select(own_scores(study.scores), metric=_SHOWN)
    parts: dict[tuple[str, bool], dict[str, str]] = {}
    for line in scores.itertuples():
        if line.held_out or line.selection == ORACLE:
            texts = parts.setdefault((line.run_id, line.selection == ORACLE), {})
            texts["epoch"] = f"epoch {line.step}" if line.step else ""
            texts[line.metric] = f"{heading(line.metric)} {line.value:.1f}"
    return {
        key: ", ".join(filter(None, map(x.get, [*_SHOWN, "epoch"]))) for key, x in parts.items()
    }


def run_groups(study: Study, folder: Path) -> list[RunGroup]:
    """`folder` is the page's."""
    texts = _score_texts(study)
    groups = dict[str, RunGroup]()
    for entry in (entry for entry in study.entries if entry.record):
        run = entry.run
        if anchor(entry) not in groups:
            values = flat(run.settings.model_dump(mode="json"))
            read = read_keys(run.settings, study.datasets[run.dataset].built)
            settings = settings_text(
                {key: x for key, x in values.items() if key in read or key.startswith("options.")}
            )
            title = marked(f"{study.name(run.row)} on {study.title(run.dataset)}", run.synthetic)
            groups[anchor(entry)] = RunGroup(anchor(entry), title, settings, [])
        held_out = texts.get((run.id, False), entry.state)
        oracle = texts.get((run.id, True), "–")
        record = Path(os.path.relpath(entry.path, folder)).as_posix()
        line = RunLine(
            run.seed, run.id, held_out, oracle, record, _command(study, entry), _about(study, entry)
        )
        groups[anchor(entry)].lines.append(line)
    return list(groups.values())
