"""weights: put the weights of the rows in `keep_weights` where `dvc push` finds them."""

import shutil

from pipeline.config.plan_files import Status, whole_plans, with_members
from pipeline.project import Project
from pipeline.runs.store import RunFiles
from pipeline.store.files import atomic
from pipeline.store.ownership import make_way, remove


def run(project: Project) -> None:
    status, folder = Status(), project.shared_weights("").parent
    folder.mkdir(parents=True, exist_ok=True)
    plans = whole_plans(project)
    pushed = {x.id: x for plan in plans for x in with_members(plan.runs) if x.id in plan.pushed}
    for name, planned in pushed.items():
        files = RunFiles.of(project, planned)
        if not (files.weights.exists() or files.pulled_weights.exists()):
            continue
        record = files.finished_record()
        if record is None or (path := files.weights_of(record)) is None:
            continue
        status.ready[name] = record.weights_inputs["training"]
        if not files.is_weights_of(files.pulled_weights, record):
            make_way(files.pulled_weights)
            with atomic(files.pulled_weights) as scratch:
                shutil.copyfile(path, scratch)
    for path in folder.glob("*.safetensors"):
        if path.stem not in pushed and (project.store / path.stem / "weights.safetensors").exists():
            remove(path)
    status.write(project.status("weights"))
