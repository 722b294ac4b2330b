"""The robustness trial's table, and robustness.csv."""

from collections.abc import Callable, Iterator

from pipeline.features.corruptions import BLANK
from pipeline.measurement.robustness.scores import CLEAN, SHUFFLED, RobustnessScores
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import Block, Cell, Line, Table, marked
from pipeline.reporting.tables.columns import Column

ROBUSTNESS_COLUMNS = (
    *("study", "row", "run_id", "dataset", "seed"),
    *("condition", "severity", "metric", "value", "unit"),
)
METRIC_NAMES = {"accuracy": "Accuracy", "iou": "IoU"}
_FIGURES: dict[str, tuple[str, Callable[[RobustnessScores, str], float]]] = {
    CLEAN: ("Clean", lambda x, metric: x.at(CLEAN, metric)),
    "corrupted": ("Corrupted", lambda x, metric: x.corrupted[metric].mean),
    "drop": ("Mean drop", lambda x, metric: x.at(CLEAN, metric) - x.corrupted[metric].mean),
    SHUFFLED: ("Shuffled", lambda x, metric: x.at(SHUFFLED, metric)),
    BLANK: ("Blank", lambda x, metric: x.at(BLANK, metric)),
}
Seeds = dict[str, RobustnessScores]
"""By run."""


def robustness_rows(results: StudyResults) -> Iterator[tuple[object, ...]]:
    for run in (entry.run for entry in results.entries if entry.run.id in results.swept):
        start = (results.plan.name, run.row, run.id, run.dataset, run.seed)
        for condition, levels in results.swept[run.id].scores.items():
            for severity, scores in levels.items():
                for metric in (x for x in ("accuracy", "iou", "iou_published") if x in scores):
                    yield *start, condition, severity, metric, scores[metric], "percent"


def scores_by_row(results: StudyResults, lacking: bool = False) -> dict[str, dict[str, Seeds]]:
    """By dataset and row. With `lacking`, rows without any result are there too."""
    groups: dict[str, dict[str, Seeds]] = {}
    for run in (entry.run for entry in results.entries if entry.run.id in results.plan.swept):
        if lacking or run.id in results.swept:
            seeds = groups.setdefault(run.dataset, {}).setdefault(run.row, {})
            seeds |= {run.id: results.swept[run.id]} if run.id in results.swept else {}
    return groups


def scored_metrics(rows: dict[str, Seeds]) -> list[str]:
    found = {metric for seeds in rows.values() for x in seeds.values() for metric in x.corrupted}
    return [metric for metric in METRIC_NAMES if metric in found] or ["accuracy"]


def _remarks(results: StudyResults, dataset: str, row: str) -> Iterator[str]:
    for entry in results.by_dataset()[dataset][row]:
        swept, record = results.swept.get(entry.run.id), entry.record
        if swept is None:
            cause = results.sweep_status.problems.get(
                entry.run.id, "it has not been scored on them yet"
            )
            yield entry.problem(dataset) or f"not run: {cause}"
            continue
        if swept.code != results.plan.sweep_code:
            yield "scored by older code; `reuse: current` scores it again"
        if record and swept.questions == record.data[dataset].questions["all"]:
            gap = swept.at(CLEAN, "accuracy") - record.held_out_result(dataset).metrics["accuracy"]
            if abs(gap) >= 0.05:
                yield f"its weights score {gap:+.1f} from its record, as retrained weights can"


def _block(results: StudyResults, dataset: str, rows: dict[str, Seeds]) -> Block:
    columns = [
        Column(METRIC_NAMES[metric], name, metric, label)
        for metric in scored_metrics(rows)
        for name, (label, _) in _FIGURES.items()
    ]
    lines = []
    for row, seeds in rows.items():
        cells = [
            Cell(
                [
                    _FIGURES[x.selection][1](y, x.metric)
                    for y in seeds.values()
                    if x.metric in y.corrupted
                ]
            )
            for x in columns
        ]
        remarks = list(dict.fromkeys(_remarks(results, dataset, row)))
        lines.append(Line(row, str(len(seeds)), cells, remarks, list(seeds), results.name(row)))
    sizes = {(x.questions, x.images) for seeds in rows.values() for x in seeds.values()}
    about = " ".join(
        f"{questions:,} test questions on {images:,} images." for questions, images in sorted(sizes)
    )
    title = marked(f"Robustness on {results.title(dataset)}", results.generated(dataset))
    return Block(dataset, title, about, columns, lines)


def robustness_table(results: StudyResults) -> Table | None:
    if not (groups := scores_by_row(results, lacking=True)):
        return None
    sweep = results.plan.sweep
    notes = [
        f"The held-out weights, in percent. Corrupted is the mean over {len(sweep.corruptions)} "
        f"corruptions at {len(sweep.severities)} severities, and the drop is clean minus that.",
        "Shuffled gives each question another test image, and blank a black one. A model that "
        "ignores the image keeps its clean score under both.",
    ]
    blocks = [_block(results, dataset, rows) for dataset, rows in groups.items()]
    about = f"{results.plan.name}.robustness", results.plan.title, results.synthetic
    return Table(*about, blocks, notes, reduced=results.reduced, folder="robustness")
