"""`medvqa-repro upgrade`.

Each step writes a new file before it removes the old one, and finds its work in the files
themselves. So a second run completes one that was killed, and otherwise changes nothing.
"""

from contextlib import chdir
from pathlib import Path

from pipeline.config.loading import load_params
from pipeline.console import say
from pipeline.migrations.caches import carry_caches, discard_checks
from pipeline.migrations.detecting import unfinished_mark
from pipeline.migrations.measurements import carry_audits, carry_timings
from pipeline.migrations.pages import carry_pages, rebuild_report
from pipeline.migrations.pinning import carry_pins
from pipeline.migrations.placing import Placer
from pipeline.migrations.project_files import upgrade_project_files
from pipeline.migrations.renaming import Renamed, Renaming
from pipeline.migrations.run_folders import adopt_store, carry_run_folders
from pipeline.project import Project
from pipeline.reporting.mlflow.publishing import rename_runs
from pipeline.user_code import add_folder

_OF_A_PROFILE = ("reports/*/runs", "reports/*/datasets", "reports/*/contents.json", "data/*/plan")


def _stored_profiles(root: Path) -> list[str]:
    """With any that has left params.yaml."""
    return sorted({path.parent.name for pattern in _OF_A_PROFILE for path in root.glob(pattern)})


def _say_outcome(project: Project, renaming: Renaming) -> None:
    counts = {
        "Records with new names": renaming.placed,
        "Of those, stale ones, which `dvc repro` makes again": renaming.stale,
        "Records that keep their names, and are in no report": len(renaming.left),
        f"Records moved to {project.side(True).reports}, which git ignores": renaming.hidden,
    }
    for what, count in counts.items():
        if count:
            say(f"{project.profile}: {what}: {count:,}")
    if renaming.left:
        say(
            f"Today's data, code and models do not give a run such as {renaming.left[0]}. If you "
            "restore those that it had, run `medvqa-repro upgrade` again."
        )
    if renaming.hidden:
        say(
            "Earlier commits still hold the results of your own datasets. To go on committing a "
            "dataset's results, give it `share: true`."
        )


def _upgrade_profile(placer: Placer) -> None:
    project, renamed = placer.project, Renamed.of(placer.project)
    carry_pins(placer)
    renaming = Renaming(placer, renamed)
    renaming.run()
    carry_timings(placer, renamed.runs)
    carry_audits(placer)
    carry_run_folders(placer, renamed)
    placer.inputs.save()
    if project.database.exists():
        rename_runs(project.root, renamed.runs)
    carry_pages(project)
    carry_caches(placer)
    if project.side(True).made.exists() or (project.reports / "private").exists():
        project.hide_from_git()
    _say_outcome(project, renaming)


def upgrade_files(root: Path) -> list[str]:
    """All but the reports. Returns the profiles that params.yaml and the project both have."""
    params, mark = load_params(root / "params.yaml"), unfinished_mark(root)
    add_folder(root)
    mark.parent.mkdir(exist_ok=True)
    mark.touch()
    upgrade_project_files(root)
    discard_checks(Project(params.profile, root))
    profiles = _stored_profiles(root)
    for profile in profiles:
        _upgrade_profile(Placer(params, Project(profile, root)))
    adopt_store(Project(params.profile, root))
    mark.unlink()
    return [profile for profile in profiles if profile in params.profiles]


def upgrade_project(root: Path) -> None:
    with chdir(root):  # a model's folder is named from there
        for profile in upgrade_files(Path()):
            rebuild_report(Path(), profile)
    say("The project is up to date. Run `dvc repro` next.")
