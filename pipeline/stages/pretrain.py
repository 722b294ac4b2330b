"""pretrain: MEVF's auto-encoder and MAML branch, for each dataset that it trains on."""

from functools import partial
from statistics import fmean

from pipeline.config.plan_files import DataPlan, PretrainRef, Status
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.files import digest
from pipeline.project import Project
from pipeline.runs.offload import offload_one


def _pretrain(project: Project, ref: PretrainRef, device: str) -> None:
    from pipeline.datasets.prepared import read_table
    from pipeline.datasets.table import part
    from pipeline.features.arrays import read_grid
    from pipeline.methods.radiology.mevf_pretraining import pretrain
    from pipeline.training.batches import Images
    from pipeline.training.checkpoint import save_tensors
    from pipeline.training.machine import use_device

    train = part(read_table(project.prepared, ref.table), "train")
    # One thread, so that the weights are the same whatever the number of cores.
    images = Images(*read_grid(project.features, ref.grid.key), use_device(device, threads=1))
    pixels = images.take(train["image"].drop_duplicates().map(images.rows).to_numpy(copy=True))
    say(f"Pre-training MEVF on the {len(pixels):,} training images of {ref.table.dataset}")
    weights, losses = pretrain(train, pixels, ref.mevf)
    save_tensors(project.pretrained_weights(ref.key), weights, {"losses": losses})
    for name, values in losses.items():
        say(f"  {name} loss: {fmean(values[:10]):.3g} at first, {fmean(values[-10:]):.3g} at last")


def run(project: Project) -> None:
    plan = DataPlan.read(project.data_plan)
    tables, features = Status.read(project.prepared_status), Status.read(project.features_status)
    made = Status.so_far(project.pretrained_status).ready
    status = Status(
        ready={
            key: stamp for key, stamp in made.items() if project.pretrained_weights(key).exists()
        }
    )
    for ref in plan.pretrainings:
        stamps = [tables.ready.get(ref.table.key), features.ready.get(ref.grid.key)]
        if not all(stamps):  # `train` names the missing data
            continue
        try:
            if status.ready.pop(ref.key, None) != digest(stamps):
                offload_one(project, plan.execution, partial(_pretrain, project, ref, plan.device))
            status.ready[ref.key] = digest(stamps)
        except UserError as error:
            status.problems[ref.key] = str(error)
            say(f"MEVF cannot be pre-trained on {ref.table.dataset}: {error}")
        status.write(project.pretrained_status)
    status.write(project.pretrained_status)
