"""The top level of params.yaml: execution, methods and profiles."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from pipeline.config.base import Strict
from pipeline.config.fields import Name, Names, Numbers, Prose, Seeds
from pipeline.config.settings import Settings
from pipeline.config.studies import Corruptions, Metrics, Study
from pipeline.config.user_datasets import UserDataset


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


class Method(Settings):
    extends: str | None = None
    title: Prose = ""


class Synthetic(Strict):
    frames: Annotated[int, Field(ge=1, le=1000)] = 16
    scans: Annotated[int, Field(ge=20, le=10000)] = 160
    seed: NonNegativeInt = 0


class Profile(Strict):
    description: Prose = ""
    synthetic: Synthetic | None = None
    datasets: Names
    leaves_out: Names = Field(default_factory=list)
    seeds: Seeds
    claim_seeds: Numbers = Field(default_factory=list)
    robustness: Corruptions = Corruptions()
    methods: dict[str, Settings] = Field(default_factory=dict)


def _reuse(value: Any) -> Any:
    """Only current records are ever reused, so `current` is another word for `true`."""
    return True if value == "current" else value


class Params(Strict):
    profile: str
    only: Names = Field(default_factory=list)
    reuse: Annotated[bool, BeforeValidator(_reuse)] = True
    download: bool = True
    keep_weights: Names = Field(default_factory=list)
    metrics: Metrics = Field(default_factory=dict)
    execution: Execution = Execution()
    datasets: Annotated[dict[Name, UserDataset], BeforeValidator(lambda x: x or {})] = Field(
        default_factory=dict
    )
    methods: dict[str, Method]
    profiles: dict[Name, Profile]
    studies: dict[Name, Study]

    @property
    def chosen(self) -> list[str]:
        """The studies that `only` leaves in, whole or in part, in the order of `studies`."""
        named = set(map(study_of, self.only))
        return [name for name in self.studies if name in named or not named]


def study_of(entry: str) -> str:
    """The study that an entry of `only` starts with."""
    return re.split("[:@#]", entry)[0]
