"""The sentences around a table: which data, which sizes and which weights stand behind it."""

import json
from pathlib import Path
from statistics import fmean

from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import PIXELS, Settings
from pipeline.datasets.catalogue import DATASETS
from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.reporting.published import published
from pipeline.reporting.results import Entry, StudyResults

_FAIR = (
    "“Accuracy, as read” is the score that compares it fairly with the classifiers, since plain "
    "accuracy counts “No.” as wrong."
)
_EXTRAS = {
    "collapse": "The transport cost and the cosines are means over the last training epoch, on "
    "OTAM's outputs. A cosine near 1 means that a sample's cells, or its words, are all alike.",
    "timing": "A step is the forward and backward pass and the update, on one batch. The solver "
    "alone goes from the cost matrix to its gradient.",
    "flips": "A run flips when the share of “yes” among its answers to the yes/no test questions "
    "crosses a half from one epoch to the next.",
}


def _splits(dataset: str, entries: list[Entry]) -> list[str]:
    """The split's sizes and hash, since other papers give other splits the same names."""
    found = {
        summary.hash: summary
        for entry in entries
        if entry.record and (summary := entry.record.data.get(dataset))
    }
    if folds := {x.run.fold for x in entries if x.record} - {None}:
        tested = sum(summary.sizes["test"] for summary in found.values())
        return [f"Each run has one fold; {len(folds)} folds test {tested:,} rows between them."]
    sentences = [
        ", ".join(f"{count:,} {split}" for split, count in summary.sizes.items())
        + f" rows (hash {name})."
        for name, summary in found.items()
    ]
    if len(found) == 1:
        kinds = {k: n for k, n in next(iter(found.values())).questions.items() if k != "all"}
        if kinds:
            sentences.append(
                "Test questions: " + ", ".join(f"{n:,} {k}" for k, n in kinds.items()) + "."
            )
    return sentences


def _ranges(results: StudyResults, dataset: str) -> list[str]:
    """How far each sweep moves each row's accuracy, on the seeds that all its values have."""
    means: dict[tuple[str, str], dict[bool, list[float]]] = {}
    alike = results.like_with_like()
    for row, records in alike.records(list(results.plan.points)).get(dataset, {}).items():
        point = results.plan.points[row]
        for rule in {held_out(records[0].selected), ORACLE} & {*records[0].selected}:
            mean = fmean(x.metrics(rule, dataset)["accuracy"] for x in records)
            means.setdefault((point.row, point.key), {}).setdefault(rule == ORACLE, []).append(mean)
    sentences = []
    for (row, key), found in means.items():
        ranges = {oracle: f"{min(x):.1f} to {max(x):.1f}" for oracle, x in found.items()}
        oracle = f" (oracle: {ranges[True]})" if True in ranges else ""
        sentences.append(
            f"Over {key}, {results.name(row)} has an accuracy of {ranges[False]}{oracle}."
        )
    if sentences and len(alike.entries) < len(results.entries):
        sentences.append("Ranges use only the seeds that all values have.")
    return sentences


def _coverage(dataset: str, entries: list[Entry]) -> str:
    """Of each set of word vectors that the rows have."""
    found = {
        entry.run.settings.text.vectors: entry.record.facts
        for entry in entries
        if entry.record and entry.run.settings.text.vectors and entry.run.dataset == dataset
    }
    return " ".join(
        f"The vectors of {name} cover {facts['vector_coverage_train']:.1f}% of the words in the "
        f"training questions, and {facts['vector_coverage_test']:.1f}% in the test questions."
        for name, facts in found.items()
        if "vector_coverage_train" in facts
    )


def _ceiling(results: StudyResults, dataset: str, entries: list[Entry]) -> list[str]:
    keys = {x.run.data[0].table.key for x in entries if x.run.dataset == dataset}
    if dataset == "vqa-ce" or not (audits := [results.audits[x] for x in keys & {*results.audits}]):
        return []  # with ten answers to a question, an unseen consensus is no ceiling
    ceiling = fmean(100 - 100 * x.unseen_answers / x.rows["test"] for x in audits)
    text = f"Test answers that no training row has cap a classifier at {ceiling:.1f}."
    return [text] * (ceiling < 100)


def _source(results: StudyResults, dataset: str) -> list[str]:
    if (paper := published().get(results.plan.name)) is None:
        return []
    other = dataset not in paper.datasets or results.generated(dataset)
    where = f", on other data: the real {DATASETS[paper.nearest(dataset)].title}" * other
    return [f"Published figures are from {paper.source}{where}."]


def _files(results: StudyResults, entries: list[Entry]) -> list[str]:
    sentences = [
        f"{results.name(x.run.row)} was made elsewhere: {Path(x.run.predictions.label).name} "
        f"(SHA-256 {str(x.run.settings.made_elsewhere)[:12]}), with no answer to "
        f"{x.record.facts['unanswered']:,.0f} of the questions."
        for x in entries
        if x.run.predictions and x.record
    ]
    return sentences + [_FAIR] * bool(sentences)


