"""The counts of each network's size and work, and their caches."""

import shutil

import pytest
import torch
from projects import REPOSITORY, command, tiny_params, write_params
from torch.utils.flop_counter import FlopCounterMode

from pipeline.config.loading import load_params
from pipeline.config.settings import Settings
from pipeline.planning import dry_run as counting
from pipeline.planning import estimates as sizes
from pipeline.planning.estimates import SizeCache, Sizes
from pipeline.planning.plan import plan_project
from pipeline.planning.shipped import count_all
from pipeline.training.dummy_data import dummy_batch
from pipeline.training.model import Model

pytestmark = pytest.mark.slow


@pytest.fixture
def no_counting(monkeypatch):
    def refuse(settings, *_):
        raise AssertionError(f"{settings.changed()} is in no cache; run `make sizes`")

    monkeypatch.setattr(counting, "count_size", refuse)
    monkeypatch.setattr(sizes, "_counted_here", {})


def test_the_shipped_cache_has_every_shipped_row(no_counting):
    known = Sizes(SizeCache.read(sizes.SHIPPED).sizes)
    count_all(load_params(REPOSITORY / "params.yaml"), known)
    assert known.counted == {}


def test_the_shipped_counts_are_those_of_real_tensors(tmp_path):
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    planned = plan_project(tmp_path, "demo")
    rows = {run.row: run.settings for run in planned.all_runs}
    for row in ("otas", "cat_vil", "mevf_san", "best_single"):
        settings, size = rows[row], planned.sizes.of(rows[row], 20, synthetic=True)
        samples = settings.train.batch_size
        batch, shapes, _ = dummy_batch(settings, samples, 20, 512, torch.device("cpu"))
        model = Model(settings, shapes).eval().requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            model(batch.image, batch.questions)
        assert size.parameters == sum(x.numel() for x in model.parameters())
        # On a CPU, a recurrent layer reads the first words that questions share only once.
        assert 1 <= size.forward.flops / counter.get_total_flops() < 1.6, row
        assert 2 * size.forward.flops < size.step.flops < 6 * size.forward.flops, row


def test_planning_the_shipped_file_imports_neither_torch_nor_pandas(tmp_path):
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    (tmp_path / "estimate.py").write_text(
        "import sys\n"
        "from pipeline.stages import plan\n"
        "plan.run()\n"
        "assert not {'torch', 'pandas'} & set(sys.modules)\n"
    )
    done = command(tmp_path, "estimate")
    assert done.returncode == 0, done.stdout


def test_a_project_counts_a_new_network_once(tmp_path, request):
    params = tiny_params()
    write_params(tmp_path, params)
    first = plan_project(tmp_path)
    first.save_pins()
    request.getfixturevalue("no_counting")
    rows = params["studies"]["tiny"]["rows"]
    rows["other_rates"] = {"train": {"learning_rate": 0.5}, "margin": {"scale": 3}, "blind": True}
    write_params(tmp_path, params)
    assert plan_project(tmp_path).all_runs[-1].memory == first.all_runs[-1].memory
    rows["wider"] = {"width": 24}
    write_params(tmp_path, params)
    with pytest.raises(AssertionError, match="in no cache"):
        plan_project(tmp_path)


def test_a_real_number_that_is_a_size_gets_its_own_count():
    known, small = Sizes(), {"width": 16, "trunk": {"layers": 1, "heads": 2}, "network": "otas"}
    small |= {"coattention": {"layers": 0}}
    counts = [
        known.of(Settings(**small, asam={"enabled": True, "size": x}), 20, True).parameters
        for x in (0.5, 2.0)
    ]
    assert counts[0] < counts[1]


def test_a_step_that_reads_a_value_back_is_counted_whole():
    def step(solver):
        settings = Settings(width=16, gms={"enabled": True, "solver": solver})
        return counting.count_size(settings, 20, 512).step.flops

    assert 0.6 < step("iterative") / step("exact") < 1.1
