"""One study's records as the frames `runs`, `scores` and `datasets`."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any, Self

import pandas as pd

from pipeline.config.common import PIXELS
from pipeline.config.layers import sweep_rows
from pipeline.config.loading import recipes
from pipeline.config.plan_files import Run, Status, StudyPlan, with_members
from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.config.studies import TEXT_METRICS, Study
from pipeline.config.used_settings import changed_values, used_values
from pipeline.datasets.catalogue import catalogue
from pipeline.datasets.download.sources import SOURCES
from pipeline.results.frames import (
    CORRUPTED,
    CURVE,
    EXTRA,
    EXTRAS,
    ROBUSTNESS,
    SCORE,
    UNITS,
    DatasetLine,
    RunLine,
    ScoreLine,
    TrialLine,
    frame_of,
    lines_of,
    select,
)
from pipeline.results.sizes import size_label
from pipeline.results.stored import StoredRun, retraining_note
from pipeline.runs.files import RunFiles
from pipeline.runs.measurements import Details, Timing, audited_from
from pipeline.runs.privacy import has_private_runs, public_view
from pipeline.runs.record import Record
from pipeline.scoring.audit import Audit
from pipeline.scoring.intervals import LEAST_PATIENTS
from pipeline.scoring.metrics import CALIBRATION
from pipeline.scoring.selection import flips, held_out
from pipeline.store.project import Project

Value = tuple[str, str, str, bool, int, str, float, str]
"""A `ScoreLine` from its `dataset` on."""


class StudyResults:
    """A study's frames and its choices of what to show. The report reads no `plan` or `stored`."""

    def __init__(self, project: Project, plan: StudyPlan, stored: list[StoredRun]) -> None:
        self.project, self.plan, self.stored = project, plan, stored
        self.name, self.title, self.rows, self.titles = (
            plan.name,
            plan.title,
            plan.rows,
            plan.titles,
        )
        self.paper, self.published = plan.paper or "", plan.published
        self.absent, self.left_out, self.warnings = plan.absent, plan.left_out, plan.warnings
        self.columns, self.by, self.figures = plan.columns, plan.by, plan.figures
        self.sweep_points, self.on_request = plan.points, plan.on_request
        trials = [each.robustness.corruptions for each in stored if each.robustness]
        self.trial = max(trials, key=trials.count, default=plan.corruptions)
        """The robustness trial that most of its runs have had, which its figures show."""
        self.added_metrics = list(plan.metrics)
        self.users_metrics = [
            name for name, x in plan.metrics.items() if x.function not in TEXT_METRICS.values()
        ]
        self.has_user_datasets = bool(plan.user_datasets)
        self.has_private_runs = has_private_runs(plan)
        self.has_results = any(each.record for each in stored)
        self.synthetic = any(each.run.synthetic for each in stored)
        self.reduced = any(plan.scaled.values())
        self.catalogue = catalogue(plan.user_datasets)
        self.seeds: dict[str, dict[str, list[StoredRun]]] = {}
        """Each row's runs, by the dataset that they are scored on."""
        for each in stored:
            for dataset in each.run.scored:
                self.seeds.setdefault(dataset, {}).setdefault(each.run.row, []).append(each)

    @classmethod
    def load(cls, project: Project, plan: StudyPlan, run_id: str | None = None) -> Self:
        """With the runs that `only` leaves out; or with one run alone."""
        plan, status = plan.whole(), Status.so_far(project.trained(plan.name))
        drawn = {run.id for run in plan.figure_runs(plan.figures.mapped + plan.figures.counted)}
        runs = [run for run in plan.runs if run.id == run_id][:1] if run_id else plan.runs
        stored = [StoredRun.load(project, plan, run, status, run.id in drawn) for run in runs]
        return cls(project, plan, stored)

    @cached_property
    def packaged_rows(self) -> set[str]:
        """Those of its recipe, with the rows that the recipe's sweeps make."""
        if (recipe := recipes()["studies"].get(self.name)) is None:
            return set()
        study = Study.model_validate(recipe)
        return {*study.rows, *sweep_rows(study)[0]}

    def row_name(self, row: str) -> str:
        return self.titles.get(row, row)

    def data_title(self, dataset: str) -> str:
        return self.catalogue[dataset].title

    def details(self, rows: list[str]) -> dict[str, dict[str, Details]]:
        """The counts and maps of the first seed of each of `rows`, by dataset and row."""
        stored = {each.run.id: each.details for each in self.stored}
        by_dataset: dict[str, dict[str, Details]] = {}
        for run in self.plan.figure_runs(rows):
            if details := stored[run.id]:
                by_dataset.setdefault(run.dataset, {})[run.row] = details
        return by_dataset

    # runs

    @cached_property
    def runs(self) -> pd.DataFrame:
        of_row: dict[tuple[str, str], dict[str, Any]] = {}
        lines = []
        for each in self.stored:
            key = each.run.row, each.run.dataset
            if key not in of_row or each.run.kind == "file":  # its seeds share their settings
                of_row[key] = self._settings_columns(each.run)
            lines.append(self._run_line(each, of_row[key]))
        return frame_of(lines, RunLine._fields)

    def _settings_columns(self, run: Run) -> dict[str, Any]:
        versus_base, base = None, self._base(run.dataset)
        if base and base != run.row and run.settings.single.trained:
            versus_base = changed_values(
                run.settings, self.seeds[run.dataset][base][0].run.settings
            )
        settings = used_values(run.settings, self.catalogue[run.dataset].built)
        return {"settings": settings, "versus_base": versus_base, "setup": _setup(run.settings)}

    def _run_line(self, stored: StoredRun, settings_columns: dict[str, Any]) -> RunLine:
        run, record, trial = stored.run, stored.record, stored.robustness
        line = RunLine(
            *(self.name, run.row, self.row_name(run.row), run.id, run.dataset, run.seed, run.fold),
            selector=str(self.plan.selector(run)),
            kind=run.kind,
            method=run.method,
            changes=run.changes,
            reduced=bool(self.plan.scaled.get(run.id)),
            synthetic=run.synthetic,
            table=run.data[0].table.key,
            file=run.predictions.label if run.predictions else None,
            members=[(member.id, member.row) for member in run.members],
            minutes={each.id: each.minutes for each in with_members([run])},
            in_trial=run.id in self.plan.corrupted,
            test_sets=run.scored,
            scored=stored.scored,
            state=stored.state,
            **settings_columns,
        )
        if record is None:
            return line
        return line._replace(
            record=stored.path,
            content=record.content,
            seconds=record.seconds,
            finished=record.finished,
            commit=record.commit,
            hardware=record.hardware,
            facts=record.facts,
            epochs=record.selected,
            history=record.history,
            flips=flips(record.history),
            hashes={name: table.hash for name, table in record.data.items()},
            trial=trial.corruptions if trial else None,
            trial_size=(trial.questions, trial.images) if trial else None,
            retraining=retraining_note(record, self.seeds[run.dataset][run.row]),
        )

    @cached_property
    def run_lines(self) -> list[RunLine]:
        return lines_of(self.runs)

    def scored_runs(self, dataset: str) -> list[RunLine]:
        """The lines of `runs` that have scores on the dataset."""
        return [run for run in self.run_lines if dataset in run.scored]

    @cached_property
    def trials(self) -> list[TrialLine]:
        lines = []
        for trial in self.plan.trials:
            run, record = trial.run, RunFiles.of(self.project, trial.run).current_record()
            state, score = (record.state, record.trial_score) if record else ("not run", None)
            place = run.row, self.row_name(run.row), run.dataset, run.trial, run.id
            lines.append(TrialLine(*place, trial.values, state, score, trial.chosen))
        return lines

    # scores

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._score_frame((each, self._values(each)) for each in self.stored)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """What the runs logged for each epoch. There are many, so they are apart from `scores`."""
        return self._score_frame((each, _curves(each)) for each in self.stored)

    def _score_frame(self, values: Iterable[tuple[StoredRun, Iterable[Value]]]) -> pd.DataFrame:
        lines = []
        for stored, of_run in values:
            run = stored.run
            start = self.name, run.row, self.row_name(run.row), run.id, run.dataset, run.seed
            lines += [start + value for value in of_run]
        frame = pd.DataFrame(lines, columns=ScoreLine._fields)
        return frame.astype({"held_out": bool, "value": float, "seed": int, "step": int})

    def _values(self, stored: StoredRun) -> Iterator[Value]:
        if (record := stored.record) is None:
            return
        for dataset in stored.scored:
            for rule, epoch in record.selected.items():
                added = {
                    x: y[epoch][dataset]
                    for x, y in stored.added.items()
                    if dataset in y.get(epoch, ())
                }
                is_held_out = rule == held_out(record.selected)
                for metric, value in (record.metrics(rule, dataset) | added).items():
                    yield dataset, SCORE, rule, is_held_out, epoch, metric, value, "percent"
            if dataset == record.dataset:
                yield from self._extras(record, stored.evidence.flops)
        if trial := stored.robustness:
            values: list[tuple[str, int, str, float]] = [
                (condition, severity, metric, scores[metric])
                for condition, levels in trial.scores.items()
                for severity, scores in levels.items()
                for metric in ("accuracy", "iou", "iou_published")
                if metric in scores
            ]
            values += [(CORRUPTED, 0, metric, x.mean) for metric, x in trial.corrupted.items()]
            for condition, severity, metric, value in values:
                yield (
                    record.dataset,
                    ROBUSTNESS,
                    condition,
                    False,
                    severity,
                    metric,
                    value,
                    "percent",
                )

    def _extras(self, record: Record, flops: int | None) -> Iterator[Value]:
        """The quantities of the study's `columns`. Only first seeds are timed."""
        known = record.facts | {x.removeprefix("train/"): y[-1] for x, y in record.history.items()}
        if record.history:
            known["training_seconds"] = record.seconds
        if flops is not None:
            known["megaflops"] = flops / 1e6
        if timing := self.timing_of(record.dataset, record.id):
            known |= timing.milliseconds[record.id]
        if (count := flips(record.history)) is not None:
            known["flips"] = count
        result = record.held_out_result(record.dataset)
        if (
            "calibration" in self.columns
            and (chances := result.predicted().probabilities) is not None
        ):
            for name, metric in CALIBRATION.items():
                known[name] = round(metric(chances, result.is_correct()), 4)
        for name in dict.fromkeys(name for extra in self.columns for name in EXTRAS[extra]):
            if name in known:
                rule = held_out(record.selected) if name in CALIBRATION else "last"
                yield record.dataset, EXTRA, rule, False, 0, name, known[name], UNITS[name]

    @cached_property
    def timings(self) -> dict[str, list[Timing]]:
        datasets = {run.dataset for run in self.plan.timed_runs}
        return {x: [*Timing.stored(self.project, self.plan, x).values()] for x in datasets}

    def timed_size(self, timing: Timing) -> str:
        runs = [run for run in self.plan.timed_runs if run.id in timing.steps]
        return size_label(runs, ()) if timing.full_size else size_of([self], timing.steps)

    def timing_of(self, dataset: str, *runs: str) -> Timing | None:
        """The first in which all these runs took turns."""
        return next((x for x in self.timings.get(dataset, ()) if {*runs} <= x.steps.keys()), None)

    # datasets

    @cached_property
    def datasets(self) -> pd.DataFrame:
        """In the study's order, each followed by its further test sets."""
        runs = [each.run for each in self.stored]
        test_sets = {run.dataset: run.scored for run in runs}
        test_sets |= {run.dataset: run.scored for run in runs if run.scored[1:]}
        order = dict.fromkeys(x for name in self.plan.datasets for x in test_sets.get(name, ()))
        return frame_of(map(self._dataset_line, order), DatasetLine._fields)

    @cached_property
    def data(self) -> dict[str, DatasetLine]:
        """The lines of `datasets`, by name."""
        return {line.dataset: line for line in lines_of(self.datasets)}

    def _base(self, dataset: str) -> str | None:
        """The study's base row or else its first trained one. It must have results."""
        rows = self.seeds[dataset]
        scored = [row for row, seeds in rows.items() if any(dataset in x.scored for x in seeds)]
        if self.plan.base in rows:
            return self.plan.base if self.plan.base in scored else None
        trained = [row for row in scored if rows[row][0].run.kind == "network"]
        return next(iter(trained or scored), None)

    def _dataset_line(self, name: str) -> DatasetLine:
        dataset = self.catalogue[name]
        planned = [each for seeds in self.seeds[name].values() for each in seeds]
        scored = [each for each in planned if name in each.scored]
        tables = [each.record.data[name] for each in scored if each.record]
        counts = (each.evidence.patients.get(name, 0) for each in scored if each.run.fold is None)
        few = next((count for count in counts if 0 < count < LEAST_PATIENTS), 0)
        noun = ("patient" if dataset.user_dataset else "video") + "s" * (few != 1)
        timings = [
            timing.model_dump(include={"rounds", "hardware"})
            | {
                "size": self.timed_size(timing),
                "step_ms": {
                    x.run.row: timing.milliseconds[x.run.id]["step_ms"]
                    for x in planned
                    if x.run.id in timing.milliseconds
                },
            }
            for timing in self.timings.get(name, ())
        ]
        return DatasetLine(
            dataset=name,
            title=dataset.title,
            about=dataset.about,
            sign_up=SOURCES[dataset.sources[0]].sign_up if dataset.sources[0] in SOURCES else "",
            synthetic=any(each.run.synthetic for each in planned),
            split="validation" if dataset.for_choosing else "test",
            boxes=dataset.boxes,
            pictures=dataset.pictures,
            folds=dataset.folds,
            folds_by_video=bool(dataset.fold_patients),
            changed_priors=dataset.changed_priors,
            base=self._base(name),
            few_patients=f"{few} {noun}" if few else "",
            other_counts=None
            if self.synthetic or not tables
            else _other_counts(name, tables[0].sizes),
            tables={table.hash: table.model_dump() for table in tables},
            audits=self._audits([x.run for x in planned if x.record and x.run.dataset == name]),
            timings=timings,
        )

    def _audits(self, runs: list[Run]) -> dict[str, dict[str, Any]]:
        audits = {}
        for key, table in {run.data[0].table.key: run.data[0].table for run in runs}.items():
            path = self.project.with_visibility(table.private).audit(key)
            if audit := Audit.fresh(path, audited_from(table)):
                built = self.catalogue[table.dataset].built
                cp_split = (table.cp_split.changed() or {"seed": 0}) if built else {}
                audits[key] = audit.model_dump() | {"fold": table.fold, "cp_split": cp_split}
        return audits


