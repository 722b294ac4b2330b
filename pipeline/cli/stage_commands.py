"""One command for each DVC stage."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict

import typer

from pipeline.cli.options import AsJson, Profile, chosen_project
from pipeline.console import say
from pipeline.store.project import Project
from pipeline.workflow import stages

app = typer.Typer()
PANEL = "Stages"


@app.command(rich_help_panel=PANEL)
def plan(profile: Profile = None, as_json: AsJson = False) -> None:
    """Check params.yaml, and give the runs left, their time, the downloads and the disk needed."""
    from pipeline.workflow.plan import write_plans

    summary = write_plans(profile=profile)
    if "DVC_STAGE" not in os.environ:
        is_set = summary.profile == chosen_project(None).profile
        say(
            "Next: "
            + ("" if is_set else f"set `profile: {profile}` in params.yaml, and ")
            + "run `dvc repro`."
        )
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
