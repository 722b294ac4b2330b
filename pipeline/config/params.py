"""The top level of params.yaml."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from pipeline.config.base import Strict
from pipeline.config.execution import Execution
from pipeline.config.fields import Name, Names, Numbers, Prose, Seeds
from pipeline.config.own_datasets import OwnDataset
from pipeline.config.review import Corruptions
from pipeline.config.settings import Settings
from pipeline.config.studies import Metrics, Study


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
    datasets: Annotated[dict[Name, OwnDataset], BeforeValidator(lambda x: x or {})] = Field(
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
