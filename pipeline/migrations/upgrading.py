"""`medvqa-repro upgrade`.

Each step writes a new file before it removes the old one, and finds its work in the files
themselves. So a second run completes one that was killed, and otherwise changes nothing.
"""

import json
import shutil
from contextlib import chdir, suppress
from itertools import count
from pathlib import Path

from pipeline.config.loading import load_params, read_yaml
from pipeline.config.plan_files import SourceStatus
from pipeline.config.user_datasets import PinnedDataset
from pipeline.console import say
from pipeline.datasets.download.checks import check
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.synthetic.generate import Generated
from pipeline.errors import UserError
from pipeline.migrations.detecting import has_first_stages, unfinished_mark
from pipeline.migrations.explaining import explain_lost_records
from pipeline.migrations.first_release import (
    carry,
    discard,
    is_first_releases,
    replace_text,
)
from pipeline.migrations.mlflow_store import upgrade_mlflow_store
from pipeline.migrations.params_file import shortened
from pipeline.migrations.placing import Placer
from pipeline.migrations.renaming import (
    Renamed,
    Renaming,
    adopt_store,
    carry_audits,
    carry_run_folders,
    carry_timings,
)
from pipeline.runs.privacy import forget_pushed
from pipeline.store.digests import digest
from pipeline.store.files import atomic
from pipeline.store.project import Project
from pipeline.tools.scaffold import shipped_texts
from pipeline.user_code import add_folder
from pipeline.workflow import stages


def _pin_files(placer: Placer, paths: list[Path]) -> None:
    """Each is `predictions.KEY.json` or `vectors.KEY.json`."""
    private = {
        file.label
        for study in placer.params.studies.values()
        for row in study.rows.values()
        for dataset, files in row.predictions.items()
        for file in files
        if placer.is_private(dataset)
    }
    for path in paths:
        (kind, key), pinned = path.stem.split("."), json.loads(path.read_bytes())
        name = f"vectors/{pinned['file']}" if kind == "vectors" else f"predictions/{key}"
        if not placer.inputs.pinned(name):
            placer.inputs.pin(name, pinned["content"], pinned["file"] in private)


def _pin_sources(placer: Placer) -> None:
    """From the folders in which `download` last found them."""
    project = placer.project
    if not is_first_releases(project.sources):
        return
    for name, place in SourceStatus.read(project.sources).folders.items():
        if name in SOURCES and not placer.inputs.source(name):
            folder = project.root / place
            genuine = not folder.is_relative_to(project.generated)
            with suppress(UserError):
                placer.inputs.pin(f"source/{name}", check(SOURCES[name], folder, genuine=genuine))


def carry_pins(placer: Placer) -> None:
    project = placer.project
    paths = sorted(filter(is_first_releases, project.pinned("*").parent.glob("*.json")))
    of_files = [path for path in paths if path.name.startswith(("predictions.", "vectors."))]
    of_files = [path for path in of_files if "." in path.stem]
    _pin_files(placer, of_files)
    _pin_sources(placer)
    placer.inputs.save()
    for path in paths:
        if path in of_files:
            discard(path)
        else:
            place = project.with_visibility(placer.is_private(path.stem))
            carry(PinnedDataset.read(path), path, place.pinned(path.stem))


_FIRST_STAGES, _SECOND_STAGES = "f555451587e4", "5d92501976fb"
"""The digests of the earlier releases' dvc.yaml. The second still works, so an edited one stays."""
_HID_THE_README = "/data/"


def _add_lines(path: Path, shipped: str) -> None:
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    if path.name == ".gitignore":
        lines = ["/data/*" if line == _HID_THE_README else line for line in lines]
    lines += [line for line in shipped.splitlines() if line not in lines]
    replace_text(path, "\n".join(lines) + "\n")


def _keep_copy(path: Path) -> str:
    """Copy the file beside itself, and return the copy's name."""
    copies = (path.with_name(f"{path.name}.before-upgrade-{number}") for number in count(1))
    copy = next(x for x in copies if not x.exists() or x.read_bytes() == path.read_bytes())
    with atomic(copy, listed=False) as scratch:
        shutil.copyfile(path, scratch)
    return copy.name


def _upgrade_params(path: Path) -> None:
    if isinstance(old := read_yaml(path), dict) and "format" not in old:
        text = shortened(old, shipped_texts()["params.yaml"])
        copy = _keep_copy(path)
        replace_text(path, text)
        say(f"{path.name} now has only your own choices. The earlier file is kept as {copy}.")


