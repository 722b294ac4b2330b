"""Reading a file of format 1 as one of format 2.

Format 1 kept no `made_from`. What it kept in its place goes there under the keys below, so that
nothing is lost and nothing counts as fresh until `upgrade` has worked out its true inputs.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline.errors import UserError

OWN_CODE, SHARED_CODE = "format 1/own code", "format 1/shared code"
FINISHED = "format 1/finished"
"""When the record that a measurement describes was made."""
CODE = "format 1/code"
"""Of the metrics, the corruptions or the training loop that made it."""

FIRST_DEFAULTS: dict[str, dict[str, Any]] = {
    "bert": {"markers": False, "initial_scale": None},
    "fusion": {"normalise": False},
}
"""The settings whose defaults were others in format 1."""

Data = dict[str, Any]


def is_unplaced(made_from: dict[str, str]) -> bool:
    """Whether `upgrade` has still to work out the inputs."""
    return any(key.startswith("format 1/") for key in made_from)


def upgraded_settings(settings: Data) -> Data:
    """A file from before a setting existed does not state it."""
    groups = {name: values | settings.get(name, {}) for name, values in FIRST_DEFAULTS.items()}
    return settings | groups


def _record(data: Data) -> Data:
    return {
        "made_from": {OWN_CODE: data["own_code"], SHARED_CODE: data["shared_code"]},
        "settings": upgraded_settings(data["settings"]),
    }


def _details(data: Data) -> Data:
    return {"made_from": {FINISHED: data["finished"]}}


def _evidence(data: Data) -> Data:
    """`added` is the names of the added metrics, then one digest of the code of all."""
    added, scores = data.get("added", []), {}
    for key, score in data.get("scores", {}).items():
        is_added = key.rpartition("/")[2] in added
        scores[key] = score | {"made_from": {CODE: " ".join(added)} if is_added else {}}
    return {"made_from": {FINISHED: data["finished"]}, "scores": scores}


def _added_scores(data: Data) -> Data:
    """`made_of` is the record's time, the metrics' names, then one digest of the code of all."""
    finished, *added = data["made_of"]
    metrics = {}
    for name in added[:-1]:
        scores = {
            epoch: {dataset: values[name] for dataset, values in results.items() if name in values}
            for epoch, results in data["scores"].items()
        }
        metrics[name] = {"made_from": {CODE: " ".join(added)}, "scores": scores}
    return {"made_from": {FINISHED: finished}, "metrics": metrics}


def _robustness(data: Data) -> Data:
    return {
        "made_from": {FINISHED: data["finished"], CODE: data.get("code", "")},
        "corruptions": data["sweep"],
    }


def _timing(data: Data) -> Data:
    return {"made_from": {f"{FINISHED}/{run}": time for run, time in data["runs"].items()}}


def _audit(data: Data) -> Data:
    return {"made_from": {CODE: ""}}


def _findings(data: Data) -> Data:
    """Its sentences have no place in today's overview. `report` makes it again."""
    return {"papers": {}}


def _unchanged(data: Data) -> Data:
    return {}


_CHANGES: dict[str, Callable[[Data], Data]] = {
    "Record": _record,
    "Details": _details,
    "Evidence": _evidence,
    "AddedScores": _added_scores,
    "RobustnessScores": _robustness,
    "Timing": _timing,
    "Audit": _audit,
    "Findings": _findings,
    "Contents": _unchanged,
    "Checked": _unchanged,
}


def upgraded(kind: str, data: Data, path: Path) -> Data:
    """`kind` is the document's class. A plan is not converted, since `plan` writes it anew."""
    if kind not in _CHANGES:
        raise UserError(f"{path} is from an earlier release; run `medvqa-repro plan`.")
    return data | _CHANGES[kind](data) | {"format": 2}


def upgraded_notes(notes: Data) -> Data:
    """Those of weights, of a checkpoint, or of pre-trained weights."""
    if "settings" in notes:
        settings = upgraded_settings(notes["settings"])
        return notes | {"settings": settings, "made_from": {}, "models": {}, "cuts_questions": True}
    if "code" in notes:
        return {"outcome": notes["outcome"], "made_from": {CODE: notes["code"]}}
    return notes
