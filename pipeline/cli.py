"""The `medvqa-repro` command. Modules are imported where they are used, since some take seconds."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline.errors import UserError
from pipeline.project import Project

app = typer.Typer(
    help="Reproduce OTAS and CEDO. `dvc repro` runs the stages in order.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
STAGES = "Stages"
Profile = Annotated[str | None, typer.Option(help="Default: the profile in params.yaml.")]


def _project(profile: str | None) -> Project:
    if profile is None:
        from pipeline.config.params import load_params

        profile = load_params(Path("params.yaml")).profile
    return Project(profile)


@app.command(rich_help_panel=STAGES)
def plan() -> None:
    """Check params.yaml, and list the runs to train."""
    from pipeline.stages import plan

    plan.run()


@app.command(rich_help_panel=STAGES)
def download(profile: Profile = None) -> None:
    """Find, fetch or generate the datasets, and check them."""
    from pipeline.stages import download

    download.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def prepare(profile: Profile = None) -> None:
    """Read each dataset into a table of samples."""
    from pipeline.stages import prepare

    prepare.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def features(profile: Profile = None) -> None:
    """Encode the images."""
    from pipeline.stages import features

    features.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def pretrain(profile: Profile = None) -> None:
    """Pre-train MEVF's two branches on each dataset that it needs."""
    from pipeline.stages import pretrain

    pretrain.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def train(study: str, profile: Profile = None) -> None:
    """Train the runs of one study that have no record."""
    from pipeline.stages import train

    train.run(_project(profile), study)


@app.command(rich_help_panel=STAGES)
def measure(profile: Profile = None) -> None:
    """Record what figures, claims and audits need beyond the runs' records."""
    from pipeline.stages import measure

    measure.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def robustness(profile: Profile = None) -> None:
    """Score the chosen rows on corrupted, shuffled and blank test images."""
    from pipeline.stages import robustness

    robustness.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def report(profile: Profile = None) -> None:
    """Build tables, figures, results.csv and index.html from the records."""
    from pipeline.stages import report

    report.run(_project(profile))


@app.command(rich_help_panel=STAGES)
def publish(profile: Profile = None) -> None:
    """Copy every profile's report to MLflow, and sum up this profile's."""
    from pipeline.stages import publish

    publish.run(_project(profile))


@app.command()
def ui(
    profile: Profile = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
) -> None:
    """Serve MLflow on this machine alone, and open it at a profile's runs."""
    from pipeline.reporting.ui import serve

    serve(Path(), profile, _project(profile).profile, port, browser)


@app.command()
def bench(
    only: Annotated[
        str | None,
        typer.Option(
            help="rmlvqa, cedo, otas, features; or, only if named, scaling or vqa_memory."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    cuda_graphs: Annotated[bool, typer.Option(help="Replay the step as a CUDA graph.")] = False,
    seconds: Annotated[float, typer.Option(min=0, help="How long to repeat each timing.")] = 10,
) -> None:
    """Time the training steps at published size, beside plain versions and a matrix product."""
    from pipeline.bench.suite import run_bench, show
    from pipeline.config.params import Execution

    results = run_bench(only, Execution(device=device, cuda_graphs=cuda_graphs), seconds)
    if as_json:
        print(json.dumps(results))
    else:
        show(results)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        app(prog_name="medvqa-repro")
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
