"""What each MLflow run should hold. It stands for a record, a study's table, or the report."""

import base64
import hashlib
import html
import json
import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from pipeline.report.pages import Contents
from pipeline.report.words import heading, markdown, marked
from pipeline.results.frames import HELD_OUT, ORACLE, SCORE, RunLine, ScoreLine, lines_of
from pipeline.results.study import SYNTHETIC, StudyResults
from pipeline.store.digests import digest
from pipeline.store.project import Project

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


class Point(NamedTuple):
    metric: str
    step: int
    value: float


@dataclass
class Item:
    """
    Attributes:
        key: Finds it again: a record's id, `table/<study>` or `report`.
        description: In Markdown.
        files: The content of each artifact, by name.
        datasets: The hash of each dataset that it is scored on.
        span: Its start and its end, in milliseconds since 1970.
    """

    key: str
    name: str
    description: str
    tags: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    datasets: dict[str, str] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    status: Status = "FINISHED"

    @cached_property
    def content(self) -> str:
        """A digest of all of it."""
        files = {name: file_digest(data) for name, data in self.files.items()}
        words = [self.name, self.description, self.tags, self.status]
        return digest([words, files, self.params, self.points, self.datasets, self.span])


def file_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


PUBLISHED = "published"
VALIDATION_SCORE = "validation_at_best_validation_epoch/accuracy"
_CURVES = ("accuracy", "iou")


def _part(name: str) -> str:
    """A user's name for a dataset or a metric, in the characters that MLflow allows."""
    return re.sub(r"[^\w. -]|^\.", "_", name[:80])


def score_name(rule: str, metric: str, split: str, dataset: str | None = None) -> str:
    """`split` is what the scored rows really are. `dataset` names a further test set."""
    groups = {
        HELD_OUT: f"{split}_held_out",
        ORACLE: f"{split}_at_best_{split}_epoch",
        "last": f"{split}_at_last_epoch",
        PUBLISHED: PUBLISHED,
    }
    metric = "iou_by_their_formula" if metric == "iou_published" else _part(metric)
    name = f"{groups[rule]}/{metric}"
    return f"{_part(dataset)}/{name}" if dataset else name


History = Mapping[str, Sequence[float]]


def curve_points(history: History, split: str) -> list[Point]:
    """The losses, the accuracies and the IoUs. The record has the other curves."""
    points = []
    for name, values in history.items():
        rows, _, metric = name.partition("/")
        if metric.startswith("loss") if rows == "train" else metric in _CURVES:
            curve = f"curve/{split if rows == 'test' else rows}/{_part(metric)}"
            points += [Point(curve, epoch, value) for epoch, value in enumerate(values, 1)]
    return points


_DESCRIBED = ("accuracy", "iou", "iou_published")


def data_tag(synthetic: bool) -> dict[str, str]:
    return {"data": SYNTHETIC if synthetic else "real data"}


Place = tuple[StudyResults, RunLine]
"""A run as one row of one study. Rows with the same settings share a run."""
Scores = dict[tuple[str, str, str], tuple[int, float]]
"""By dataset, rule and metric, each with its epoch."""


def finished_at(run: RunLine) -> int:
    """In milliseconds since 1970."""
    return round(1000 * datetime.fromisoformat(run.finished).timestamp())