def about(results: StudyResults, dataset: str, entries: list[Entry]) -> str:
    sentences = _source(results, dataset) + _splits(dataset, entries)
    sentences += _ceiling(results, dataset, entries) + _files(results, entries)
    if entries and (trained_on := entries[0].run.dataset) != dataset:
        sentences.append(f"Trained on {results.title(trained_on)}.")
    facts = [entry.record.facts for entry in entries if entry.record]
    if weights := [
        x for found in facts for name, x in found.items() if name.startswith("dlr_weight")
    ]:
        sentences.append(f"DLR's weights range from {min(weights):.3f} to {max(weights):.3f}.")
    if covered := _coverage(dataset, entries):
        sentences.append(covered)
    if timing := results.timings.get(dataset):
        sentences.append(
            f"Times are medians of {timing.rounds} rounds, in which the rows took turns in one "
            "process ({device}, {precision}, threads: {threads}).".format(**timing.hardware)
            + " The timed models have the published size." * timing.full_size
        )
    return " ".join(sentences + _ranges(results, dataset))


def _conditions(settings: Settings) -> str:
    """The size and the pretrained weights that a row really had."""
    if settings.made_elsewhere:
        return "made elsewhere, and read from a file"
    if isinstance(settings.ensemble, tuple):
        return f"the mean of the probabilities of {', '.join(settings.ensemble)}"
    if settings.ensemble:
        return f"the mean of {settings.ensemble} seeds, each of {_conditions(settings.single)}"
    if settings.prior:
        return "no image and no training"
    features, parts = (
        settings.features,
        [f"width {settings.width}", f"{settings.train.epochs} epochs"],
    )
    if features.regions:
        parts.append("features from region files")
    elif features.encoder == PIXELS:
        parts.append("{} × {} grey pixels".format(*features.size))
        parts.append(f"{settings.mevf.channels} channels, pre-trained on the training images")
    else:
        parts.append(f"{features.grid} × {features.grid} features from {features.name}")
        if tuned := features.finetune:
            parts.append(
                "all fine-tuned"
                if tuned == "all"
                else f"fine-tuned in the last {tuned} of its blocks"
            )
        if copies := features.augment.copies:
            parts.append(f"{copies} altered copies of each image")
    if settings.train.average:
        parts.append("averaged weights")
    if {"trunk", "bert"} & set(network_of(settings).parts):
        trunk = settings.trunk
        parts.append(f"a {trunk.layers}-layer trunk from {trunk.weights or 'random weights'}")
    if settings.text.encoder:
        parts.append(f"text from {settings.text.encoder}")
    if users_classes(settings):
        parts.append(f"with {' and '.join(users_classes(settings))}")
    if settings.network == "mscd":
        parts.insert(0, "a reconstruction of MSCD, whose paper could not be had")
    if "words" in network_of(settings).parts:
        parts.append(f"words from {settings.text.vectors or 'random embeddings'}")
    return ", ".join(parts)


def _row_settings(results: StudyResults) -> dict[str, Settings]:
    """A row whose settings depend on the dataset is listed for each."""
    found = {}
    for row in results.rows:
        runs = results.plan.first_runs([row])
        if len({run.settings for run in runs}) == 1 or any(run.predictions for run in runs):
            found[results.name(row)] = runs[0].settings
        else:
            found |= {
                f"{results.name(row)} on {results.title(x.dataset)}": x.settings for x in runs
            }
    return found


def changes(results: StudyResults) -> list[str]:
    """How each row's settings differ from those of the base row on its dataset."""
    bases = {
        dataset: rows[base][0].run
        for dataset, rows in results.by_dataset().items()
        if (base := results.base(rows))
    }
    datasets: dict[tuple[str, str], dict[str, list[str]]] = {}
    for run in results.plan.first_runs(results.rows):
        if run.settings.single.trained and (other := bases[run.dataset]).row != run.row:
            unlike = run.settings.unlike(other.settings).items()
            text = ", ".join(f"{key} = {json.dumps(x, ensure_ascii=False)}" for key, x in unlike)
            datasets.setdefault((run.row, other.row), {}).setdefault(text, []).append(run.dataset)
    lines = []
    for (row, against), texts in datasets.items():
        for text, names in texts.items():
            where = f" on {', '.join(map(results.title, names))}" * (len(texts) > 1)
            lines.append(
                f"{results.name(row)}{where}, against {results.name(against)}: {text or 'none'}"
            )
    return lines


def notes(results: StudyResults) -> list[str]:
    plan = results.plan
    found = [
        "Test scores in percent: the mean over seeds and, with several, ± their standard deviation."
    ]
    found += [text for extra, text in _EXTRAS.items() if extra in plan.columns]
    rows: dict[str, list[str]] = {}
    for row, settings in _row_settings(results).items():
        rows.setdefault(_conditions(settings), []).append(row)
    found += [
        f"{'All rows' if len(rows) == 1 else ', '.join(names)}: {conditions}."
        for conditions, names in rows.items()
    ]
    if plan.left_out:
        titles = ", ".join(results.title(name) for name in plan.left_out)
        found.append(f"Not run, because this profile leaves it out: {titles}.")
    if not (plan.runs or plan.left_out):
        found += [f"{results.name(row)}: {why}." for row, why in plan.absent.items()]
    return found + plan.warnings
