"""A study's tables. Each is a frame of cells for each dataset, which pages and files only print."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from pipeline.report import notes
from pipeline.report.words import (
    TOO_FEW_SEEDS,
    counted,
    heading,
    is_unbounded,
    listed,
    marked,
    settings_text,
    signed,
)
from pipeline.results.effects import breakdown
from pipeline.results.frames import (
    BLANK,
    CLEAN,
    CORRUPTED,
    EXTRA,
    EXTRAS,
    HELD_OUT,
    ORACLE,
    SCORE,
    SHUFFLED,
    UNITS,
    DatasetLine,
    RunLine,
    lines_of,
    select,
    trial_scores,
)
from pipeline.results.study import StudyResults, size_of
from pipeline.store.digests import digest

MOST_COLUMNS = 11  # that fit a page
ROW_FIELDS = ["row", "name", "size", "planned", "runs", "anchor"]
"""`size` counts a row's seeds, folds or questions. `anchor` is that of its list of runs."""
VALUE_FIELDS = ["row", "key", "mean", "seeds", "deviation", "low", "high", "note", "by_run"]
"""A mean over seeds, with their standard deviation or a 95% interval, and each run's value."""

_ANSWER_METRICS = (
    *("accuracy", "accuracy_open", "accuracy_closed"),
    *("accuracy_counterexample", "accuracy_easy", "yes_no_balanced"),
)
_BOX_METRICS = ("accuracy", "f1_macro", "iou", "iou_published")
_ORACLE_FIRST = ("accuracy", "iou_published")
_HELD_OUT_FIRST = ("accuracy", "iou", "yes_no_balanced", "accuracy_read")
_CONDITIONS = {
    CLEAN: "Clean",
    CORRUPTED: "Corrupted",
    "drop": "Mean drop",
    SHUFFLED: "Shuffled",
    BLANK: "Blank",
}


class Column(NamedTuple):
    """
    Attributes:
        kind: `published`, `oracle`, `gap` (ours minus published), `held_out`, `difference`, `last`,
            `run` (from the study's `columns`), `by`, or a condition of the robustness trial.
        view: `main`, `model` (a second table) or `more` (folded away).
    """

    kind: str
    metric: str
    group: str
    heading: str
    view: str = "main"
    digits: int = 1

    @property
    def key(self) -> str:
        """As a study's `latex_columns` names it."""
        return self.metric if self.kind == "run" else f"{self.kind}.{self.metric}"

    @property
    def label(self) -> str:
        """The heading for where its group is not above it."""
        group = re.split(r", | \(", self.group)[0]
        return self.heading if self.kind == "run" else f"{group}: {self.heading}"

    def format(self, value: float) -> str:
        if self.kind in ("gap", "difference"):
            return signed(value, self.digits)
        return f"{value:z,.{self.digits}f}".replace("-", "−")