def _item(places: list[Place], outcome: str, summary: str) -> Item:
    """The outcome comes early in its name, since MLflow's list cuts a long name short."""
    study, run = places[0]
    fold = "" if run.fold is None else f", fold {run.fold}"
    name = f"{run.name}: {outcome} on {study.data_title(run.dataset)}{fold}, seed {run.seed}"
    rows = [f"*{markdown(each.name)}* in “{markdown(of.title)}”" for of, each in places]
    sentences = [f"It is the row {'; '.join(rows)}."]
    tags = data_tag(run.synthetic) | {
        "kind": "run",
        "method": run.method,
        "row": run.row,
        "rows": ", ".join(f"{each.study}:{each.row}" for _, each in places),
        "studies": ", ".join(dict.fromkeys(each.study for _, each in places)),
    }
    if run.kind == "file":
        tags["made_elsewhere"] = run.settings["made_elsewhere"]
        sentences.append("Its answers were made elsewhere, and are read from a file.")
    elif run.changes:
        changes = ", ".join(f"{key}: {json.dumps(x)}" for key, x in run.changes.items())
        sentences.append(markdown(f"It is the method {run.method} with {changes}."))
    if run.synthetic:
        sentences.append("**The data is synthetic, so the scores say nothing about the method.**")
    elif run.reduced:
        sentences.append("It is trained at a reduced size.")
    values = {"dataset": run.dataset, "seed": run.seed} | run.settings
    params = {key: str(value) for key, value in values.items()}
    return Item(
        run.run_id, marked(name, run.synthetic), summary + " ".join(sentences), tags, params=params
    )


def unrecorded_item(study: StudyResults, history: History, status: Status) -> Item:
    """Of the study's only run, while it trains or once it has ended without a record."""
    outcome, summary = {
        "RUNNING": ("training", "Its curves are under *Model metrics*. "),
        "KILLED": ("stopped", "It stopped before its last epoch. `dvc repro` goes on with it. "),
        "FAILED": (
            "failed",
            "It failed before its last epoch. `medvqa-repro try` shows the whole error. ",
        ),
    }[status]
    (run,) = study.run_lines
    points = curve_points(history, study.data[run.dataset].split)
    return replace(_item([(study, run)], outcome, summary), points=points, status=status)


def _scores(places: list[Place], lines: list[ScoreLine]) -> Scores:
    scores = {}
    for line in lines:
        if line.held_out:
            scores[line.dataset, HELD_OUT, line.metric] = line.step, line.value
        if line.selection == ORACLE or (line.selection, line.metric) == ("last", "accuracy"):
            scores[line.dataset, line.selection, line.metric] = line.step, line.value
    for study, run in places:
        for dataset in run.test_sets if study.published and not run.synthetic else ():
            for metric, figure in study.published.figures(dataset, run.row).items():  # type: ignore[union-attr]
                scores.setdefault((dataset, PUBLISHED, metric), (0, figure))
    return scores


def _summary(run: Any, split: str, scores: Scores, validation: float | None) -> str:
    """One line for each of the four figures that a reader looks for."""
    rule = "validation" if "validation" in run.epochs else "last"
    titles = {HELD_OUT: f"**Held out**, on the {split} rows"}
    if run.epochs[rule]:  # a control has no epochs to choose from
        chosen = "best validation" if rule == "validation" else "last"
        titles[HELD_OUT] += f" at the {chosen} epoch ({run.epochs[rule]})"
        titles[ORACLE] = f"**Oracle**, at the best {split} epoch ({run.epochs[ORACLE]})"
    titles[PUBLISHED] = "**Published**, the paper's own figure"
    metrics = [metric for metric in _DESCRIBED if (run.dataset, HELD_OUT, metric) in scores]
    lines = []
    for name, title in titles.items():
        keys = [key for metric in metrics if (key := (run.dataset, name, metric)) in scores]
        if keys:
            lines.append(
                f"- {title}: {', '.join(f'{heading(x[2])} {scores[x][1]:.2f}' for x in keys)}"
            )
    if validation is not None:
        lines.append(f"- **Validation**, at its best epoch: Accuracy {validation:.2f}")
    return "\n".join(lines)


