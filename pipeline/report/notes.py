"""The sentences around a table: about each dataset, about its rows, and on what has not run."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from pipeline.console import duration
from pipeline.report.words import capital, counted, listed, settings_text, signed
from pipeline.results.frames import ORACLE, SCORE, DatasetLine, RunLine, select
from pipeline.results.papers import rank_correlation
from pipeline.results.study import StudyResults

WIDE_GAP = 10  # points between the oracle and the held-out score, past which we say why
LOPSIDED = 2  # one of yes and no is over so many times as common as the other
MOST_NAMES = 4
GPU_MINUTES = 2 * 24 * 60  # of one core, past which a CPU is no real choice
MEANS = (
    "Scores are in percent: the mean over seeds and, with several, ± their standard deviation. A "
    "difference is taken on the seeds that both rows have, and their number follows it if a row "
    "has more. With several, it has a 95% interval."
)
_EXTRAS = {
    "cost": "Training time is a run's wall time on its own machine, with each epoch's scoring. "
    "FLOPs are those of the matrix products in one forward pass, without the frozen encoders.",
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


def _distinct_runs(study: StudyResults, data: DatasetLine) -> list[Any]:
    return list({run.run_id: run for run in study.scored_runs(data.dataset)}.values())


def scope(data: DatasetLine) -> str:
    """What the intervals hold for, where the images come from few videos or patients."""
    if data.folds_by_video:
        return "Each fold tests on other videos, and the folds are the units of an interval."
    if data.few_patients:
        return f"Its scores and intervals hold only for the {data.few_patients} that it tests on."
    return ""


def _oracle_gap(study: StudyResults, data: DatasetLine) -> str:
    runs = [run for run in _distinct_runs(study, data) if run.flips is not None]
    if not (data.changed_priors and runs):
        return ""
    scores = select(study.scores, dataset=data.dataset, metric="accuracy", kind=SCORE)
    oracle = select(scores, selection=ORACLE).groupby("row")["value"].mean()
    gap = (oracle - select(scores, held_out=True).groupby("row")["value"].mean()).max()
    counts = {"yes": 0, "no": 0} | data.tables[runs[0].hashes[data.dataset]]["questions"]
    rare, common = sorted(("yes", "no"), key=counts.__getitem__)
    if not gap >= WIDE_GAP or counts[common] <= LOPSIDED * counts[rare]:
        return ""
    return (
        f"The oracle lies up to {gap:.0f} points above the held-out score. "
        f"The {data.split} set has {counts[common]:,} “{common}” to {counts[rare]:,} “{rare}”, "
        f"and training favours “{rare}”. "
        "A run's usual answer can flip between the two from epoch to epoch, as it does in "
        f"{sum(run.flips > 0 for run in runs)} of these {len(runs)} runs, and the oracle picks an "
        "epoch at which it happens to suit those questions."
    )


def lead(study: StudyResults, data: DatasetLine) -> list[str]:
    """What a reader must know before the dataset's numbers."""
    sentences = ["" if data.synthetic else data.about, scope(data), _oracle_gap(study, data)]
    if data.other_counts:
        sentences.append(
            "The paper has {} questions, and these files {}.".format(*data.other_counts)
        )
    return list(filter(None, sentences))


def _source(study: StudyResults, data: DatasetLine) -> Iterator[str]:
    if table := study.published:
        same = data.dataset in table.datasets and not data.synthetic
        other = f", on other data: the real {study.data_title(table.nearest(data.dataset))}"
        yield f"Published figures are from {table.source}{'' if same else other}."
    if (correlation := rank_correlation(study, data.dataset)) is not None:
        yield f"Our oracle accuracies' rank correlation with them is {signed(correlation, 2)}."


def _splits(study: StudyResults, data: DatasetLine) -> Iterator[str]:
    """The split's sizes and hash, since other papers give other splits the same names."""
    if folds := {run.fold for run in study.scored_runs(data.dataset)} - {None}:
        tested = sum(table["sizes"]["test"] for table in data.tables.values())
        yield f"Each run has one fold; {len(folds)} folds test {tested:,} rows between them."
        return
    for name, table in data.tables.items():
        sizes = (f"{n:,} {data.split if x == 'test' else x}" for x, n in table["sizes"].items())
        yield f"{', '.join(sizes)} rows (hash {name})."
        kinds = [f"{n:,} {kind}" for kind, n in table["questions"].items() if kind != "all"]
        if kinds and len(data.tables) == 1:
            yield f"{data.split.capitalize()} questions: {', '.join(kinds)}."


def _leaks(study: StudyResults, data: DatasetLine) -> Iterator[str]:
    if not (audits := data.audits.values()):
        return
    ceiling = fmean(100 - 100 * x["unseen_answers"] / x["rows"]["test"] for x in audits)
    if ceiling < 100 and data.pictures:  # with votes, there is no such ceiling
        yield f"Answers that no training row has cap a classifier at {ceiling:.1f}."
    if shared := max(audit["shared_patients"] or 0 for audit in audits):
        yield f"{shared:,} of the test set's patients {'are' if shared > 1 else 'is'} in train too."


