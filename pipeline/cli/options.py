"""What several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.project import Project

OWN = "Your own data"
Profile = Annotated[str | None, typer.Option(help="Default: the profile in params.yaml.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def chosen_project(profile: str | None) -> Project:
    if profile is None:
        from pipeline.config.loading import load_params

        profile = load_params(Path("params.yaml")).profile
    return Project(profile)
