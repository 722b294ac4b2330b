"""download: find, fetch or generate each source, and check it."""

from pathlib import Path

from pipeline.config.own_datasets import OwnDataset
from pipeline.config.plan_files import DataPlan, SourceStatus, with_members
from pipeline.console import say
from pipeline.datasets.download.checks import check
from pipeline.datasets.download.obtaining import given_folder
from pipeline.datasets.download.sources import REGIONS, SOURCES, WORDS
from pipeline.datasets.user.unpacking import image_root
from pipeline.errors import UserError
from pipeline.project import Project

_NEVER_MADE_UP = (WORDS, *REGIONS.values())


def _generated(project: Project, plan: DataPlan) -> Path:
    from pipeline.datasets.synthetic.placing import Generated, place_generated

    folder, listed = (
        project.generated / plan.code["generator"],
        Generated.find(project.generated_list),
    )
    other = listed is not None and not any(x.startswith(f"{folder.name}/") for x in listed.files)
    lacking = any(
        not (folder / name).exists() for name in {*plan.sources} - {*plan.own, *_NEVER_MADE_UP}
    )
    if plan.synthetic and (lacking or other):
        say("Generating synthetic data")
        place_generated(folder, plan.synthetic, project.generated_list)
    return folder


def _own_folder(entry: OwnDataset) -> Path:
    for path in (*entry.paths, entry.images):
        if not Path(path).exists():
            raise UserError(f"{path} is not here")
    return image_root(entry)


def _obtain(name: str, folder: Path, download: bool, known: str | None) -> str:
    try:
        return check(SOURCES[name], folder, known)
    except UserError:
        from pipeline.datasets.download.fetching import fetch

        fetch(SOURCES[name], folder, download)
        return check(SOURCES[name], folder)


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    known = SourceStatus.so_far(project.sources).ready
    generated = _generated(project, plan) if plan.synthetic else None
    status = SourceStatus()
    for name in plan.sources:
        genuine = generated is None or name in _NEVER_MADE_UP
        given = given_folder() if genuine else generated
        try:
            if own := plan.own.get(name):  # `plan` has checked it
                found, folder = own.pictures, _own_folder(own.entry)
            elif given and (folder := given / name).exists():
                found = check(SOURCES[name], folder, known.get(name), genuine)
            else:
                folder = project.downloads / name
                found = _obtain(name, folder, plan.download, known.get(name))
            status.ready[name], status.folders[name] = found, str(folder)
        except UserError as error:
            status.problems[name] = str(error)
            say(f"{name} is unavailable: {error}")
    status.write(project.sources)
    if plan.execution.executor == "slurm":
        from pipeline.runs.prefetch import prefetch
        from pipeline.runs.study import chosen_plans

        prefetch(with_members(x for study in chosen_plans(project) for x in study.runs))
    say(f"Sources ready: {', '.join(status.ready) or 'none'}")
