"""The weights that a network asks to have made beforehand, once for each dataset."""

from functools import partial
from statistics import fmean

from pipeline.config.plan_files import DataPlan, Status
from pipeline.config.refs import PretrainRef
from pipeline.config.registry import network_of
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runs.offload import offload_one
from pipeline.store.digests import digest
from pipeline.store.documents import Made


def _pretrain(project: Project, ref: PretrainRef, device: str) -> None:
    from pipeline.datasets.prepared import read_table
    from pipeline.datasets.table import part
    from pipeline.features.arrays import read_stored
    from pipeline.training.batches import Images
    from pipeline.training.checkpoint import save_tensors
    from pipeline.training.machine import use_device

    step = network_of(ref.settings).pretraining
    assert step is not None
    train = part(read_table(project, ref.table), "train")
    # One thread, so that the weights are the same whatever the number of cores.
    images = Images(*read_stored(project, ref.grid), use_device(device, threads=1))
    features = images.take(train["image"].drop_duplicates().map(images.rows).to_numpy(copy=True))
    say(f"Pre-training {ref.settings.network} on {len(features):,} images of {ref.table.dataset}")
    weights, losses = step.code()(train, features, step.settings.of(ref.settings))
    ref.clear(project)
    save_tensors(ref.path(project), weights, {"losses": losses})
    Made(made_from=ref.made_from).write(ref.note_path(project))
    for name, values in losses.items():
        say(f"  {name} loss: {fmean(values[:10]):.3g} at first, {fmean(values[-10:]):.3g} at last")


def make_pretrained(project: Project, plan: DataPlan) -> Status:
    status = Status()
    project.pretrained.mkdir(parents=True, exist_ok=True)
    for ref in plan.pretrainings:
        if not (ref.table.is_made(project) and ref.grid.is_made(project)):
            continue  # `train` names the missing data
        try:
            if not ref.is_made(project):
                work = partial(_pretrain, project, ref, plan.execution.device)
                offload_one(project, plan.execution, work)
            status.ready[ref.key] = digest(ref.made_from)
        except UserError as error:
            status.note(ref.key, error)
            say(f"{ref.settings.network} cannot be pre-trained on {ref.table.dataset}: {error}")
    return status
