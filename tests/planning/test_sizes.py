"""The counts of each network's size and work, and their cache."""

import pytest
import torch
from projects import command, short_params, tiny_params, write_params
from torch.utils.flop_counter import FlopCounterMode

from pipeline.planning import dry_run
from pipeline.planning.plan import plan_project, plan_runs
from pipeline.training.dummy_data import dummy_batch
from pipeline.training.model import Model

pytestmark = pytest.mark.slow


def test_the_counts_are_those_of_real_tensors(tmp_path):
    write_params(tmp_path, short_params())
    planned = plan_runs(tmp_path, only=["otas_main", "cedo_standard", "beyond"])
    runs = {run.row: run for run in planned.all_runs}
    for row in ("otas", "cat_vil", "mevf_san", "best_single"):
        settings, size = runs[row].settings, planned.sizes.of(runs[row])
        batch, shapes, _ = dummy_batch(settings, 64, 20, 512, torch.device("cpu"))
        model = Model(settings, shapes).eval().requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            model(batch.image, batch.questions)
        assert size.parameters == sum(x.numel() for x in model.parameters())
        # On a CPU, a recurrent layer reads the first words that questions share only once.
        assert 1 <= 64 * size.flops / counter.get_total_flops() < 1.6, row


def test_a_second_plan_imports_neither_torch_nor_pandas(tmp_path):
    write_params(tmp_path, tiny_params())
    plan_project(tmp_path).save_pins()
    (tmp_path / "again.py").write_text(
        "import sys\n"
        "from pipeline.workflow import plan\n"
        "plan.run()\n"
        "assert not {'torch', 'pandas'} & set(sys.modules)\n"
    )
    done = command(tmp_path, "again")
    assert done.returncode == 0, done.stdout


def test_a_project_counts_a_network_again_only_if_its_size_changes(tmp_path, monkeypatch):
    params, counted, count = tiny_params(), [], dry_run.count_size
    monkeypatch.setattr(dry_run, "count_size", lambda *x: counted.append(x) or count(*x))
    rows = params["studies"]["tiny"]["rows"]
    params["studies"]["tiny"]["datasets"] = ["endovis18"]
    for row, counts in (
        ({}, 1),
        ({"train": {"learning_rate": 0.5}, "margin": {"scale": 3}, "blind": True}, 1),
        ({"width": 24}, 2),
        ({"method": "otas", "asam": {"size": 0.5}}, 3),
        ({"method": "otas", "asam": {"size": 2.0}}, 4),
    ):
        rows["cedo"] = row
        write_params(tmp_path, params)
        plan_project(tmp_path).save_pins()
        assert len(counted) == counts