def _replies(study: StudyResults, data: DatasetLine) -> Iterator[str]:
    runs: list[Any] = [x for x in study.scored_runs(data.dataset) if x.kind in ("file", "model")]
    for run in runs:
        unanswered = f"no answer to {run.facts['unanswered']:,.0f} of the questions"
        if run.kind == "file":
            yield (
                f"{run.name} was made elsewhere: {Path(run.file).name} "
                f"(SHA-256 {run.settings['made_elsewhere'][:12]}), with {unanswered}."
            )
        else:
            cut = f"{run.facts['cut_off']:,.0f} of its replies were cut off"
            yield f"{run.name} gave {unanswered}, and {cut}."
        if unread := run.facts.get("unread"):
            yield f"In {unread:,.0f} of its replies, no choice or no yes or no could be read."
    if runs:
        yield (
            "“Accuracy, as read” compares it fairly with the classifiers, since plain accuracy "
            "counts “No.” as wrong."
        )


def _training_facts(study: StudyResults, data: DatasetLine) -> Iterator[str]:
    runs = _distinct_runs(study, data)
    if runs[0].dataset != data.dataset:
        yield f"Trained on {study.data_title(runs[0].dataset)}."
        return
    if weights := [
        x for run in runs for name, x in run.facts.items() if name.startswith("dlr_weight")
    ]:
        yield f"DLR's weights range from {min(weights):.3f} to {max(weights):.3f}."
    covered = {
        x.settings["text.vectors"]: x.facts for x in runs if "vector_coverage_train" in x.facts
    }
    for name, facts in covered.items():
        yield (
            f"The vectors of {Path(name).name} cover {facts['vector_coverage_train']:.1f}% of the "
            f"words in the training questions, and {facts['vector_coverage_test']:.1f}% in the "
            f"{data.split} questions."
        )
    if skipped := sum(sum(x.history.get("train/count_one_answer_batches", [])) for x in runs):
        yield (
            f"Batches with only one answer, whose contrastive loss is skipped: {skipped:,.0f} in "
            "all these runs. CEDO's released code dies on such a batch."
        )


def _times(study: StudyResults, data: DatasetLine) -> Iterator[str]:
    for number, timing in enumerate(data.timings):
        machine = "{device}, {precision}, threads: {threads}".format(**timing["hardware"])
        if number:
            steps = (f"{study.row_name(row)} {x:,.1f} ms" for row, x in timing["step_ms"].items())
            yield f"Timed apart ({timing['size']}; {machine}), so compare only: {listed(steps)}."
            continue
        yield (
            f"Times are medians of {timing['rounds']} rounds, in which the rows took turns in one "
            f"process ({machine})."
        )
        yield f"Size of the timed models: {timing['size']}."


def about(study: StudyResults, data: DatasetLine) -> list[str]:
    """The small print under the dataset's numbers."""
    parts = (_source, _splits, _leaks, _replies, _training_facts, _times)
    return [sentence for part in parts for sentence in part(study, data)]


def _first_scored_runs(study: StudyResults) -> list[RunLine]:
    """Of each row on each dataset."""
    firsts: dict[tuple[str, str], RunLine] = {}
    for run in (run for run in study.run_lines if run.scored):
        firsts.setdefault((run.row, run.dataset), run)
    return list(firsts.values())


def budget(study: StudyResults) -> str:
    """How many trials its rows had. Empty if it has no search."""
    counts = Counter((trial.row, trial.dataset) for trial in study.trials)
    if not counts:
        return ""
    trained = {(run.row, run.dataset) for run in study.run_lines if run.kind == "network"}
    by_count: dict[int, dict[str, None]] = {}
    for row, dataset in sorted(trained | set(counts), key=lambda cell: study.rows.index(cell[0])):
        by_count.setdefault(counts[row, dataset], {})[study.row_name(row)] = None
    parts = (
        f"{counted(count, 'trial')} {'each ' * (len(names) > 1)}for {listed(names)}"
        for count, names in by_count.items()
    )
    return f"Settings were chosen on validation data, on each dataset, from {'; '.join(parts)}."


def _search_notes(study: StudyResults) -> list[str]:
    choices = [
        f"Chosen for {x.name} on {study.data_title(x.dataset)}: {settings_text(x.values)}."
        for x in study.trials
        if x.chosen
    ]
    return [budget(study), *choices] if study.trials else []


