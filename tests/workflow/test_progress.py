"""What a study shows while its runs train, in a log and on a terminal."""

import io
from types import SimpleNamespace

import pytest
from projects import tiny_params, write_params
from rich.console import Console

from pipeline import console
from pipeline.config.params import Execution
from pipeline.config.plan_files import StudyPlan
from pipeline.runs.files import Progress, RunFiles
from pipeline.store.files import write_text
from pipeline.workflow import plan, progress, training
from pipeline.workflow.progress import LOG_SECONDS, StudyProgress, epoch_line

FIGURES = ", loss 2.000, validation accuracy 50.0"


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    root, params = tmp_path_factory.mktemp("project"), tiny_params()
    rows = {"cedo": {}, "updn": {"method": "updn"}}
    params["studies"]["tiny"].update(rows=rows, settings={"train": {"epochs": 20}})
    write_params(root, params)
    project = plan.run(root)
    return project, StudyPlan.read(project.study_plan("tiny"))


@pytest.fixture
def scene(planned, tmp_path, monkeypatch):
    """Two runs of 20 epochs with an empty store, and a clock that the test moves."""
    project, study_plan = planned
    monkeypatch.setenv("MEDVQA_STORE", str(tmp_path))
    scene = SimpleNamespace(project=project, plan=study_plan, runs=study_plan.runs, now=0.0)
    monkeypatch.setattr(progress, "monotonic", lambda: scene.now)
    return scene


def capture(monkeypatch, terminal=False, term="xterm"):
    output = io.StringIO()
    options = {"width": 120, "markup": False, "highlight": False, "_environ": {"TERM": term}}
    monkeypatch.setattr(
        console, "console", Console(file=output, force_terminal=terminal, **options)
    )
    return output


def finish_epoch(scene, run, epoch):
    history = {"train/loss": [2.0] * epoch, "validation/accuracy": [50.0] * epoch}
    Progress(history=history).write(RunFiles.of(scene.project, run).progress)


def follow(scene):
    bar = console.progress_bar()
    return bar, StudyProgress(bar, scene.project, "tiny", scene.runs)


@pytest.mark.parametrize("where", [{}, {"terminal": True, "term": "dumb"}])
def test_a_log_gets_each_runs_first_epoch_and_then_a_line_now_and_then(scene, monkeypatch, where):
    output, (cedo, updn) = capture(monkeypatch, **where), scene.runs
    _, shown = follow(scene)
    for now, run, epoch in [
        (0, cedo, 1),
        (1, cedo, 2),
        (2, updn, 3),
        (LOG_SECONDS, cedo, 7),
        (10 * LOG_SECONDS, cedo, 7),
    ]:
        scene.now = now
        finish_epoch(scene, run, epoch)
        shown.refresh()
    assert output.getvalue().splitlines() == [
        "cedo on slake, seed 0: epoch 1 of 20" + FIGURES,
        "updn on slake, seed 0: epoch 3 of 20" + FIGURES,
        "cedo on slake, seed 0: epoch 7 of 20" + FIGURES,
    ]


def test_a_terminal_gets_a_line_for_each_running_run_until_it_ends(scene, monkeypatch):
    output, cedo = capture(monkeypatch, terminal=True), scene.runs[0]
    bar, shown = follow(scene)
    finish_epoch(scene, cedo, 7)
    shown.refresh()
    assert [(task.description.strip(), task.completed) for task in bar.tasks] == [
        ("tiny: 0 of 2 runs done", 7),
        ("cedo on slake, seed 0: epoch 7 of 20" + FIGURES, 7),
    ]
    shown.end(cedo, "accuracy 50.0")
    shown.refresh()
    assert [(x.description, x.completed) for x in bar.tasks] == [("tiny: 1 of 2 runs done", 20)]
    assert output.getvalue().startswith("[1/2] cedo on slake, seed 0: accuracy 50.0")


def test_a_test_score_is_never_called_validation(scene):
    history = {"train/loss": [1.5], "test/accuracy": [40.0]}
    assert epoch_line(scene.runs[0], history) == "epoch 1 of 20, loss 1.500, test accuracy 40.0"


def test_a_damaged_progress_file_stops_nothing(scene, monkeypatch):
    output = capture(monkeypatch)
    _, shown = follow(scene)
    write_text(RunFiles.of(scene.project, scene.runs[0]).progress, "")
    shown.refresh()
    assert not output.getvalue()


@pytest.mark.parametrize(
    ("executor", "module", "name"),
    [("local", training, "run_locally"), ("slurm", training, "run_on_slurm")],
)
def test_either_executor_shows_epochs_and_endings(scene, monkeypatch, executor, module, name):
    output, (cedo, updn) = capture(monkeypatch), scene.runs
    finish_epoch(scene, updn, 4)  # left by an earlier attempt

    def execute(*_, **__):
        finish_epoch(scene, cedo, 7)
        yield []
        yield [(cedo, "stopped"), (updn, "stopped")]

    monkeypatch.setattr(module, name, execute)
    chosen = scene.plan.model_copy(update={"execution": Execution(executor=executor, device="cpu")})
    training.StudyTraining(scene.project, chosen)._execute(scene.runs)
    lines = output.getvalue().splitlines()
    assert [line for line in lines if ": epoch" in line] == [
        "cedo on slake, seed 0: epoch 7 of 20" + FIGURES
    ]
    assert "[1/2] cedo on slake, seed 0: failed: stopped" in output.getvalue()
    assert "[2/2] updn on slake, seed 0: failed: stopped" in output.getvalue()
