"""The MLflow run of one training, while it goes on and once it has a record."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pipeline.config.base import flat
from pipeline.config.plan_files import Run
from pipeline.config.used_settings import read_keys
from pipeline.reporting.frame import SCORE
from pipeline.reporting.measured import DIVERGED, Entry
from pipeline.reporting.mlflow.items import Item, Point
from pipeline.reporting.mlflow.names import (
    HELD_OUT,
    PUBLISHED,
    VALIDATION_SCORE,
    curve_points,
    score_name,
)
from pipeline.reporting.published import published
from pipeline.reporting.studies import SYNTHETIC, Study, marked
from pipeline.reporting.words import heading, markdown
from pipeline.runs.record import Record
from pipeline.scoring.selection import ORACLE, History, held_out

_DESCRIBED = ("accuracy", "iou", "iou_published")


@dataclass(frozen=True)
class Place:
    """A run as one row of one study has it. Rows with the same settings share a run."""

    study: Study
    run: Run

    @property
    def title(self) -> str:
        return self.study.name(self.run.row)

    @property
    def split(self) -> str:
        return self.study.split(self.run.dataset)

    def name(self, outcome: str) -> str:
        """The outcome comes early, since MLflow's list cuts a long name short."""
        dataset = self.study.title(self.run.dataset)
        fold = "" if self.run.fold is None else f", fold {self.run.fold}"
        name = f"{self.title}: {outcome} on {dataset}{fold}, seed {self.run.seed}"
        return marked(name, self.run.synthetic)

    def published_figures(self, dataset: str) -> dict[str, float]:
        paper = published().get(self.study.plan.name)
        return paper.figures(dataset, self.run.row) if paper and not self.run.synthetic else {}


def data_tag(synthetic: bool) -> dict[str, str]:
    return {"data": SYNTHETIC if synthetic else "real data"}


def finished_at(record: Record) -> int:
    """In milliseconds since 1970."""
    return round(1000 * datetime.fromisoformat(record.finished).timestamp())


def _params(place: Place) -> dict[str, str]:
    run = place.run
    settings = flat(run.settings.model_dump(mode="json"))
    read = read_keys(run.settings, place.study.datasets[run.dataset].built)
    keys = [*read, *(key for key in settings if key.startswith("options."))]
    values: dict[str, Any] = {"dataset": run.dataset, "seed": run.seed}
    values |= {key: settings[key] for key in keys if key in settings}
    return {key: str(value) for key, value in values.items()}


def _tags(places: list[Place]) -> dict[str, str]:
    run = places[0].run
    tags = data_tag(run.synthetic) | {
        "kind": "run",
        "method": run.method,
        "row": run.row,
        "rows": ", ".join(f"{place.study.plan.name}:{place.run.row}" for place in places),
        "studies": ", ".join(dict.fromkeys(place.study.plan.name for place in places)),
    }
    if run.settings.made_elsewhere:
        tags["made_elsewhere"] = run.settings.made_elsewhere
    return tags


def _about(places: list[Place]) -> str:
    """The rows that the run fills, and how it differs from its method."""
    run = places[0].run
    rows = [f"*{markdown(x.title)}* in “{markdown(x.study.plan.title)}”" for x in places]
    sentences = [f"It is the row {'; '.join(rows)}."]
    if run.settings.made_elsewhere:
        sentences.append("Its answers were made elsewhere, and are read from a file.")
    elif run.changes:
        changes = ", ".join(f"{key}: {json.dumps(x)}" for key, x in run.changes.items())
        sentences.append(markdown(f"It is the method {run.method} with {changes}."))
    if run.synthetic:
        sentences.append("**The data is synthetic, so the scores say nothing about the method.**")
    elif places[0].study.plan.scaled.get(run.id):
        sentences.append("It is trained at a reduced size.")
    return " ".join(sentences)


def training_item(place: Place, history: History) -> Item:
    """Of a run that has no record yet."""
    return Item(
        place.run.id,
        place.name("training"),
        f"Its curves are under *Model metrics*. {_about([place])}",
        _tags([place]),
        params=_params(place),
        points=curve_points(history, place.split),
        status="RUNNING",
    )


def unfinished_item(place: Place, history: History, failed: bool) -> Item:
    """Of a run that ended without a record."""
    outcome, advice = "stopped", "`dvc repro` goes on with it."
    if failed:
        outcome, advice = "failed", "`medvqa-repro try` shows the whole error."
    return replace(
        training_item(place, history),
        name=place.name(outcome),
        description=f"It {outcome} before its last epoch. {advice} {_about([place])}",
        status="FAILED" if failed else "KILLED",
    )


