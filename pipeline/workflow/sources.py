"""Finding, fetching or generating each source and each hub model, and pinning its digest."""

from pathlib import Path

from pipeline.config.plan_files import DataPlan, SourceStatus
from pipeline.config.user_datasets import UserDataset
from pipeline.console import say
from pipeline.datasets.download.sources import ALL_WORDS, REGIONS, SOURCES, WORDS, given_folder
from pipeline.errors import Unavailable, UserError
from pipeline.planning.pins import Inputs
from pipeline.store.digests import UNKNOWN, files_digest
from pipeline.store.model_files import fetch_model, model_digest, newest_commit
from pipeline.store.project import Project

_NEVER_GENERATED = (WORDS, ALL_WORDS, *REGIONS.values())


def _is_generated(plan: DataPlan, name: str) -> bool:
    return plan.synthetic is not None and name not in (*plan.user_datasets, *_NEVER_GENERATED)


def _folder(project: Project, plan: DataPlan, name: str) -> Path:
    """Return the folder where a built-in source is, or is to be put."""
    if _is_generated(plan, name):
        return project.generated / plan.generator / name
    given = given_folder()
    return given / name if given and (given / name).exists() else project.downloads / name


def _folder_digest(name: str, folder: Path) -> str:
    """Hash the folder, except its archives, which are unpacked, and what `plan` hashes itself."""
    has_regions = any(remote.regions for remote in SOURCES[name].remotes)
    skipped = (".zip", ".tsv") if has_regions else (".zip",)
    files = (x for x in folder.rglob("*") if x.suffix not in skipped and x.is_file())
    return files_digest(files, folder)


def _user_folder(entry: UserDataset) -> Path:
    from pipeline.datasets.user.images import image_root

    for path in (*entry.paths, entry.images):
        if not Path(path).exists():
            raise Unavailable(f"{path} is not here")
    return image_root(entry)


def _generate(project: Project, plan: DataPlan) -> None:
    from pipeline.datasets.synthetic.generate import place_generated

    generated = [name for name in plan.sources if _is_generated(plan, name)]
    if plan.synthetic and not all(_folder(project, plan, name).exists() for name in generated):
        say("Generating synthetic data")
        place_generated(project.generated / plan.generator, plan.synthetic, project.generated_list)


def _check(project: Project, plan: DataPlan, name: str, known: str | None) -> str:
    """Check a source and return its hash. Only a folder among the downloads is completed."""
    from pipeline.datasets.download.checks import OnlyLabels, check

    folder = _folder(project, plan, name)
    try:
        return check(SOURCES[name], folder, known, genuine=not _is_generated(plan, name))
    except UserError as error:
        nothing_new = isinstance(error, OnlyLabels) and not any(folder.glob("*.zip"))
        if nothing_new or folder != project.downloads / name:
            raise
    from pipeline.datasets.download.fetching import fetch

    fetch(SOURCES[name], folder, plan.download)
    return check(SOURCES[name], folder)


def _unchanged(project: Project, plan: DataPlan, name: str, last: SourceStatus) -> bool:
    folder = _folder(project, plan, name)
    return last.folders.get(name) == str(folder) and last.seen.get(name) == _folder_digest(
        name, folder
    )


def _wanted_models(plan: DataPlan, status: SourceStatus) -> list[str]:
    return [name for name, sources in plan.models.items() if set(sources) & set(status.whole)]


def _obtain_source(
    project: Project, plan: DataPlan, name: str, status: SourceStatus, inputs: Inputs
) -> None:
    if user_dataset := plan.user_datasets.get(name):  # `plan` has checked it
        status.folders[name] = str(_user_folder(user_dataset.entry))
        status.ready[name] = user_dataset.pictures
        return
    if not _unchanged(project, plan, name, status):
        from pipeline.datasets.download.checks import OnlyLabels, labels_hash

        folder, source = _folder(project, plan, name), SOURCES[name]
        status.seen.pop(name, None)
        try:
            status.ready[name] = _check(project, plan, name, status.ready.get(name))
            status.seen[name] = _folder_digest(name, folder)
        except OnlyLabels as error:  # a pin goes on standing for the images, while the labels stay
            labels = labels_hash(source, folder)
            same = inputs.pinned(f"labels/{name}") in (labels, UNKNOWN)
            status.ready[name] = (same and inputs.source(name)) or labels
            status.problems[name] = str(error)
            say(f"{name} has only its labels, which serve the blind controls: {error}")
        status.folders[name] = str(folder)
        if source.sign_up and not _is_generated(plan, name):
            inputs.pin(f"labels/{name}", labels_hash(source, folder))
    inputs.pin(f"source/{name}", status.ready[name])


def _obtain_model(name: str, status: SourceStatus) -> None:
    key = f"model/{name}"
    if key not in status.seen or status.seen[key] != newest_commit(name):
        folder = fetch_model(name)
        status.ready[key] = model_digest(folder)
        status.seen[key] = folder.name


def obtain(project: Project, plan: DataPlan) -> bool:
    """Update `project.sources` and the pins, and return whether any pin or folder has changed."""
    given_folder()  # a wrong one is a mistake, and not a missing dataset
    status = SourceStatus.so_far(project.sources)
    inputs = Inputs(project)
    before = dict(inputs.pins[False]), dict(status.folders)
    status.problems = {}
    _generate(project, plan)
    for name in plan.sources:
        try:
            _obtain_source(project, plan, name, status, inputs)
        except UserError as error:
            status.folders.pop(name, None)
            status.problems[name] = str(error)
            say(f"{name} is unavailable: {error}")
    for name in _wanted_models(plan, status):
        try:
            _obtain_model(name, status)
            inputs.pin(f"model/{name}", status.ready[f"model/{name}"])
        except UserError as error:
            status.problems[f"model/{name}"] = str(error)
            say(f"{error}.")
    inputs.save()
    status.write(project.sources)
    return before != (inputs.pins[False], status.folders)


def to_download(project: Project, plan: DataPlan) -> list[str]:
    """Return the sources of which nothing is here yet, or not the part that needs a sign-up."""
    names = [x for x in plan.sources if x in SOURCES and not _is_generated(plan, x)]
    lacking = SourceStatus.so_far(project.sources).problems
    return [x for x in names if x in lacking or not _folder(project, plan, x).exists()]


def all_obtained(project: Project, plan: DataPlan) -> bool:
    """Return whether nothing has changed since `obtain` last ran."""
    last = SourceStatus.so_far(project.sources)
    inputs = Inputs(project)
    if last.problems or not set(plan.sources) <= set(last.folders):
        return False
    for name in plan.sources:
        if name in plan.user_datasets:
            continue
        if inputs.source(name) != last.ready[name] or not _unchanged(project, plan, name, last):
            return False
    for name in _wanted_models(plan, last):
        key = f"model/{name}"
        if inputs.pinned(key) != last.ready.get(key) or last.seen[key] != newest_commit(name):
            return False
    return True
