"""Why a record is left out of the report after an upgrade, and the setting that keeps it."""

import json
from collections import Counter

from pipeline.config.base import flat
from pipeline.config.plan_files import Run, with_members
from pipeline.config.registry import users_classes
from pipeline.config.used_settings import read_keys, supported_keys
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT
from pipeline.datasets.table import DRAWN, table_hash
from pipeline.datasets.user.checked import checked_table
from pipeline.migrations.formats import FIRST_DEFAULTS, is_unplaced
from pipeline.migrations.placing import Placer
from pipeline.runs.files import RunFiles
from pipeline.runs.record import Record
from pipeline.store.digests import changed_inputs
from pipeline.store.files import is_ours

_NEW_DEFAULTS = {"text.length", "text.vectors", "features.levels", *flat(FIRST_DEFAULTS)}
_READ_OTHERWISE = {
    "revision/encoder/deep_images": "DICOM and images of over 8 bits are scaled otherwise",
    "revision/predictions": "its file of predictions is read again, as `score` reads it",
    "files beside the predictions": "its file of predictions is read again, with those beside it",
    "revision/tokenizer": "each Chinese character is now a word",
}


def _differing(record: Record, run: Run) -> dict[str, object]:
    """The record's value of each setting that the run reads, and has another value of."""
    now = flat(run.settings.model_dump(mode="json"))
    read = supported_keys(run.settings) if run.settings.trained else read_keys(run.settings)
    then = {key: x for key, x in flat(record.settings).items() if key in read or "options." in key}
    return {key: x for key, x in then.items() if now.get(key, x) != x}


def _table_cause(placer: Placer, record: Record) -> str | None:
    if record.dataset not in placer.user_datasets.here:
        return None
    table = checked_table(placer.project, record.dataset)
    if table_hash(table) == record.data[record.dataset].hash:
        return None
    unit, entry = table.attrs.get(DRAWN), placer.params.datasets[record.dataset]
    if unit not in (None, "image") and not entry.split_by:
        return (
            f"the split of {record.dataset} now keeps each {unit} whole. `split_by: image` in its "
            "entry gives the earlier split; then upgrade again"
        )
    return (
        f"the rows of {record.dataset} are not those that it had. If you have not edited them, "
        "they are read otherwise now: CHANGELOG.md lists how, and no setting keeps the run"
    )


def _cause(placer: Placer, record: Record, runs: list[Run]) -> str | None:
    """`runs` are the planned ones that lack a record. None for a run that the user has dropped."""
    if run := next((run for run in runs if run.id == record.id), None):
        changed = changed_inputs(record.made_from, run.scored_on([]).made_from)
        causes = [
            text for key, text in _READ_OTHERWISE.items() if any(x.endswith(key) for x in changed)
        ]
        return f"{' and '.join(causes) or f'its {changed[0]} differs'}. No setting keeps the run"
    if record.settings.get("ensemble"):
        is_lacking = any(run.members for run in runs)
        return "it is an ensemble, and one of its members is left out" if is_lacking else None
    alike = [run for run in runs if (run.dataset, run.seed) == (record.dataset, record.seed)]
    alike = [run for run in alike if _differing(record, run).keys() <= _NEW_DEFAULTS]
    if is_unplaced(record.made_from):
        if record.dataset.removesuffix(BUILT) not in placer.refs.datasets or not placer.profile:
            return "params.yaml no longer has its dataset or its profile"
        if cause := _table_cause(placer, record):
            return cause
    if run := min(alike, key=lambda run: len(_differing(record, run)), default=None):
        if run.settings.features.levels and not record.settings["features"].get("levels"):
            return f"{_READ_OTHERWISE['revision/encoder/deep_images']}. No setting keeps the run"
        if stated := ", ".join(
            f"`{x}: {json.dumps(y)}`" for x, y in _differing(record, run).items()
        ):
            return f"a default has changed. State {stated} in the row {run.row} to keep the run"
        if classes := " and ".join(users_classes(run.settings)):
            return (
                f"{classes} has another digest: it has been edited, or it has a file or a constant "
                "that did not count before. Only undoing an edit keeps the run"
            )
    if is_unplaced(record.made_from):
        return "its images, code or model folder are not today's. Restore them, and upgrade again"
    return None


def explain_lost_records(placer: Placer) -> None:
    project = placer.project
    planned = with_members(run for study in placer.studies for run in study.runs)
    lacking = [run for run in planned if not RunFiles.of(project, run).current_record()]
    kept = {run.id for run in planned} - {run.id for run in lacking}
    folders = {project.with_visibility(private).records for private in (False, True)}
    paths = (path for folder in sorted(folders) for path in sorted(folder.glob("*.json")))
    records = [Record.read(x) for x in paths if x.stem not in kept and is_ours(x)]
    causes = Counter(_cause(placer, record, lacking) for record in records)
    for cause, count in causes.items():
        if cause:
            say(f"{project.profile}: records that the report leaves out: {count:,}, since {cause}.")