@dataclass
class _Scores:
    """`values` are by dataset, rule and metric, each with its epoch."""

    places: list[Place]
    record: Record
    values: dict[tuple[str, str, str], tuple[int, float]]

    @classmethod
    def of(cls, places: list[Place], record: Record, lines: list[Any]) -> "_Scores":
        """`lines` are the run's in the studies' frames."""
        values = {}
        for line in lines:
            if line.held_out:
                values[line.dataset, HELD_OUT, line.metric] = line.step, line.value
            if line.selection == ORACLE or (line.selection, line.metric) == ("last", "accuracy"):
                values[line.dataset, line.selection, line.metric] = line.step, line.value
        for place in places:
            for dataset in place.run.scored:
                for metric, figure in place.published_figures(dataset).items():
                    values.setdefault((dataset, PUBLISHED, metric), (0, figure))
        return cls(places, record, values)

    def value(self, rule: str, metric: str) -> float | None:
        """On the dataset that the run was trained on."""
        found = self.values.get((self.record.dataset, rule, metric))
        return found[1] if found else None

    @property
    def validation(self) -> float | None:
        """The accuracy on the validation split, at its best epoch."""
        epoch = self.record.selected.get("validation")
        curve = self.record.history.get("validation/accuracy")
        return curve[epoch - 1] if epoch and curve else None

    def points(self) -> Iterator[Point]:
        studies = {name: place.study for place in self.places for name in place.run.scored}
        for (dataset, rule, metric), (epoch, value) in self.values.items():
            further = None if dataset == self.record.dataset else dataset
            name = score_name(rule, metric, studies[dataset].split(dataset), further)
            yield Point(name, epoch, value)
        if self.validation is not None:
            yield Point(VALIDATION_SCORE, self.record.selected["validation"], self.validation)

    def lines(self) -> Iterator[str]:
        """One for each of the four figures that a reader looks for."""
        metrics = [metric for metric in _DESCRIBED if self.value(HELD_OUT, metric) is not None]
        split, selected = self.places[0].split, self.record.selected
        rule = held_out(selected)
        rules = {HELD_OUT: f"**Held out**, on the {split} rows"}
        if selected[rule]:  # a control has no epochs to choose from
            chosen = "best validation" if rule == "validation" else "last"
            rules[HELD_OUT] += f" at the {chosen} epoch ({selected[rule]})"
            rules[ORACLE] = f"**Oracle**, at the best {split} epoch ({selected[ORACLE]})"
        rules[PUBLISHED] = "**Published**, the paper's own figure"
        figures = {
            title: {metric: self.value(rule, metric) for metric in metrics}
            for rule, title in rules.items()
        }
        figures["**Validation**, at its best epoch"] = {"accuracy": self.validation}
        for title, values in figures.items():
            parts = [f"{heading(name)} {x:.2f}" for name, x in values.items() if x is not None]
            if parts:
                yield f"- {title}: {', '.join(parts)}"


def _record_item(places: list[Place], entry: Entry, record: Record, lines: list[Any]) -> Item:
    first = places[0]
    points = curve_points(record.history, first.split)
    if record.state == DIVERGED:
        outcome, summary = "diverged", "Its loss stopped being finite, so it has no scores."
    else:
        scores = _Scores.of(places, record, lines)
        points = [*scores.points(), *points]
        outcome, summary = f"{scores.value(HELD_OUT, 'accuracy'):.1f}", "\n".join(scores.lines())
    end = finished_at(record)
    origin = {"state": record.state, "commit": record.commit}
    return Item(
        record.id,
        first.name(outcome),
        f"{summary}\n\n{_about(places)}",
        _tags(places) | origin | {"device": record.hardware.get("device", "")},
        files={entry.path.name: entry.path.read_bytes()},
        params=_params(first),
        points=points,
        datasets={name: summary.hash for name, summary in record.data.items()},
        span=(end - round(1000 * record.seconds), end),
        status="FAILED" if record.state == DIVERGED else "FINISHED",
    )


def record_items(studies: list[Study]) -> Iterator[Item]:
    """One for each record, however many rows it fills. The first of them names it."""
    places: dict[str, list[Place]] = {}
    entries: dict[str, Entry] = {}
    lines: dict[str, list[Any]] = {}
    for study in studies:
        for entry in study.entries:
            places.setdefault(entry.run.id, []).append(Place(study, entry.run))
            entries.setdefault(entry.run.id, entry)
        for line in study.scores[study.scores["kind"] == SCORE].itertuples():
            lines.setdefault(str(line.run_id), []).append(line)
    for run, entry in entries.items():
        if entry.record and (run in lines or entry.state == DIVERGED):
            yield _record_item(places[run], entry, entry.record, lines.get(run, []))
