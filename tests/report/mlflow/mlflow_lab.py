"""A project whose records are made up, and a view of its MLflow store."""

import socket
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlparse

import pandas as pd
from projects import tiny_params, write_params

from pipeline.config.plan_files import whole_plans
from pipeline.report.mlflow.publishing import publish_locally
from pipeline.report.mlflow.stores import Store
from pipeline.results.study import load_studies
from pipeline.runs.record import Record
from pipeline.scoring.metrics import Predicted
from pipeline.scoring.selection import select_epochs
from pipeline.store.project import Project
from pipeline.training.outcome import Result
from pipeline.workflow import plan, stages

NOTE = "mlflow.note.content"
ODD = "<img src=x> & *odd*"
QUESTIONS = 100


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def lab_params():
    params = tiny_params()
    rows = {"cedo": {}, "with_mho": {"title": "RMLVQA + MHO", "gms": False, "dlr": False}}
    study = {"method": "cedo", "datasets": ["slake"]}
    params["studies"] = {
        "modules": study | {"title": ODD, "rows": rows},
        "again": study | {"title": "The same run", "rows": {"whole": {}}},
        "waiting": study | {"title": "Never run", "rows": {"no_dlr": {"dlr": False}}},
    }
    return params


def _result(accuracy, more):
    truth = pd.DataFrame({"answer": ["yes"] * QUESTIONS, "answer_type": "closed"})
    answers = ["yes"] * accuracy + ["no"] * (QUESTIONS - accuracy)
    result = Result.of(truth, Predicted(pd.Series(answers).to_numpy()))
    return result.model_copy(update={"metrics": {"accuracy": accuracy, **more}})


def write_record(project, run, start=50, validated=True, more=None, **changes):
    """Its test accuracies are `start`, 10 more, and 5 more. Validation prefers the first epoch."""
    accuracies = [start, start + 10, start + 5]
    history = {"train/loss": [3, 2, 1], "train/gms_conflict_rate": [1, 1, 1]}
    history["test/accuracy"] = accuracies
    if validated:
        history["validation/accuracy"] = [44, 43, 42]
    summary = {"hash": "abc", "sizes": {"test": QUESTIONS}, "questions": {"all": QUESTIONS}}
    fields = run.model_dump(mode="json", include={"id", "seed", "synthetic", "settings"}) | {
        "made_from": run.made_from,
        "dataset": run.dataset,
        "data": dict.fromkeys(run.scored, summary),
        "commit": "c0ffee",
        "hardware": {"device": "abacus", "torch": "2"},
        "finished": "2026-01-01T00:00:00+00:00",
        "seconds": 6,
        "history": history,
        "selected": {rule: epoch + 1 for rule, epoch in select_epochs(history).items()},
        "results": {
            epoch: dict.fromkeys(run.scored, _result(accuracy, more or {}))
            for epoch, accuracy in enumerate(accuracies, 1)
        },
    }
    record = Record(**fields | changes)
    record.write(project.with_visibility(run.private).record(run.id))
    return record


def build_project(root):
    write_params(root, lab_params())
    project = plan.run(root)
    for run, start in zip(whole_plans(project)[0].runs, (50, 70), strict=True):
        write_record(project, run, start)
    stages.report(project)
    return project


class Lab:
    def __init__(self, root, profile="demo"):
        self.root = Path(root)
        self.project = Project(profile, self.root)
        self.plans = whole_plans(self.project)
        self.cedo, self.with_mho = self.plans[0].runs[0], self.plans[0].runs[-1]
        self.untrained = self.plans[2].runs[0]

    @cached_property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(Store.chosen(self.project).uri)

    def publish(self):
        return publish_locally(self.project, load_studies(self.project, self.plans)).experiment_id

    def search(self, condition=""):
        experiments = [x.experiment_id for x in self.client.search_experiments()]
        return self.client.search_runs(experiments, condition)

    def runs(self):
        """Those that the printed address lists, by their keys. It fails if one is there twice."""
        runs = self.search("tags.superseded IS NULL")
        by_key = {run.data.tags.get("medvqa.key", run.info.run_name): run for run in runs}
        assert len(by_key) == len(runs)
        return by_key

    def superseded(self):
        return {run.info.run_id: run for run in self.search("tags.superseded = 'true'")}

    def curve(self, run, name):
        points = self.client.get_metric_history(run.info.run_id, name)
        return sorted((point.step, point.value) for point in points)

    def folder(self, run):
        return Path(unquote(urlparse(run.info.artifact_uri).path))