def _other_counts(dataset: str, sizes: dict[str, int]) -> tuple[str, str] | None:
    if (source := SOURCES.get(dataset)) is None or source.is_verified or sizes == source.sizes:
        return None
    published, here = (
        " and ".join(f"{n:,} {x}" for x, n in y.items()) for y in (source.sizes, sizes)
    )
    return published, here


def _curves(stored: StoredRun) -> Iterator[Value]:
    for name, values in (stored.record.history if stored.record and stored.scored else {}).items():
        for epoch, value in enumerate(values, 1):
            yield stored.run.dataset, CURVE, "", False, epoch, name, value, ""


def _setup(settings: Settings) -> str:
    """The size and the inputs that a row really had, in words."""
    if settings.made_elsewhere:
        return "made elsewhere, and read from a file"
    if settings.model:
        served = ", through a server" if settings.endpoint else ""
        return f"{settings.model}{served}, with no training{' and a black image' * settings.blind}"
    if isinstance(settings.ensemble, tuple):
        return f"the mean of the probabilities of {', '.join(settings.ensemble)}"
    if settings.ensemble:
        return f"the mean of {settings.ensemble} seeds, each of {_setup(settings.single)}"
    if settings.prior:
        return "no image and no training"
    features = settings.features
    images = f"{features.grid} × {features.grid} features from {features.name}"
    if features.regions:
        images = "features from region files"
    elif features.encoder == PIXELS:
        images = "{} × {} grey pixels".format(*features.size)
    tuned = f"fine-tuned in the last {features.finetune} of its blocks"
    optional = {
        "all fine-tuned" if features.finetune == "all" else tuned: features.finetune,
        f"{features.augment.copies} altered copies of each image": features.augment.copies,
        "averaged weights": settings.train.average,
        f"text from {settings.text.encoder}": settings.text.encoder,
        f"with {' and '.join(users_classes(settings))}": users_classes(settings),
    }
    parts = [f"width {settings.width}", f"{settings.train.epochs} epochs", images]
    parts += [text for text, applies in optional.items() if applies]
    return ", ".join(parts + network_of(settings).settings.of(settings).remarks())