@dataclass
class Section:
    """The part of a table that is about one dataset. `cells` has `VALUE_FIELDS`.

    Attributes:
        lead: What a reader must know before the numbers. `about` has the rest.
        scope: The sentence of `lead` that says what the intervals hold for, if there is one.
        counted: What a row's `size` counts.
        models: How many different rows it has that are not controls.
        seeds: Those of each row whose score depends on its seed.
    """

    dataset: str
    title: str
    rows: pd.DataFrame
    columns: list[Column]
    cells: pd.DataFrame
    lead: Sequence[str] = ()
    about: Sequence[str] = ()
    scope: str = ""
    counted: str = "Seeds"
    models: int = 0
    base: str | None = None
    seeds: dict[str, frozenset[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Keep only columns that have cells, and give each cell its `text` and its `spread`."""
        filled = set(self.cells["key"])
        self.columns = [column for column in self.columns if column.key in filled]
        columns = {column.key: column for column in self.columns}
        cells = select(self.cells, key=list(columns)).reindex(columns=VALUE_FIELDS)
        self.cells = cells.astype(object).where(cells.notna(), None)
        self.at: dict[tuple[str, str], dict[str, Any]] = {}
        """The cells, by row and column key."""
        for cell in self.cells.to_dict("records"):
            column, spread = columns[cell["key"]], ""
            if is_unbounded((cell["low"], cell["high"])):
                spread = f"({TOO_FEW_SEEDS})"
            elif cell["low"] is not None:
                spread = f"[{column.format(cell['low'])}, {column.format(cell['high'])}]"
            elif cell["deviation"] is not None:
                spread = f"± {cell['deviation']:,.{column.digits}f}"
            texts = {
                "text": column.format(cell["mean"]),
                "spread": spread,
                "note": cell["note"] or "",
            }
            self.at[cell["row"], cell["key"]] = cell | texts
        self.lines = lines_of(self.rows)

    def text(self, row: str, key: str, with_note: bool = True) -> str:
        if (cell := self.at.get((row, key))) is None:
            return "–"
        return " ".join(filter(None, [cell["text"], cell["spread"], cell["note"] * with_note]))

    def views(self, *names: str) -> list[list[Column]]:
        """Sets of columns that fit a page. A group is split only if it alone has too many."""
        views: list[list[Column]] = []
        for name in names:
            chunks: list[list[Column]] = []
            for group in grouped(column for column in self.columns if column.view == name):
                for start in range(0, len(group), MOST_COLUMNS):
                    part = group[start : start + MOST_COLUMNS]
                    if not chunks or len(chunks[-1]) + len(part) > MOST_COLUMNS:
                        chunks.append([])
                    chunks[-1] += part
            views += chunks
        return views


class Table(NamedTuple):
    """`name` is its files', and `size` that of its runs, such as `published size`."""

    name: str
    title: str
    size: str
    sections: list[Section]
    notes: list[str]
    changes: Sequence[str] = ()
    latex_columns: Sequence[str] = ()
    caption: Sequence[str] = ()  # the notes that must stand beside it in a paper too


def grouped(columns: Iterable[Column]) -> list[list[Column]]:
    return [list(group) for _, group in groupby(columns, lambda column: column.group)]


def size_text(line: Any) -> str:
    """Of a line of a section's `rows`."""
    return f"{line.size} of {line.planned}" if line.size < line.planned else f"{line.size:,}"


def anchor(run: RunLine) -> str:
    return f"runs-{digest([run.row, run.dataset])}"


def cell_anchor(section: Section, line: Any, column: Column) -> str:
    """That of the cell's seeds, on the page of runs."""
    key = column.key.replace("gap.", "oracle.", 1) if column.kind == "gap" else column.key
    return f"{line.anchor}-{digest([section.dataset, key])}"


def _means(values: pd.DataFrame) -> pd.DataFrame:
    """Cells, from a frame with a `row`, a `key`, a `run_id` and a `value` for each seed."""
    groups = values.groupby(["row", "key"], sort=False)["value"]
    means = groups.agg(mean="mean", deviation="std", seeds="size").reset_index()
    by_run: dict[tuple[str, str], dict[str, float]] = {}
    for row, key, run, value in values[["row", "key", "run_id", "value"]].itertuples(index=False):
        by_run.setdefault((row, key), {})[run] = value
    return means.assign(by_run=list(by_run.values()))


def _rows(runs: list[RunLine], planned: Sequence[RunLine] = ()) -> pd.DataFrame:
    lines = []
    for row, of_row in groupby(runs, lambda run: run.row):
        seeds = list(of_row)
        ids, count = [run.run_id for run in seeds], sum(run.row == row for run in planned)
        lines.append((row, seeds[0].name, len(ids), count, ids, anchor(seeds[0])))
    return pd.DataFrame(lines, columns=ROW_FIELDS)


def _score_columns(
    study: StudyResults, data: DatasetLine, has_validation: bool
) -> Iterator[Column]:
    """All that could have a cell. A figure from other data is shown, but gives no gap."""
    built_in = _BOX_METRICS if data.boxes else _ANSWER_METRICS
    metrics, table = list(dict.fromkeys([*built_in, *study.added_metrics])), study.published
    in_paper = [metric for metric in metrics if table and metric in table.metrics]
    same_data = table and data.dataset in table.datasets and not data.synthetic
    epoch = f"best {data.split} epoch"
    for metric in sorted(metrics, key=lambda metric: metric not in in_paper):
        view = "main" if metric in _ORACLE_FIRST else "more"
        if metric not in in_paper:
            yield Column("oracle", metric, f"Oracle ({epoch})", heading(metric), view)
            continue
        group = f"{heading(metric)}, {epoch}"
        yield Column(
            "published",
            metric,
            group,
            "Published" if same_data else "Published, other data",
            view,
            2,
        )
        yield Column("oracle", metric, group, "Ours (oracle)", view)
        if same_data:
            yield Column("gap", metric, group, "minus published", view)
    group = f"Held out ({'best validation epoch' if has_validation else 'last epoch'})"
    for metric in metrics:
        view = "main" if metric in (*_HELD_OUT_FIRST, *study.users_metrics) else "more"
        yield Column("held_out", metric, group, heading(metric), view)
        if data.base and metric in ("accuracy", "iou"):
            minus = f"{'IoU ' if metric == 'iou' else ''}minus {study.row_name(data.base)}"
            yield Column("difference", metric, group, minus)
    if has_validation:
        yield Column("last", "accuracy", "Last epoch", "Accuracy", "more")
    extras = list(dict.fromkeys(name for extra in study.columns for name in EXTRAS[extra]))
    for name in extras:
        digits = {"count": 0, "s": 0, "cosine": 3}.get(UNITS[name], 1)
        yield Column("run", name, "Run", heading(name), "model" if extras[1:] else "main", digits)
    if "step_ms" in extras:
        yield Column("published", "step_ms", "Published", "V100's step (ms)", "model", 0)


def _score_cells(
    study: StudyResults, data: DatasetLine, rows: pd.DataFrame, effects: pd.DataFrame
) -> pd.DataFrame:
    scores = select(study.scores, dataset=data.dataset, kind=SCORE)
    extras = select(study.scores, dataset=data.dataset, kind=EXTRA)
    by_kind = {
        "held_out": scores[scores["held_out"]],
        "oracle": select(scores, selection=ORACLE),
        "last": select(scores, selection="last"),
    }
    values = [part.assign(key=f"{kind}." + part["metric"]) for kind, part in by_kind.items()]
    means = _means(pd.concat([*values, extras.assign(key=extras["metric"])]))
    means.loc[means["key"] == "parameters", "deviation"] = None
    cells = means.to_dict("records")
    ours = {(cell["row"], cell["key"]): cell for cell in cells}
    table = study.published
    for row in rows["row"]:
        figures = table.figures(table.nearest(data.dataset), row) if table else {}
        for metric, figure in figures.items():
            cells.append({"row": row, "key": f"published.{metric}", "mean": figure, "seeds": 1})
            if oracle := ours.get((row, f"oracle.{metric}")):
                gap = {"key": f"gap.{metric}", "mean": oracle["mean"] - figure, "deviation": None}
                cells.append(oracle | gap)
    recorded = dict(zip(rows["row"], rows["size"], strict=True))
    for line in lines_of(effects, study=study.name, dataset=data.dataset, claim="", rule=HELD_OUT):
        cell = {
            "row": line.row,
            "key": f"difference.{line.metric}",
            "mean": line.effect,
            "seeds": line.seeds,
        }
        cell["low"], cell["high"] = line.interval or (None, None)
        if line.seeds < max(recorded[line.row], recorded[line.against]):
            cell["note"] = f"({counted(line.seeds, 'fold' if data.folds else 'seed')})"
        cells.append(cell)
    return pd.DataFrame(cells)


def _score_section(study: StudyResults, data: DatasetLine, effects: pd.DataFrame) -> Section:
    runs = study.scored_runs(data.dataset)
    rows = _rows(runs, [run for run in study.run_lines if data.dataset in run.test_sets])
    controls = {run.row for run in runs if run.kind == "prior"}
    models = len({tuple(line.runs) for line in lines_of(rows) if line.row not in controls})
    if study.published and not (models or data.synthetic):  # only controls: show what they rival
        in_paper = [x for x in study.published.datasets.get(data.dataset, {}) if x in study.rows]
        lines: list[Any] = [
            *lines_of(rows),
            *((x, study.row_name(x), 0, 0, [], "") for x in in_paper),
        ]
        rows = pd.DataFrame(lines, columns=ROW_FIELDS)
    cells = _score_cells(study, data, rows, effects)
    has_validation = any("validation" in (run.epochs or ()) for run in runs)
    return Section(
        data.dataset,
        marked(data.title, data.synthetic),
        rows,
        list(_score_columns(study, data, has_validation)),
        cells,
        lead=notes.lead(study, data),
        about=notes.about(study, data),
        scope=notes.scope(data),
        counted="Folds" if data.folds else "Seeds",
        models=models,
        base=data.base if "difference.accuracy" in set(cells["key"]) else None,
        seeds={
            row: frozenset(run.seed for run in of_row)
            for row, of_row in groupby(
                (x for x in runs if x.kind not in ("prior", "model")), lambda run: run.row
            )
        },
    )


def score_table(
    study: StudyResults, effects: pd.DataFrame, latex_columns: Sequence[str] = ()
) -> Table:
    """The study's main table. Only rows that have results are in it."""
    datasets = [data for data in study.data.values() if study.scored_runs(data.dataset)]
    sections = [_score_section(study, data, effects) for data in datasets]
    footnotes = notes.footnotes(study), notes.changes(study)
    timed = {f"Steps are timed at {x['size']}." for data in datasets for x in data.timings}
    caption = [*filter(None, [notes.budget(study)]), *sorted(timed)]
    return Table(
        study.name, study.title, size_of([study]), sections, *footnotes, latex_columns, caption
    )


def _trials_table(study: StudyResults) -> Table | None:
    sections = []
    for data in study.data.values():
        trials = [x for x in study.trials if x.dataset == data.dataset and x.state != "not run"]
        lines, cells = [], []
        for trial in trials:
            key, values = f"{trial.row} {trial.number}", settings_text(trial.values)
            remark = " (diverged)" if trial.score is None else " (chosen)" * trial.chosen
            lines.append(
                (
                    key,
                    f"{trial.name}, trial {trial.number}{remark}: {values}",
                    1,
                    0,
                    [trial.run_id],
                    "",
                )
            )
            if trial.score is not None:
                cells.append({"row": key, "key": "trial.score", "mean": trial.score, "seeds": 1})
        if trials:
            score = "Mean of accuracy and IoU" if data.boxes else "Accuracy"
            sections.append(
                Section(
                    data.dataset,
                    marked(f"Trials on {data.title}", data.synthetic),
                    pd.DataFrame(lines, columns=ROW_FIELDS),
                    [Column("trial", "score", "Validation", score)],
                    pd.DataFrame(cells, columns=VALUE_FIELDS),
                )
            )
    note = (
        "A trial has the first seed, and no test row. It is scored on the validation split at its "
        "best epoch or, without one, on a fifth of the training set at its last epoch."
    )
    title = f"The trials behind: {study.title}"
    return (
        Table(f"{study.name}.trials", title, size_of([study]), sections, [note])
        if sections
        else None
    )


def _as_read_note(study: StudyResults) -> list[str]:
    has_models = any(run.kind == "model" and run.scored for run in study.run_lines)
    return ["A generative model's accuracy here is as read."] * has_models


def _breakdown_table(study: StudyResults) -> Table | None:
    """A line for each value of each of the study's `by` columns, and a column for each row."""
    sections = []
    for data in study.data.values():
        for by in study.by:
            if (scores := breakdown(study, data.dataset, by)).empty:
                continue
            firsts = scores.drop_duplicates("value")
            lines: list[tuple[Any, ...]] = [
                (x.value, x.value, x.questions, 0, [], "") for x in firsts.itertuples()
            ]
            columns = [
                Column("by", row, "Held-out accuracy", study.row_name(row)) for row in study.rows
            ]
            cells = scores.assign(key="by." + scores["row"], row=scores["value"])
            title = marked(f"{data.title}, by {by}", data.synthetic)
            rows = pd.DataFrame(lines, columns=ROW_FIELDS)
            sections.append(Section(data.dataset, title, rows, columns, cells, counted="Questions"))
    note = (
        "The mean over seeds, in percent, with its 95% interval. With one seed, that covers "
        "only the test set's sampling."
    )
    return (
        Table(
            f"{study.name}.by",
            study.title,
            size_of([study]),
            sections,
            [note, *_as_read_note(study)],
        )
        if sections
        else None
    )


def _robustness_section(study: StudyResults, runs: list[RunLine]) -> Section:
    """`runs` have had one trial, on one dataset."""
    data, trial = study.data[runs[0].dataset], runs[0].trial
    assert trial is not None
    scores = select(trial_scores(study.scores), run_id=[run.run_id for run in runs])
    by_run = scores.pivot_table("value", ["row", "run_id", "metric"], "selection", sort=False)
    by_run["drop"] = by_run[CLEAN] - by_run[CORRUPTED]
    values = by_run[list(_CONDITIONS)].melt(ignore_index=False).reset_index()
    scope, title = notes.scope(data), f"Robustness on {data.title}"
    if trial != study.trial:
        levels = listed(map(str, trial.severities))
        title += f", in another trial: {listed(trial.corruptions)}, at severity {levels}"
    return Section(
        data.dataset,
        marked(title, data.synthetic),
        _rows(runs),
        [
            Column(kind, x, heading(x), text)
            for x in scores["metric"].unique()
            for kind, text in _CONDITIONS.items()
        ],
        _means(values.assign(key=values["selection"] + "." + values["metric"])),
        lead=[scope] if scope else [],
        about=[
            f"{questions:,} test questions on {images:,} images."
            for questions, images in sorted({run.trial_size for run in runs if run.trial_size})
        ],
        scope=scope,
    )


def robustness_table(study: StudyResults) -> Table | None:
    if (scores := trial_scores(study.scores)).empty:
        return None
    footnotes = [
        "The held-out weights, in percent. Corrupted is the mean over "
        f"{len(study.trial.corruptions)} corruptions at {len(study.trial.severities)} severities, "
        "and the drop is clean minus that.",
        "Shuffled gives each question another test image, and blank a black one. A model that "
        "ignores the image keeps its clean score under both.",
    ]
    footnotes += _as_read_note(study)
    if lacking := sum(bool(x.in_trial and x.scored and not x.trial_size) for x in study.run_lines):
        footnotes.append(f"Recorded runs that have not been through the trial: {lacking}.")
    alike: dict[tuple[str, str], list[RunLine]] = {}
    for run in study.run_lines:
        if run.trial:
            alike.setdefault((run.dataset, run.trial.model_dump_json()), []).append(run)
    sections = [_robustness_section(study, runs) for runs in alike.values()]
    in_latex = [
        f"{kind}.{x}" for x in scores["metric"].unique() for kind in (CLEAN, CORRUPTED, SHUFFLED)
    ]
    return Table(
        f"{study.name}.robustness", study.title, size_of([study]), sections, footnotes, (), in_latex
    )


def study_tables(
    study: StudyResults, effects: pd.DataFrame, latex_columns: Sequence[str] = ()
) -> list[Table]:
    """The main table, and then those of its search, its `by` columns and its robustness trial."""
    further = _trials_table(study), _breakdown_table(study), robustness_table(study)
    return [score_table(study, effects, latex_columns), *filter(None, further)]


def _audit_line(data: DatasetLine, audit: dict[str, Any]) -> dict[str, str]:
    def share(count: int) -> str:
        return f"{count:,} ({count / audit['rows']['test']:.0%})"

    def blind(rule: str, metric: str) -> str:
        value = audit["blind"].get(rule, {}).get(metric)
        return "–" if value is None else f"{value:.1f}"

    title = [data.title, *(f"{key} {value}" for key, value in audit["cp_split"].items())]
    title += [] if audit["fold"] is None else [f"fold {audit['fold']}"]
    title += ["split by us"] if audit["own_split"] else []
    by_name = "" if audit["images_compared_by"] == "pixels" else ", by name"
    patients = (
        audit["patients"] and f"{audit['shared_patients']:,} of {audit['patients']['test']:,}"
    )
    rows = (f"{audit['rows'].get(split, 0):,}" for split in ("train", "validation", "test"))
    return {
        "Dataset": marked(", ".join(title), data.synthetic),
        "Rows: train / validation / test": " / ".join(rows),
        "Hash": audit["hash"],
        "Test images that are in train": (
            f"{audit['shared_images']:,} of {audit['images']['test']:,}{by_name}"
        ),
        "Test patients that are in train": patients or "–",
        "Test questions asked in train": share(audit["shared_questions"]),
        "… of the same image": share(audit["shared_pairs"]),
        "Test answers unseen in train": share(audit["unseen_answers"]),
        "Blind accuracy: commonest answer": blind("commonest", "accuracy"),
        "Blind accuracy: rarer of yes and no": blind("rarer", "accuracy"),
        "Blind IoU": blind("commonest", "iou"),
    }


def audit_table(studies: list[StudyResults]) -> pd.DataFrame:
    """The audit of each table of samples that something was trained on, as text."""
    lines = {}
    for study in studies:
        for run in (run for run in study.run_lines if run.record and run.table not in lines):
            data = study.data[run.dataset]
            if run.table in data.audits:
                lines[run.table] = _audit_line(data, data.audits[run.table])
    frame = pd.DataFrame(lines.values())
    return frame.loc[:, frame.ne("–").any()]