def _record_item(places: list[Place], lines: list[ScoreLine]) -> Item:
    run: Any = places[0][1]
    splits = {name: study.data[name].split for study, each in places for name in each.test_sets}
    outcome, summary, points = "diverged", "Its loss stopped being finite, so it has no scores.", []
    if run.state == "finished":
        scores, validation = _scores(places, lines), None
        for (dataset, rule, metric), (epoch, value) in scores.items():
            further = None if dataset == run.dataset else dataset
            points.append(Point(score_name(rule, metric, splits[dataset], further), epoch, value))
        if (epoch := run.epochs.get("validation")) and "validation/accuracy" in run.history:
            validation = run.history["validation/accuracy"][epoch - 1]
            points.append(Point(VALIDATION_SCORE, epoch, validation))
        outcome = f"{scores[run.dataset, HELD_OUT, 'accuracy'][1]:.1f}"
        summary = _summary(run, splits[run.dataset], scores, validation)
    item, end = _item(places, outcome, f"{summary}\n\n"), finished_at(run)
    origin = {"state": run.state, "commit": run.commit, "device": run.hardware.get("device", "")}
    return replace(
        item,
        tags=item.tags | origin,
        files={run.record.name: run.record.read_bytes()},
        points=[*points, *curve_points(run.history, splits[run.dataset])],
        datasets=run.hashes,
        span=(end - round(1000 * run.seconds), end),
        status="FINISHED" if run.state == "finished" else "FAILED",
    )


def record_items(studies: list[StudyResults]) -> Iterator[Item]:
    """One for each record, however many rows it fills. The first of them names it."""
    places: dict[str, list[Place]] = {}
    lines: dict[str, list[ScoreLine]] = {}
    for study in studies:
        for run in study.run_lines:
            places.setdefault(run.run_id, []).append((study, run))
        for line in lines_of(study.scores, kind=SCORE):
            lines.setdefault(line.run_id, []).append(line)
    for run_id, of_run in places.items():
        if of_run[0][1].record and (run_id in lines or of_run[0][1].state == "diverged"):
            yield _record_item(of_run, lines.get(run_id, []))


_REPORT = ("index.html", "README.md", "results.csv", "claims.csv", "numbers.csv", "robustness.csv")


def self_contained(path: Path) -> str:
    """The page as MLflow's preview needs it: a link there is dead, and so is an image's address.

    Patterns suffice, since the pages escape every `<` and `"` of a user's text.
    """

    def inline(match: re.Match[str]) -> str:
        image = path.parent / unquote(html.unescape(match[2]))
        if not image.is_file():
            return match[0]
        data = base64.b64encode(image.read_bytes()).decode()
        return f'{match[1]}src="data:{mimetypes.guess_type(image)[0]};base64,{data}"'

    page = re.sub(r'(<a [^>]*)href="[^"]*"', r"\1", path.read_text("utf-8"))
    page = re.sub(r'(<img [^>]*)src="(?!data:)([^"]*)"', inline, page)
    return page.replace("</style>", ".links { display: none; }\na { color: inherit; }\n</style>", 1)


def _files(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    return {
        path.name: self_contained(path).encode() if path.suffix == ".html" else path.read_bytes()
        for path in (folder / name for name in names)
        if path.is_file()
    }


def _table_item(project: Project, study: StudyResults, files: list[str]) -> Item:
    """It bears the time of its newest record, so MLflow lists it just above its runs."""
    name, title = study.name, study.title
    time = max(finished_at(run) for run in study.run_lines if run.record) + 1
    return Item(
        f"table/{name}",
        marked(f"Table: {title}", study.synthetic),
        f"The table of the study `{name}` is {markdown(name)}.html under *Artifacts*, beside its "
        f"figures and other formats. To list its runs, search for `tags.studies LIKE '%{name}%'`.",
        data_tag(study.synthetic) | {"kind": "table", "studies": name, "title": title},
        _files(project.reports, files),
        span=(time, time),
    )


def page_items(project: Project, studies: list[StudyResults]) -> Iterator[Item]:
    """Of the public or the private report."""
    if (contents := Contents.find(project.contents)) is None:
        return
    for study in studies:
        if study.name in contents.studies and len(study.scores):
            yield _table_item(project, study, contents.studies[study.name].files)
    synthetic = contents.synthetic and not project.private
    yield Item(
        "report/private" if project.private else "report",
        marked("Report on private data" if project.private else "Report", synthetic),
        f"{contents.description}\n\nThe report is index.html under *Artifacts*.",
        data_tag(synthetic) | {"kind": "report"},
        _files(project.reports, [*_REPORT, *contents.plots]),
    )
