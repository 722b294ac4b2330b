"""One command for each DVC stage."""

import json
from dataclasses import asdict

import typer

from pipeline.cli.options import AsJson, Profile, chosen_project

app = typer.Typer()
STAGES = "Stages"


@app.command(rich_help_panel=STAGES)
def plan(as_json: AsJson = False) -> None:
    """Check params.yaml, count the runs to train, and estimate their time."""
    from pipeline.stages.plan import write_plans

    outlook = write_plans()
    if as_json:
        print(json.dumps(asdict(outlook)))


@app.command(rich_help_panel=STAGES)
def download(profile: Profile = None) -> None:
    """Find, fetch or generate the datasets, and check them."""
    from pipeline.stages import download

    download.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def prepare(profile: Profile = None) -> None:
    """Read each dataset into a table of samples."""
    from pipeline.stages import prepare

    prepare.run(chosen_project(profile))


@app.command("cp_splits", rich_help_panel=STAGES)
def cp_splits(profile: Profile = None) -> None:
    """Read or draw the splits with changed priors."""
    from pipeline.stages import cp_splits

    cp_splits.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def features(profile: Profile = None) -> None:
    """Encode the images."""
    from pipeline.stages import features

    features.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def pretrain(profile: Profile = None) -> None:
    """Make the weights that a network asks to have made beforehand."""
    from pipeline.stages import pretrain

    pretrain.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def train(study: str, profile: Profile = None) -> None:
    """Train the runs of one study that have no record."""
    from pipeline.stages import train

    train.run(chosen_project(profile), study)


@app.command(rich_help_panel=STAGES)
def weights(profile: Profile = None) -> None:
    """Put the weights of the rows in `keep_weights` where `dvc push` finds them."""
    from pipeline.stages import weights

    weights.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def measure(profile: Profile = None) -> None:
    """Record what figures, claims and audits need beyond the runs' records."""
    from pipeline.stages import measure

    measure.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def robustness(profile: Profile = None) -> None:
    """Score the chosen rows on corrupted, shuffled and blank test images."""
    from pipeline.stages import robustness

    robustness.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def report(profile: Profile = None) -> None:
    """Build tables, figures, results.csv and index.html from the records."""
    from pipeline.stages import report

    report.run(chosen_project(profile))


@app.command(rich_help_panel=STAGES)
def publish(profile: Profile = None) -> None:
    """Copy the report to MLflow, and sum it up."""
    from pipeline.stages import publish

    publish.run(chosen_project(profile))