def load_studies(project: Project, plans: list[StudyPlan]) -> list[StudyResults]:
    return [StudyResults.load(project, plan) for plan in plans]


def public_studies(project: Project, studies: list[StudyResults]) -> list[StudyResults]:
    """The studies without their runs on private data."""
    public = []
    for study in studies:
        if not study.has_private_runs:
            public.append(study)
        elif (view := public_view(study.plan)).runs:
            view.left_out = [name for name in view.left_out if not study.catalogue[name].private]
            public.append(StudyResults.load(project, view))
    return public


def by_visibility(
    project: Project, studies: list[StudyResults]
) -> dict[Project, list[StudyResults]]:
    """The studies of the report that git takes, and of the private report if there is one."""
    private = [study for study in studies if study.has_private_runs]
    private_project = project.with_visibility(private=True)
    if not private or private_project.reports == project.reports:
        return {project: studies}
    return {project: public_studies(project, studies), private_project: private}


def size_of(studies: list[StudyResults], only: Collection[str] = ()) -> str:
    """What to call the size of their runs, or of `only` those with these names."""
    runs = [x.run for study in studies for x in study.stored if not only or x.run.id in only]
    scaled = {name for study in studies for name, keys in study.plan.scaled.items() if keys}
    return size_label(runs, scaled)


def all_scores(studies: list[StudyResults]) -> pd.DataFrame:
    frames = [study.scores for study in studies if len(study.scores)]
    return pd.concat(frames, ignore_index=True) if frames else frame_of([], ScoreLine._fields)


def results_frame(studies: list[StudyResults]) -> pd.DataFrame:
    """What results.csv holds, and `pipeline.results()` returns."""
    columns = ["study", "row", "run_id", "trained_on", "dataset", "seed", "selection"]
    scores = select(all_scores(studies), kind=[SCORE, EXTRA])
    return scores[[*columns, "metric", "value", "unit"]].reset_index(drop=True)
