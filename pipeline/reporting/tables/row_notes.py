"""The notes below a table: the size and the weights that each row really had."""

import json
from collections.abc import Iterator

from pipeline.config.common import PIXELS
from pipeline.config.plan_files import Run
from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.console import duration
from pipeline.planning.rows import changed_values
from pipeline.reporting.studies import Study

MEANS = (
    "Scores are in percent: the mean over seeds and, with several, ± their standard deviation. A "
    "difference is taken on the seeds that both rows have, and their number follows it if a row "
    "has more. With several, it has a 95% interval."
)
_EXTRAS = {
    "collapse": "The transport cost and the cosines are means over the last training epoch, on "
    "OTAM's outputs. A cosine near 1 means that a sample's cells, or its words, are all alike.",
    "timing": "A step is the forward and backward pass and the update, on one batch. The solver "
    "alone goes from the cost matrix to its gradient.",
    "flips": "A run flips when the share of “yes” among its answers to the yes/no test questions "
    "crosses a half from one epoch to the next.",
    "calibration": "The calibration error is the mean gap between a held-out answer's probability "
    "and the accuracy of answers like it, in 15 bins. The confident half is the half of the "
    "answers with the highest probabilities.",
}


def _image_input(settings: Settings) -> Iterator[str]:
    features = settings.features
    if features.regions:
        yield "features from region files"
    elif features.encoder == PIXELS:
        yield "{} × {} grey pixels".format(*features.size)
    else:
        yield f"{features.grid} × {features.grid} features from {features.name}"
    if features.finetune:
        yield (
            "all fine-tuned"
            if features.finetune == "all"
            else f"fine-tuned in the last {features.finetune} of its blocks"
        )
    if features.augment.copies:
        yield f"{features.augment.copies} altered copies of each image"


def _conditions(settings: Settings) -> str:
    if settings.made_elsewhere:
        return "made elsewhere, and read from a file"
    if isinstance(settings.ensemble, tuple):
        return f"the mean of the probabilities of {', '.join(settings.ensemble)}"
    if settings.ensemble:
        return f"the mean of {settings.ensemble} seeds, each of {_conditions(settings.single)}"
    if settings.prior:
        return "no image and no training"
    parts = [f"width {settings.width}", f"{settings.train.epochs} epochs", *_image_input(settings)]
    if settings.train.average:
        parts.append("averaged weights")
    if settings.text.encoder:
        parts.append(f"text from {settings.text.encoder}")
    if users_classes(settings):
        parts.append(f"with {' and '.join(users_classes(settings))}")
    return ", ".join(parts + network_of(settings).settings.of(settings).remarks())


def _shown_runs(study: Study) -> list[Run]:
    """The first that has results, of each row on each dataset."""
    runs: dict[tuple[str, str], Run] = {}
    for entry in study.entries:
        if entry.scored:
            runs.setdefault((entry.run.row, entry.run.dataset), entry.run)
    return list(runs.values())


def _row_conditions(study: Study) -> Iterator[str]:
    """A row whose conditions depend on the dataset is listed for each."""
    by_row: dict[str, dict[str, str]] = {}
    for run in _shown_runs(study):
        by_row.setdefault(run.row, {})[run.dataset] = _conditions(run.settings)
    rows: dict[str, list[str]] = {}
    for row, texts in by_row.items():
        for dataset, text in texts.items():
            where = f" on {study.title(dataset)}" if len(set(texts.values())) > 1 else ""
            rows.setdefault(text, []).append(study.name(row) + where)
    for text, names in rows.items():
        yield f"{'All rows' if len(rows) == 1 else '; '.join(dict.fromkeys(names))}: {text}."


def _ensembles(study: Study) -> Iterator[str]:
    firsts = {run.id for run in _shown_runs(study)}
    for entry in study.entries:
        if entry.run.members and entry.record and entry.run.id in firsts:
            yield (
                f"{study.name(entry.run.row)} on {study.title(entry.run.dataset)} is an ensemble "
                f"of {len(entry.run.members)} networks, which took "
                f"{duration(entry.record.seconds / 60)} to train. Every answer runs them all, and "
                "it has only held-out scores."
            )


def notes(study: Study) -> list[str]:
    extras = [text for extra, text in _EXTRAS.items() if extra in study.plan.columns]
    return [MEANS, *extras, *_row_conditions(study), *_ensembles(study), *study.plan.warnings]


def settings_text(values: dict[str, object]) -> str:
    return ", ".join(f"{key} = {json.dumps(x, ensure_ascii=False)}" for key, x in values.items())


def changes(study: Study) -> list[str]:
    """How each row's settings differ from those of the base row on its dataset."""
    datasets: dict[tuple[str, str], dict[str, list[str]]] = {}
    for run in _shown_runs(study):
        base = study.base(run.dataset)
        if base and base != run.row and run.settings.single.trained:
            other = study.by_dataset[run.dataset][base][0].run
            text = settings_text(changed_values(run.settings, other.settings)) or "none"
            datasets.setdefault((run.row, base), {}).setdefault(text, []).append(run.dataset)
    lines = []
    for (row, base), texts in datasets.items():
        for text, names in texts.items():
            where = f" on {', '.join(map(study.title, names))}" if len(texts) > 1 else ""
            lines.append(f"{study.name(row)}{where}, against {study.name(base)}: {text}")
    return lines