def upgrade_project_files(root: Path) -> None:
    """dvc.yaml comes last, since it shows that this is still to be done."""
    shipped, stages = shipped_texts(), root / "dvc.yaml"
    if stages.is_file() and digest(stages.read_text("utf-8")) == _SECOND_STAGES:
        replace_text(stages, shipped["dvc.yaml"])
    if not has_first_stages(root):
        return
    for profile in _stored_profiles(root):  # it pushed private tables and features too
        forget_pushed(Project(profile, root))
    for name in (".gitignore", ".dvcignore", ".gitattributes"):
        _add_lines(root / name, shipped[name])
    if not (readme := root / "data" / "README.md").exists():
        replace_text(readme, shipped["data/README.md"])
    if digest(stages.read_text("utf-8")) != _FIRST_STAGES:
        say(
            f"Your edited dvc.yaml is kept as {_keep_copy(stages)}. Make your edits in the new one."
        )
    replace_text(stages, shipped["dvc.yaml"])


_REBUILT = (
    *("data/*/prepared/*.*", "data/*/features/*.npy", "data/*/features/*.json"),
    *("data/*/pretrained/*", "data/*/plan/*.json", "data/*/plan/studies/*", "data/*/trained/*"),
    *(
        "data/*/measured.json",
        "data/*/robustness.json",
        "data/*/sources.json",
        "reports/*/cases.html",
    ),
)
"""An array comes before its index, which is what shows that the first release wrote it."""
_PAGES = (
    "*.html",
    "*.md",
    "*.csv",
    "metrics.json",
    "findings.json",
    "tables/*",
    "figures/*",
    "plots/*",
)


def _discard_rebuilt_files(root: Path) -> None:
    """Delete the first release's pages and caches. The stages make them again from the records."""
    paths = [path for pattern in _REBUILT for path in sorted(root.glob(pattern))]
    for contents in filter(is_first_releases, root.glob("reports/*/contents.json")):
        paths += [path for pattern in _PAGES for path in contents.parent.glob(pattern)]
        paths += [root / "reports" / "index.html", root / "reports" / "README.md", contents]
    for path in paths:
        if is_first_releases(path):
            discard(path)


_OF_A_PROFILE = ("reports/*/runs", "reports/*/datasets", "reports/*/contents.json", "data/*/plan")


def _stored_profiles(root: Path) -> list[str]:
    """With any that has left params.yaml."""
    return sorted({path.parent.name for pattern in _OF_A_PROFILE for path in root.glob(pattern)})


def _say_outcome(project: Project, renaming: Renaming) -> None:
    counts = {
        "Records with new names": renaming.placed,
        "Records moved to the private/ folder, which git ignores": renaming.hidden,
    }
    for what, number in counts.items():
        if number:
            say(f"{project.profile}: {what}: {number:,}")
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
    if is_first_releases(listing := project.generated_list):  # it proves which pictures we drew
        carry(Generated.read(listing), listing, listing)
    if (
        project.with_visibility(private=True).derived.exists()
        or (project.reports / "private").exists()
    ):
        project.hide_from_git()
    _say_outcome(project, renaming)
    explain_lost_records(placer)


def upgrade_files(root: Path) -> list[str]:
    """All but the reports. Returns the profiles that params.yaml and the project both have."""
    _upgrade_params(root / "params.yaml")
    params, mark = load_params(root / "params.yaml"), unfinished_mark(root)
    add_folder(root)
    mark.parent.mkdir(exist_ok=True)
    mark.touch()
    upgrade_project_files(root)
    for path in filter(is_first_releases, root.glob("data/checked/*.json")):  # planning reads these
        discard(path)
    profiles = _stored_profiles(root)
    for profile in profiles:
        _upgrade_profile(Placer(params, Project(profile, root)))
    upgrade_mlflow_store(root, {x: Renamed.of(Project(x, root)).runs for x in profiles})
    _discard_rebuilt_files(root)
    adopt_store(Project(params.profile, root))
    mark.unlink()
    return [profile for profile in profiles if profile in params.profiles]


def upgrade_project(root: Path) -> None:
    with chdir(root):  # a model's folder is named from there
        for profile in upgrade_files(Path()):
            stages.rebuild_report(Path(), profile)
    say("The project is up to date. Run `dvc repro` next.")
