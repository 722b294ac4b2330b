"""The sentences above one dataset's part of a table."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.claims.numbers import ranking
from pipeline.reporting.frame import SCORE, select
from pipeline.reporting.measured import Entry, few_patients
from pipeline.reporting.published import published
from pipeline.reporting.studies import Study
from pipeline.reporting.words import signed
from pipeline.runs.record import Record
from pipeline.scoring.selection import ORACLE, flips

WIDE_GAP = 10  # points between the oracle and the held-out score, past which we say why
LOPSIDED = 2  # one of yes and no is over so many times as common as the other


def _entries(study: Study, dataset: str) -> list[Entry]:
    return [x for seeds in study.by_dataset[dataset].values() for x in seeds if dataset in x.scored]


def _records(study: Study, dataset: str) -> list[Record]:
    return list({x.run.id: x.record for x in _entries(study, dataset) if x.record}.values())


def _oracle_gap(study: Study, dataset: str) -> Iterator[str]:
    scores = select(study.scores, dataset=dataset, metric="accuracy", kind=SCORE)
    oracle = scores[scores["selection"] == ORACLE]
    held_out = scores[scores["held_out"]]
    gap = (oracle.groupby("row")["value"].mean() - held_out.groupby("row")["value"].mean()).max()
    records = [record for record in _records(study, dataset) if flips(record.history) is not None]
    if not (study.datasets[dataset].changed_priors and gap >= WIDE_GAP and records):
        return
    counts = records[0].data[dataset].questions
    rare, common = sorted(("yes", "no"), key=lambda answer: counts.get(answer, 0))
    if counts.get(common, 0) <= LOPSIDED * counts.get(rare, 0):
        return
    flipping = sum(bool(flips(record.history)) for record in records)
    yield (
        f"The oracle lies up to {gap:.0f} points above the held-out score. The "
        f"{study.split(dataset)} set has {counts[common]:,} “{common}” to "
        f"{counts.get(rare, 0):,} “{rare}”, and training favours “{rare}”. A run's usual answer "
        f"can flip between the two from epoch to epoch, as it does in {flipping} of these "
        f"{len(records)} runs, and the oracle picks an epoch at which it happens to suit those "
        "questions."
    )


def scope(study: Study, dataset: str) -> str:
    """What the intervals hold for, where the images come from few videos or patients."""
    if study.datasets[dataset].fold_patients:
        return "Each fold tests on other videos, and the folds are the units of an interval."
    if few := few_patients(_entries(study, dataset), dataset):
        return f"Its scores and intervals hold only for the {few} that it tests on."
    return ""


def lead(study: Study, dataset: str) -> list[str]:
    described = "" if study.generated(dataset) else study.datasets[dataset].about
    return [*filter(None, [described, scope(study, dataset)]), *_oracle_gap(study, dataset)]


def _source(study: Study, dataset: str) -> Iterator[str]:
    if paper := published().get(study.plan.name):
        same = dataset in paper.datasets and not study.generated(dataset)
        where = (
            "" if same else f", on other data: the real {DATASETS[paper.nearest(dataset)].title}"
        )
        yield f"Published figures are from {paper.source}{where}."
    if (correlation := ranking(study, dataset)) is not None:
        yield f"Our oracle accuracies' rank correlation with them is {signed(correlation, 2)}."


def _splits(study: Study, dataset: str) -> Iterator[str]:
    """The split's sizes and hash, since other papers give other splits the same names."""
    summaries = {x.data[dataset].hash: x.data[dataset] for x in _records(study, dataset)}
    if folds := {entry.run.fold for entry in _entries(study, dataset)} - {None}:
        tested = sum(summary.sizes["test"] for summary in summaries.values())
        yield f"Each run has one fold; {len(folds)} folds test {tested:,} rows between them."
        return
    scored = study.split(dataset)
    for name, summary in summaries.items():
        sizes = (
            f"{count:,} {scored if split == 'test' else split}"
            for split, count in summary.sizes.items()
        )
        yield f"{', '.join(sizes)} rows (hash {name})."
        kinds = [f"{count:,} {kind}" for kind, count in summary.questions.items() if kind != "all"]
        if kinds and len(summaries) == 1:
            yield f"{scored.capitalize()} questions: {', '.join(kinds)}."


def _leaks(study: Study, dataset: str) -> Iterator[str]:
    runs = [entry.run for entry in _entries(study, dataset) if entry.run.dataset == dataset]
    audits = [
        study.audits[key] for key in {run.data[0].table.key for run in runs} & {*study.audits}
    ]
    if not audits:
        return
    ceiling = fmean(100 - 100 * audit.unseen_answers / audit.rows["test"] for audit in audits)
    if ceiling < 100 and study.datasets[dataset].pictures:  # with votes, there is no such ceiling
        yield f"Answers that no training row has cap a classifier at {ceiling:.1f}."
    if shared := max(audit.shared_patients or 0 for audit in audits):
        yield f"{shared:,} of the test set's patients {'are' if shared > 1 else 'is'} in train too."


def _rows_from_files(study: Study, dataset: str) -> Iterator[str]:
    entries = [entry for entry in _entries(study, dataset) if entry.run.predictions]
    for entry in entries:
        assert entry.run.predictions and entry.record
        file = Path(entry.run.predictions.label).name
        content = str(entry.run.settings.made_elsewhere)[:12]
        yield (
            f"{study.name(entry.run.row)} was made elsewhere: {file} (SHA-256 {content}), with no "
            f"answer to {entry.record.facts['unanswered']:,.0f} of the questions."
        )
    if entries:
        yield (
            "“Accuracy, as read” compares it fairly with the classifiers, since plain accuracy "
            "counts “No.” as wrong."
        )


def _training_facts(study: Study, dataset: str) -> Iterator[str]:
    records = _records(study, dataset)
    if records[0].dataset != dataset:
        yield f"Trained on {study.title(records[0].dataset)}."
        return
    if weights := [
        x for record in records for name, x in record.facts.items() if name.startswith("dlr_weight")
    ]:
        yield f"DLR's weights range from {min(weights):.3f} to {max(weights):.3f}."
    covered = {
        x.settings["text"]["vectors"]: x.facts
        for x in records
        if "vector_coverage_train" in x.facts
    }
    for name, facts in covered.items():
        yield (
            f"The vectors of {Path(name).name} cover {facts['vector_coverage_train']:.1f}% of the "
            f"words in the training questions, and {facts['vector_coverage_test']:.1f}% in the "
            f"{study.split(dataset)} questions."
        )
    if skipped := sum(sum(x.history.get("train/count_one_answer_batches", [])) for x in records):
        yield (
            f"Batches with only one answer, whose contrastive loss is skipped: {skipped:,.0f} in "
            "all these runs. CEDO's released code dies on such a batch."
        )


def _times(study: Study, dataset: str) -> Iterator[str]:
    if timing := study.timings.get(dataset):
        machine = "{device}, {precision}, threads: {threads}".format(**timing.hardware)
        yield (
            f"Times are medians of {timing.rounds} rounds, in which the rows took turns in one "
            f"process ({machine})."
        )
        if timing.full_size:
            yield "The timed models have the published size."


def about(study: Study, dataset: str) -> list[str]:
    parts = (_source, _splits, _leaks, _rows_from_files, _training_facts, _times)
    return [sentence for part in parts for sentence in part(study, dataset)]
