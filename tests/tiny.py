"""Tiny models and batches."""

from dataclasses import replace

import numpy as np
import torch
from hypothesis import strategies as st

from pipeline.config.registry import NETWORKS, network_of
from pipeline.config.settings import Settings
from pipeline.layers.dropout import Dropout
from pipeline.training.dummy_data import Workload, make_data
from pipeline.training.model import Model
from pipeline.training.step import Stepper

# Few words, so that questions repeat and share prefixes.
WORKLOAD = Workload({1: 20, 3: 30, 4: 40, 7: 30}, 14, 3, 6, images=20, cells=9, channels=10)
UPDN = {
    "width": 24,
    "text": {"embedding": 8, "length": 8},
    "train": {"batch_size": 16, "clip": 0.25},
}
RMLVQA = UPDN | {"margin": {"enabled": True, "noise": 0}, "contrastive": True}
CEDO = RMLVQA | {"mho": True, "gms": True, "dlr": True}
OTAS = {
    "network": "otas",
    "width": 16,
    "text": {"length": 8},
    "train": {"batch_size": 16},
    "coattention": {"layers": 2, "heads": 2},
    "transport": True,
    "trunk": {"layers": 2, "heads": 4},
    "asam": {"enabled": True, "heads": 2},
}
SURGICAL = OTAS | {
    "transport": False,
    "asam": False,
    "fusion": {"size": 12, "rank": 3, "chunks": 4},
}
RADIOLOGY = UPDN | {"fusion": {"size": 12, "rank": 5}}
MEVF = UPDN | {"network": "mevf_san", "mevf": {"channels": 8}}
EVERY_NETWORK = {
    name: (SURGICAL if entry.boxes else MEVF if entry.pixels else RADIOLOGY) | {"network": name}
    for name, entry in NETWORKS.items()
} | {"otas": OTAS, "updn": CEDO}
ROWS = np.arange(16)
seeds = st.integers(0, 2**31)


def build(values, device="cpu", fixed_shapes=False):
    """Settings, data, and a model without dropout."""
    settings = Settings.model_validate(values)
    pixels = network_of(settings).pixels
    workload = replace(WORKLOAD, cells=32, channels=32) if pixels else WORKLOAD
    data = make_data(settings, workload, torch.device(device), fixed_shapes)
    torch.manual_seed(0)
    model = Model(settings, data.shapes)
    for module in model.modules():
        if isinstance(module, Dropout):
            module.rate = 0
    return settings, data, model.to(device)


def stepper(values):
    settings, data, model = build(values)
    return Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def inputs_of(module):
    """A list that collects the first argument of each call of `module`."""
    seen = []
    module.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    return seen


def outputs_of(module):
    seen = []
    module.register_forward_hook(lambda _, __, output: seen.append(output))
    return seen


def gradients(model):
    return {
        name: torch.zeros(x.shape) if x.grad is None else x.grad.cpu().clone()
        for name, x in model.named_parameters()
    }
