"""One command for each DVC stage."""

import json
from collections.abc import Callable
from dataclasses import asdict

import typer

from pipeline.cli.options import AsJson, Profile, chosen_project
from pipeline.store.project import Project
from pipeline.workflow import stages

app = typer.Typer()
PANEL = "Stages"


@app.command(rich_help_panel=PANEL)
def plan(as_json: AsJson = False) -> None:
    """Check params.yaml, count the runs to train, and estimate their time."""
    from pipeline.workflow.plan import write_plans

    summary = write_plans()
    if as_json:
        print(json.dumps(asdict(summary)))


@app.command(rich_help_panel=PANEL, help=stages.train.__doc__)
def train(study: str, profile: Profile = None) -> None:
    stages.train(chosen_project(profile), study)


def _add_command(stage: Callable[[Project], None]) -> None:
    @app.command(stage.__name__, rich_help_panel=PANEL, help=stage.__doc__)
    def command(profile: Profile = None) -> None:
        stage(chosen_project(profile))


for _stage in stages.STAGES:
    _add_command(_stage)
