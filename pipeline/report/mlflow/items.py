"""What each MLflow run should hold. It stands for a record, a study's table, or the report."""

import base64
import html
import json
import math
import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from pipeline.report.pages import Contents
from pipeline.report.words import heading, markdown, marked
from pipeline.results.frames import HELD_OUT, ORACLE, SCORE, RunLine, ScoreLine, lines_of
from pipeline.results.papers import papers
from pipeline.results.sizes import SYNTHETIC
from pipeline.results.study import StudyResults
from pipeline.store.digests import digest, sha256
from pipeline.store.project import Project

KEY, VERSION, PLACES = "medvqa.key", "mlflow.medvqa.version", "mlflow.medvqa.places"
NOTE = "mlflow.note.content"


class Point(NamedTuple):
    metric: str
    step: int
    value: float


@dataclass
class Item:
    """
    Attributes:
        key: Finds it again: a record's id, `table/<study>` or `report`.
        version: With another, the same key is a new run.
        description: In Markdown.
        places: The tags that say which rows and studies have it. They follow params.yaml.
        datasets: The hash of each dataset that it is scored on.
        span: A record's start and end, in milliseconds since 1970.
        links: The files that the experiment's description leads to. A link is a paper, which may
            be empty, a label such as `Table 4`, and the file's name.
    """

    key: str
    version: str
    name: str
    description: str
    tags: dict[str, str]
    places: dict[str, str]
    files: list[Path] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    datasets: dict[str, str] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    status: Literal["FINISHED", "FAILED"] = "FINISHED"
    links: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def all_tags(self) -> dict[str, str]:
        return self.tags | self.places | {KEY: self.key, VERSION: self.version}

    @property
    def scores(self) -> list[Point]:
        """They have no step, so that MLflow draws them as bars."""
        return [point for point in self.points if not point.step and math.isfinite(point.value)]


def _places(studies: Iterable[str], **tags: str) -> dict[str, str]:
    """Each study has a tag of its own, since a search in a list would find longer names too."""
    names = list(dict.fromkeys(studies))
    tags |= {"studies": ", ".join(names)} | {f"study.{name}": "yes" for name in names}
    return tags | {PLACES: digest(tags)}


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
Scores = dict[tuple[str, str, str], float]
"""By dataset, rule and metric."""


def finished_at(run: RunLine) -> int:
    """In milliseconds since 1970."""
    return round(1000 * datetime.fromisoformat(run.finished).timestamp())


def _method(run: RunLine) -> str:
    """An ablation is another method, so that a group of runs has the mean of one table cell."""
    changes = ", ".join(f"{key}: {json.dumps(x)}" for key, x in run.changes.items())
    if run.kind in ("file", "ensemble"):
        return f"{run.study}:{run.row}"
    return f"{run.method} with {changes}" if changes else run.method


def _item(places: list[Place], outcome: str, summary: str) -> Item:
    """The outcome comes early in its name, since MLflow's list cuts a long name short."""
    study, run = min(places, key=lambda place: bool(place[1].changes))
    fold = "" if run.fold is None else f", fold {run.fold}"
    name = f"{run.name}{outcome} on {study.data_title(run.dataset)}{fold}, seed {run.seed}"
    rows = [f"*{markdown(each.name)}* in “{markdown(of.title)}”" for of, each in places]
    sentences = [f"It is the row {'; '.join(rows)}."]
    tags = data_tag(run.synthetic) | {"kind": "run"}
    if run.kind == "file":
        tags["made_elsewhere"] = run.settings["made_elsewhere"]
        sentences.append("Its answers were made elsewhere, and are read from a file.")
    elif run.changes:
        sentences.append(markdown(f"It is the method {_method(run)}."))
    if run.synthetic:
        sentences.append("**The data is synthetic, so the scores say nothing about the method.**")
    elif run.reduced:
        sentences.append("It is trained at a reduced size.")
    values = {"dataset": run.dataset, "seed": run.seed} | run.settings
    params = {key: str(value) for key, value in values.items()}
    listed = _places(
        (each.study for _, each in places),
        method=_method(run),
        row=f"{run.study}:{run.row}@{run.dataset}",
        rows=", ".join(f"{each.study}:{each.row}" for _, each in places),
    )
    name, description = marked(name, run.synthetic), summary + " ".join(sentences)
    return Item(run.run_id, "record", name, description, tags, listed, params=params)


