"""Where and how runs are trained."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from pipeline.config.base import Strict


class Slurm(Strict):
    partition: str | None = None
    minutes: PositiveInt = 240
    gpus: NonNegativeInt = 1
    memory_gb: PositiveInt = 16
    jobs: PositiveInt = 64
    requeues: NonNegativeInt = 10
    extra: dict[str, str] = Field(default_factory=dict)


class Execution(Strict):
    """Where and how runs are trained. None of this is part of a run's name."""

    executor: Literal["local", "slurm"] = "local"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: PositiveInt | None = None
    threads: PositiveInt = 1
    runs_per_gpu: PositiveInt = 1
    bfloat16: bool = True
    cuda_graphs: bool = False
    deterministic: bool = False
    live: bool = True
    checkpoint_seconds: NonNegativeFloat = 120
    slurm: Slurm = Slurm()
