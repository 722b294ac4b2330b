"""Commands about the project as a whole."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline.cli.options import AsJson, Profile
from pipeline.console import say

app = typer.Typer()


@app.command()
def init(folder: Path) -> None:
    """Make a project folder, in which `dvc repro` runs the demo."""
    from pipeline.tools.scaffold import init_project

    init_project(folder)


@app.command()
def show(
    name: Annotated[
        str, typer.Argument(help="A method, a profile, a study, or STUDY:ROW@DATASET.")
    ],
    profile: Profile = None,
) -> None:
    """Print its settings as YAML, fully resolved, with where each value comes from."""
    from pipeline.tools import showing

    print(showing.show(Path(), name, profile))


@app.command()
def upgrade() -> None:
    """Bring a project of an earlier release up to date. It loses nothing, and can be run again."""
    from pipeline.migrations.upgrading import upgrade_project

    upgrade_project(Path())


@app.command()
def clean(
    yes: Annotated[bool, typer.Option("--yes", help="Delete what is listed as freeable.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the disk in use, and free what params.yaml no longer needs. Records always stay."""
    from pipeline.config.loading import load_params
    from pipeline.tools.cleaning import free, usage

    found = usage(load_params(Path("params.yaml")), Path())
    sizes = {group.what: group.size for group in found}
    paths = [str(path) for group in found if group.freeable for path in group.files]
    for path in paths:
        say(f"{'Deleting' if yes else 'Freeable:'} {path}")
    if yes:
        free(found)
    freed = sum(sizes[group.what] - group.size for group in found if group.freeable)
    freeable = sum(group.size for group in found if group.freeable)
    if as_json:
        print(json.dumps({"bytes": sizes, "freeable": freeable, "freed": freed, "paths": paths}))
        return
    for group in found:
        fate = "freeable" if group.freeable else "kept"
        print(f"{sizes[group.what] / 1e6:>10,.1f} MB  {fate:<9} {group.what}")
    print(f"Freed {freed / 1e6:,.1f} MB." if yes else f"--yes frees {freeable / 1e6:,.1f} MB.")


@app.command()
def examples(profile: Profile = None) -> None:
    """Make the page that shows test questions with their images, and each row's answer."""
    from pipeline.tools.examples import make_examples

    for page in make_examples(Path(), profile):
        print(page)


@app.command()
def ui(
    profile: Profile = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
) -> None:
    """Serve MLflow on this machine alone, and open it at a profile's runs."""
    from pipeline.tools.ui import serve

    serve(Path(), profile, port, browser)


@app.command()
def bench(
    only: Annotated[
        str | None,
        typer.Option(
            help="rmlvqa, cedo, cedo_released, otas, features; or, only if named, scaling, "
            "scoring, overhead or vqa_memory."
        ),
    ] = None,
    as_json: AsJson = False,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    cuda_graphs: Annotated[bool, typer.Option(help="Replay the step as a CUDA graph.")] = False,
    seconds: Annotated[float, typer.Option(min=0, help="How long to repeat each timing.")] = 10,
) -> None:
    """Time the training steps at published size, beside plain versions and a matrix product."""
    from pipeline.bench.suite import run_bench
    from pipeline.bench.suite import show as show_results
    from pipeline.config.params import Execution

    results = run_bench(only, Execution(device=device, cuda_graphs=cuda_graphs), seconds)
    if as_json:
        print(json.dumps(results))
    else:
        show_results(results)
