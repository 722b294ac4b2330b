"""One epoch of CEDO on data of several times SLAKE-CP's size, from mapped features."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import torch

from pipeline.bench.gauges import beside_unit
from pipeline.bench.workloads import PUBLISHED
from pipeline.config.execution import Execution
from pipeline.features.arrays import read_grid, write_grid
from pipeline.training.graphs import make_stepper
from pipeline.training.inference import predict
from pipeline.training.machine import uses_graphs
from pipeline.training.made_up import make_data, make_features
from pipeline.training.model import Model

WIDTH = 256  # the `cpu` profile's; a narrow model hides less of the data's cost


def time_epoch(times: int, execution: Execution, device: torch.device) -> dict[str, float]:
    """Rows, images and distinct questions all grow `times`-fold. Tokenising and scoring count."""
    settings, base = PUBLISHED["cedo"]
    settings = settings.model_copy(update={"width": WIDTH})
    workload = replace(
        base,
        lengths={length: rows * times for length, rows in base.lengths.items()},
        questions=base.questions * times,
        images=base.images * times,
    )
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        batches = (make_features(base, base.images, random) for _ in range(times))
        write_grid(Path(name), "bench", [str(row) for row in range(workload.images)], batches)
        features, _ = read_grid(Path(name), "bench")

        started = time.perf_counter()
        data = make_data(settings, workload, device, uses_graphs(execution, device), features)
        model = Model(settings, data.shapes).to(device)
        stepper = make_stepper(model, settings, data.vocabulary.counts, execution)
        for batch in data.train.batches(
            random.permutation(len(data.train)), settings.train.batch_size
        ):
            stepper.step(batch)
        predict(model, data.tests["generated"], data.vocabulary)
        spent = time.perf_counter() - started
        memory = psutil.Process().memory_info()
    return {
        "rows": len(data.train),
        "ms_per_row": 1000 * spent / len(data.train),
        "unit_seconds": beside_unit(lambda: None, device, 2).unit_seconds,
        "mapped_gib": features.nbytes / 2**30,
        # Linux counts pages of mapped files as shared.
        "other_gib": (memory.rss - getattr(memory, "shared", 0)) / 2**30,
    }
