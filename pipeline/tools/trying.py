"""Training one cell in this process, so that a debugger works. It leaves no record."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from pipeline.config.layers import with_values
from pipeline.config.plan_files import Run
from pipeline.config.selectors import Selector
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.planning.checks import NoSuchRun
from pipeline.planning.plan import plan_runs
from pipeline.report.words import marked
from pipeline.runs.files import RunFiles, run_tables
from pipeline.runs.worker import start_machine, untrained_outcome
from pipeline.scoring.selection import ORACLE, held_out
from pipeline.tools.finding import NamedRun, with_inputs
from pipeline.training.data import load_data
from pipeline.training.loop import fit
from pipeline.training.machine import uses_graphs
from pipeline.training.outcome import Outcome
from pipeline.workflow.progress import scored_split

_SHOWN = {"accuracy": "accuracy", "accuracy_read": "accuracy as read", "iou": "IoU"}
Scores = dict[str, dict[str, float]]


def _find_cell(root: Path, profile: str | None, cell: str) -> NamedRun:
    """Without a dataset or a seed, the first."""
    if Selector.parse(cell).row is None:
        raise UserError(
            f"'{cell}' should be study:row[@dataset][#seed], such as cedo_cp:cedo@slake-cp."
        )
    try:
        planned = plan_runs(root, profile, only=[cell])
    except NoSuchRun as error:
        raise UserError(error.cause) from None
    study = next(study for study in planned.studies if study.runs)
    if study.runs[0].kind == "ensemble":
        raise UserError(f"{cell} is an ensemble of trained runs; try one of its members.")
    return NamedRun(planned, study.whole(), study.runs[0])


def _show_epoch(run: Run, outcome: Outcome) -> None:
    last = {name: values[-1] for name, values in outcome.history.items()}
    losses = [name for name in last if name.startswith("train/loss")]
    parts = [f"{name.removeprefix('train/')} {last[name]:.4g}" for name in losses]
    for split, called in (("validation", "validation"), ("test", scored_split(run))):
        for metric, word in _SHOWN.items():
            if f"{split}/{metric}" in last:
                parts.append(f"{called} {word} {last[f'{split}/{metric}']:.1f}")
    say(f"epoch {outcome.selected['last']} of {run.settings.train.epochs}: {', '.join(parts)}")


def _train(named: NamedRun, run: Run) -> Outcome:
    project, execution = named.project, named.study.execution
    device, tables = start_machine(project, execution), run_tables(project, run)
    if not run.settings.trained:
        return untrained_outcome(project, run, tables, device)
    data = load_data(run, tables, project, device, uses_graphs(execution, device))
    outcome, _ = fit(run, data, execution, after_epoch=lambda so_far: _show_epoch(run, so_far))
    if outcome.state == "diverged":
        raise UserError(
            f"{run.label} diverged: its loss stopped being finite. Try a lower learning rate."
        )
    return outcome


def _figures(outcome: Outcome, run: Run) -> Scores:
    rules = {"held_out": held_out(outcome.selected), "oracle": ORACLE}
    as_read = {}
    if run.kind == "model":
        right = outcome.held_out_result(run.dataset).is_correct()
        as_read["accuracy_read"] = 100 * float(right.mean())
    return {name: outcome.metrics(rule, run.dataset) | as_read for name, rule in rules.items()}


def _recorded(named: NamedRun) -> dict[int, Scores]:
    """Those of each of the cell's seeds."""
    figures = {}
    for run in named.study.runs:
        same_cell = (run.row, run.dataset) == (named.run.row, named.run.dataset)
        if same_cell and (record := RunFiles.of(named.project, run).finished_record()):
            figures[run.seed] = _figures(record, run)
    return figures


def try_cell(
    root: Path, profile: str | None, cell: str, epochs: int | None = None
) -> dict[str, Any]:
    """The run's figures and, unless `epochs` makes it another run, those of the cell's records."""
    named = _find_cell(root, profile, cell)
    if epochs and not named.run.settings.trained:
        raise UserError(f"{named.selector} is not trained, so --epochs has no effect on it.")
    named = with_inputs(named)
    if named.run.awaited:
        say("Its search has not ended, so it has the settings that params.yaml states.")
    run = named.run.model_copy(update={"keep_weights": False})
    if epochs in (None, run.settings.train.epochs):
        seeds = _recorded(named)
    else:
        run.settings, seeds = with_values(run.settings, {"train.epochs": epochs}), {}
    say(marked(f"Trying {named.selector} in the {named.project.profile} profile", run.synthetic))
    return {
        "cell": named.selector,
        "split": scored_split(run),
        "synthetic": run.synthetic,
        **_figures(_train(named, run), run),
        "record": seeds.get(run.seed),
        "seeds": seeds,
    }


def _spread(scores: list[float]) -> str:
    return (
        f"the {len(scores)} recorded seeds give {fmean(scores):.2f} ± {stdev(scores):.2f}, "
        f"from {min(scores):.2f} to {max(scores):.2f}"
    )


def trial_lines(trial: dict[str, Any]) -> list[str]:
    split, lines = trial["split"], []
    titles = {"held_out": "Held out", "oracle": f"Oracle (best {split} epoch)"}
    for rule, title in titles.items():
        for metric in (name for name in _SHOWN if name in trial[rule]):
            parts = [f"{title}, {split} {_SHOWN[metric]}: {trial[rule][metric]:.2f}"]
            if trial["record"]:
                parts.append(f"its record has {trial['record'][rule][metric]:.2f}")
            if len(trial["seeds"]) > 1:
                parts.append(_spread([seed[rule][metric] for seed in trial["seeds"].values()]))
            lines.append(marked("; ".join(parts), trial["synthetic"]))
    return lines
