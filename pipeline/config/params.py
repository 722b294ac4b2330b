"""The top level of params.yaml: execution, methods and profiles."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
)

from pipeline.config.base import Strict
from pipeline.config.fields import Name, Names, Numbers, Prose, Seeds
from pipeline.config.selectors import Selector
from pipeline.config.settings import Layer
from pipeline.config.studies import Corruptions, Metrics, Study
from pipeline.config.user_datasets import UserDataset

FORMAT = 2
GROUPS = ("headline", "otas", "cedo")
HEADLINE = {
    "otas_main": ("gvle_lvit", "cat_vil", "otas"),
    **dict.fromkeys(("cedo_cp", "cedo_standard", "cedo_regions"), ("rmlvqa", "cedo")),
    "cedo_released": ("rmlvqa_released", "cedo_released"),
}
"""The rows behind the papers' main claims."""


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
    runs_per_gpu: PositiveInt | None = None
    cpu_fallback: bool | None = None
    bfloat16: bool = True
    cuda_graphs: bool = False
    deterministic: bool = False
    live: bool = True
    checkpoint_seconds: NonNegativeFloat = 120
    slurm: Slurm = Slurm()


class Gpus(NamedTuple):
    """A machine's cards. Each has `memory` bytes free, and sustains so many operations a second."""

    name: str
    cards: int
    memory: float
    float32: float = 0
    bfloat16: float = 0


class Method(Layer):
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
    on_request: Names = Field(default_factory=list)
    cpu_fallback: bool = True
    seeds: Seeds
    claim_seeds: Numbers = Field(default_factory=list)
    robustness: Corruptions = Corruptions()
    methods: dict[str, Layer] = Field(default_factory=dict)


class Params(Strict):
    """params.yaml, merged over the recipes. So `studies` also has those that it does not list."""

    format: Literal[2]
    profile: str
    only: Names = Field(default_factory=list)
    reuse: bool = True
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
    _stated: dict[str, Any] = PrivateAttr(default_factory=dict)

    def with_stated(self, stated: dict[str, Any]) -> Self:
        """A copy that knows what the user's file has under `methods`, `profiles` and `studies`."""
        params = self.model_copy()
        params._stated = stated
        return params

    def listing(self, studies: Iterable[str]) -> Self:
        """A copy in which these studies are listed too."""
        listed = {name: {} for name in studies} | self._stated["studies"]
        return self.with_stated(self._stated | {"studies": listed})

    def states(self, *path: str) -> bool:
        """Whether the user's file, and not only a recipe, has a value at this path of keys."""
        value: Any = self._stated
        for key in path:
            if isinstance(value, bool):
                return key == "enabled"
            by_text = {str(name): x for name, x in value.items()} if isinstance(value, dict) else {}
            if key not in by_text:
                return False
            value = by_text[key]
        return True

    @property
    def listed(self) -> list[str]:
        """The studies that have a DVC stage."""
        return [name for name in self.studies if self.states("studies", name)]

    @property
    def resolved_execution(self) -> Execution:
        if self.execution.cpu_fallback is not None:
            return self.execution
        fallback = self.profiles[self.profile].cpu_fallback
        return self.execution.model_copy(update={"cpu_fallback": fallback})

    @property
    def selectors(self) -> list[Selector]:
        """The entries of `only` that are no group."""
        return [Selector.parse(x) for x in self.only if x not in GROUPS or x in self.studies]

    @property
    def group_selectors(self) -> list[Selector]:
        """What the groups in `only` stand for, among the listed studies. One may choose no run."""
        groups, selectors = {x for x in self.only if x in GROUPS and x not in self.studies}, []
        for name in self.listed:
            if (self.studies[name].paper or "").lower() in groups:
                selectors.append(Selector(name))
            if "headline" in groups:
                selectors += [Selector(name, row) for row in HEADLINE.get(name, ())]
        return selectors

    @property
    def chosen(self) -> list[str]:
        """The listed studies that `only` leaves in, whole or in part."""
        named = {selector.study for selector in (*self.selectors, *self.group_selectors)}
        return [name for name in self.listed if name in named or not self.only]