def training_item(study: StudyResults) -> Item:
    """Of the study's only run, before it has a record."""
    return _item([(study, study.run_lines[0])], "", "")


def _scores(places: list[Place], lines: list[ScoreLine]) -> Scores:
    scores = {}
    for line in lines:
        if line.held_out:
            scores[line.dataset, HELD_OUT, line.metric] = line.value
        if line.selection == ORACLE or (line.selection, line.metric) == ("last", "accuracy"):
            scores[line.dataset, line.selection, line.metric] = line.value
    for study, run in places:
        for dataset in run.test_sets if study.published and not run.synthetic else ():
            for metric, figure in study.published.figures(dataset, run.row).items():  # type: ignore[union-attr]
                scores.setdefault((dataset, PUBLISHED, metric), figure)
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
                f"- {title}: {', '.join(f'{heading(x[2])} {scores[x]:.2f}' for x in keys)}"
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
        for (dataset, rule, metric), value in scores.items():
            further = None if dataset == run.dataset else dataset
            points.append(Point(score_name(rule, metric, splits[dataset], further), 0, value))
        if (epoch := run.epochs.get("validation")) and "validation/accuracy" in run.history:
            validation = run.history["validation/accuracy"][epoch - 1]
            points.append(Point(VALIDATION_SCORE, 0, validation))
        outcome = f"{scores[run.dataset, HELD_OUT, 'accuracy']:.1f}"
        summary = _summary(run, splits[run.dataset], scores, validation)
    item, end = _item(places, f": {outcome}", f"{summary}\n\n"), finished_at(run)
    origin = {"state": run.state, "commit": run.commit, "device": run.hardware.get("device", "")}
    return replace(
        item,
        tags=item.tags | origin,
        files=[run.record],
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


def _page_item(key: str, name: str, about: str, tags: dict[str, str], paths: list[Path]) -> Item:
    files = [path for path in paths if path.is_file()]
    version = digest([name, [(path.name, sha256(path)) for path in files]])
    return Item(key, version, name, about, tags, _places([]), files)


def _table_item(project: Project, study: StudyResults, files: list[str]) -> Item:
    """It is named by its number in the paper, and so are its figures."""
    name, title = study.name, study.title
    number = study.published.source if study.published else "Table"
    item = _page_item(
        f"table/{name}",
        marked(f"{number}: {title.removesuffix(f' ({number})')}", study.synthetic),
        f"The table of the study `{name}` is {markdown(name)}.html under *Artifacts*, beside its "
        f"figures and other formats. To list its runs, search for ``tags.`study.{name}` = 'yes'``.",
        data_tag(study.synthetic) | {"kind": "table", "title": title},
        [project.reports / file for file in files],
    )
    paper = study.paper if study.published else ""
    links = [(paper, number.removeprefix(f"{paper} ") if paper else name, f"{name}.html")]
    shown = papers()[study.paper].shown.get(name, {}) if study.paper else {}
    files_here = {path.name for path in item.files}
    for kind, figure in shown.items():
        if (file := f"{name}_{kind}.png") in files_here:
            links.append((study.paper, figure, file))
    return replace(item, places=_places([name]), links=links)


def page_items(project: Project, studies: list[StudyResults]) -> Iterator[Item]:
    """Of the public or the private report."""
    if (contents := Contents.find(project.contents)) is None:
        return
    for study in studies:
        if study.name in contents.studies and len(study.scores):
            yield _table_item(project, study, contents.studies[study.name].files)
    synthetic = contents.synthetic and not project.private
    name = "Report on private data" if project.private else "Report"
    item = _page_item(
        "report/private" if project.private else "report",
        marked(name, synthetic),
        f"{contents.description}\n\nThe report is index.html under *Artifacts*.",
        data_tag(synthetic) | {"kind": "report"},
        [project.reports / file for file in (*_REPORT, *contents.plots)],
    )
    yield replace(item, links=[("", name, "index.html")])
