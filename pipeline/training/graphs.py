"""The training step as a CUDA graph, which spares Python from launching its kernels one by one."""

import copy

import torch
from torch import Tensor

from pipeline.config.execution import Execution
from pipeline.config.settings import Settings
from pipeline.contracts.term import Batch
from pipeline.training.machine import uses_bfloat16, uses_graphs
from pipeline.training.model import Model
from pipeline.training.step import Stepper

WARM_UP_STEPS = 3


class GraphedStepper(Stepper):
    """Captures one step and replays it. Batches must have fixed shapes (see `Split`).

    What changes between steps lives in tensors that the graph reads: the batch, the learning rates
    and the terms' buffers. An epoch's last, smaller batch takes the ordinary step.
    """

    def __init__(self, model: Model, settings: Settings, counts: Tensor, bfloat16: bool) -> None:
        super().__init__(model, settings, counts, bfloat16)
        for group in self.optimizer.param_groups:
            group.update(capturable=True, lr=torch.tensor(group["lr"], device="cuda"))
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()
        self.steps = 0

    def scale_rates(self, factor: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"].fill_(group["base_rate"] * factor)

    def _warm_up(self, batch: Batch) -> dict[str, Tensor]:
        """A real step on the stream that will be captured, which allocates its workspaces."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            logged = super().step(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return logged

    def _capture(self, batch: Batch) -> None:
        self.batch = copy.deepcopy(batch)
        self.optimizer.zero_grad()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.logged = super().step(self.batch)

    def step(self, batch: Batch) -> dict[str, Tensor]:
        if batch.size != self.settings.train.batch_size or not self.rule.capturable:
            return super().step(batch)
        self.steps += 1
        if self.steps <= WARM_UP_STEPS:
            return self._warm_up(batch)
        if self.steps == WARM_UP_STEPS + 1:
            self._capture(batch)
        for captured, new in zip(self.batch.tensors(), batch.tensors(), strict=True):
            captured.copy_(new)
        self.graph.replay()
        return self.logged


def make_stepper(model: Model, settings: Settings, counts: Tensor, execution: Execution) -> Stepper:
    """The stepper that `execution` asks for, on the model's device."""
    device = next(model.parameters()).device
    kind = GraphedStepper if uses_graphs(execution, device) else Stepper
    return kind(model, settings, counts, uses_bfloat16(execution, device, settings))