def footnotes(study: StudyResults) -> list[str]:
    """How to read the table, and the size and the inputs that each row really had."""
    runs = _first_scored_runs(study)
    rows_by_setup: dict[str, list[str]] = {}
    for run in runs:
        varies = any(other.row == run.row and other.setup != run.setup for other in runs)
        where = f" on {study.data_title(run.dataset)}" if varies else ""
        rows_by_setup.setdefault(run.setup, []).append(run.name + where)
    setups = [
        f"{'All rows' if len(rows_by_setup) == 1 else '; '.join(dict.fromkeys(names))}: {setup}."
        for setup, names in rows_by_setup.items()
    ]
    ensembles = [
        f"{run.name} on {study.data_title(run.dataset)} is an ensemble of {len(run.members)} "
        f"networks, which took {duration(run.seconds / 60)} to train. Every answer runs them all, "
        "and it has only held-out scores."
        for run in runs
        if run.kind == "ensemble"
    ]
    extras = [text for extra, text in _EXTRAS.items() if extra in study.columns]
    return [MEANS, *_search_notes(study), *extras, *setups, *ensembles, *study.warnings]


def changes(study: StudyResults) -> list[str]:
    """How each row's settings differ from those of the base row on its dataset."""
    datasets: dict[tuple[str, str], dict[str, list[str]]] = {}
    for run in _first_scored_runs(study):
        if run.versus_base is not None:
            rows, text = (
                (run.row, str(study.data[run.dataset].base)),
                settings_text(run.versus_base),
            )
            datasets.setdefault(rows, {}).setdefault(text or "none", []).append(run.dataset)
    lines = []
    for (row, base), texts in datasets.items():
        for text, names in texts.items():
            where = f" on {', '.join(map(study.data_title, names))}" if len(texts) > 1 else ""
            lines.append(f"{study.row_name(row)}{where}, against {study.row_name(base)}: {text}")
    return lines


def _row_names(study: StudyResults, rows: list[str]) -> str:
    return (
        listed(map(study.row_name, rows)) if len(rows) <= MOST_NAMES else counted(len(rows), "row")
    )


def _unrecorded_rows(study: StudyResults, dataset: str) -> str:
    recorded: dict[str, list[bool]] = {}
    for run in (run for run in study.run_lines if dataset in run.test_sets):
        recorded.setdefault(run.row, []).append(bool(run.record))
    unstarted = [row for row, seeds in recorded.items() if not any(seeds)]
    if len(unstarted) == len(recorded):
        return "every row"
    parts = [_row_names(study, unstarted)] if unstarted else []
    if unfinished := [row for row, seeds in recorded.items() if any(seeds) and not all(seeds)]:
        unit = "folds" if study.data[dataset].folds else "seeds"
        parts.append(f"further {unit} of {_row_names(study, unfinished)}")
    return ", and ".join(parts)


def _not_run(study: StudyResults) -> str:
    titles: dict[str, list[str]] = {}
    runs = [run for run in study.run_lines if run.dataset not in study.on_request]
    for dataset in dict.fromkeys(run.dataset for run in runs):
        if rows := _unrecorded_rows(study, dataset):
            titles.setdefault(rows, []).append(study.data_title(dataset))
    if not titles:
        return ""
    minutes = {x: y for run in runs if not run.record for x, y in run.minutes.items()}
    what = "; ".join(f"{rows} on {listed(datasets)}" for rows, datasets in titles.items())
    total, waiting = sum(minutes.values()), {run.dataset for run in runs if not run.record}
    sentences = [f"Not run: {what}."]
    sentences += [
        f"{data.title} needs a sign-up at {data.sign_up}; “dvc repro” says where its files go."
        for data in study.data.values()
        if data.sign_up and data.dataset in waiting and not data.synthetic
    ]
    if total > GPU_MINUTES:
        sentences.append("Training needs a GPU; “medvqa-repro plan” estimates its time on yours.")
    else:
        sentences.append(f"Training takes about {duration(total)} of one core.")
    return " ".join(sentences)


def _left_out(study: StudyResults) -> Iterator[str]:
    if study.left_out:
        yield f"This profile leaves out {listed(map(study.data_title, study.left_out))}."
    rows: dict[tuple[str, str], list[str]] = {}
    for row, absence in study.absent.items():
        rows.setdefault((absence.state, absence.cause), []).append(row)
    for (state, cause), names in rows.items():
        yield f"{capital(state)}: {_row_names(study, names)} ({cause})."


def _faults(study: StudyResults) -> Iterator[str]:
    """A cause may quote private data, so none is given."""
    for run in study.run_lines:
        where = f"{run.name} on {study.data_title(run.dataset)}, seed {run.seed},"
        unscored = [study.data_title(name) for name in run.test_sets if name not in run.scored]
        if run.state == "diverged":
            yield f"{where} diverged: its loss stopped being finite."
        elif run.state == "failed":
            yield f"{where} failed; “dvc repro” says why."
        elif run.record and unscored:
            yield f"{where} is not scored on {listed(unscored)}."


def missing(study: StudyResults) -> dict[str, Any]:
    """What the study lacks. `settings` are the lines of params.yaml that would train it."""
    text = _not_run(study)
    return {
        "text": text,
        "settings": [f"profile: {study.project.profile}", f"only: [{study.name}]"] if text else [],
        "left_out": " ".join(_left_out(study)),
        "faults": list(_faults(study)),
    }
