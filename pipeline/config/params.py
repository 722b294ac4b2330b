"""The schema of params.yaml, and reading it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from pipeline.config.base import Strict
from pipeline.config.fields import CodeName, Name, Names, Numbers, Prose, Seeds, as_list
from pipeline.config.own_datasets import OwnDataset, TableFile
from pipeline.config.review import Claim, Corruptions, Robustness
from pipeline.config.settings import Settings
from pipeline.errors import UserError

MOST_VALUES, MOST_DEPTH = 1_000_000, 32
Reuse = bool | Literal["current"]
Values = Annotated[list[Any], Field(min_length=1, max_length=100), BeforeValidator(as_list)]
Extra = Literal["parameters", "collapse", "timing", "flips"]


class Method(Settings):
    extends: str | None = None
    title: Prose = ""


class Recipe(Settings):
    method: str | None = None


def _as_files(files: Any) -> Any:
    return [{"table": file} if isinstance(file, str) else file for file in as_list(files)]


class Row(Recipe):
    datasets: Names = Field(default_factory=list)
    per_dataset: dict[str, Recipe] = Field(default_factory=dict)
    profiles: Names = Field(default_factory=list)
    not_implemented: str | None = None
    seeds: Numbers = Field(default_factory=list)
    title: Prose = ""
    predictions: dict[
        str, Annotated[list[TableFile], Field(min_length=1), BeforeValidator(_as_files)]
    ] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _file_alone(self) -> Self:
        if self.predictions and (
            more := self.model_fields_set - {"predictions", "title", "profiles"}
        ):
            raise ValueError(f"a row of `predictions` is not trained, so it takes no `{min(more)}`")
        return self

    def averaged(self, dataset: str) -> tuple[str, ...]:
        """The rows that it is an ensemble of on `dataset`."""
        recipe = self.per_dataset.get(dataset, self)
        named = (recipe if "ensemble" in recipe.model_fields_set else self).ensemble
        return named if isinstance(named, tuple) else ()


class Figures(Strict):
    """The rows that each kind of figure shows; none means no such figure."""

    cases: Names = Field(default_factory=list)
    transport_plans: Names = Field(default_factory=list)
    collapse: Names = Field(default_factory=list)
    attention: Names = Field(default_factory=list)
    answer_shares: Names = Field(default_factory=list)
    rare_answers: Names = Field(default_factory=list)
    predicted_answers: Names = Field(default_factory=list)
    selection: Names = Field(default_factory=list)
    gms: Names = Field(default_factory=list)
    dlr: Names = Field(default_factory=list)
    failures: Names = Field(default_factory=list)

    @property
    def mapped(self) -> list[str]:
        """The rows whose weights are needed, to see where they look."""
        return self.transport_plans + self.attention

    @property
    def counted(self) -> list[str]:
        """The rows whose predictions must be set beside the labels."""
        counts = self.answer_shares + self.rare_answers + self.predicted_answers
        return counts + self.dlr + self.failures


class Study(Strict):
    title: Prose = ""
    method: str | None = None
    datasets: Annotated[Names, Field(min_length=1)]
    seeds: Numbers = Field(default_factory=list)
    claim_seeds: Numbers = Field(default_factory=list)
    settings: Settings = Settings()
    rows: dict[str, Row] = Field(default_factory=dict)
    sweeps: dict[str, Values] = Field(default_factory=dict)
    columns: Annotated[list[Extra], BeforeValidator(as_list)] = Field(default_factory=list)
    figures: Figures = Figures()
    claims: dict[str, Claim] = Field(default_factory=dict)
    robustness: Robustness = Robustness()
    claim_datasets: Names = Field(default_factory=list)
    base: str | None = None
    timed_at_full_size: bool = False

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.rows and not self.sweeps:
            raise ValueError("it needs `rows` or `sweeps`")
        return self

    @property
    def all_datasets(self) -> list[str]:
        """With those on which only the rows behind a claim run."""
        claimed = (name for claim in self.claims.values() for name in claim.datasets)
        return list(dict.fromkeys([*self.datasets, *self.claim_datasets, *claimed]))


class Synthetic(Strict):
    frames: Annotated[int, Field(ge=1, le=1000)] = 16
    scans: Annotated[int, Field(ge=20, le=10000)] = 160
    seed: NonNegativeInt = 0


class Profile(Strict):
    description: Prose = ""
    synthetic: Synthetic | None = None
    datasets: Names
    seeds: Seeds
    claim_seeds: Numbers = Field(default_factory=list)
    robustness: Corruptions = Corruptions()
    methods: dict[str, Settings] = Field(default_factory=dict)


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
    checkpoint_seconds: NonNegativeFloat = 120
    slurm: Slurm = Slurm()


def _by_name(metrics: Any) -> Any:
    """In a list, a metric is called as its function is."""
    if isinstance(metrics, dict):
        return metrics
    return {re.split("[:.]", str(code))[-1]: code for code in as_list(metrics)}


class Params(Strict):
    profile: str
    only: Names = Field(default_factory=list)
    reuse: Reuse = True
    download: bool = True
    keep_weights: Names = Field(default_factory=list)
    metrics: Annotated[dict[Name, CodeName], BeforeValidator(_by_name)] = Field(
        default_factory=dict
    )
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


def _check_limits(values: Any, path: Path) -> None:
    """Counting as it goes, since a few lines of aliases can stand for billions of values."""
    waiting: list[tuple[Any, tuple[Any, ...]]] = [(values, ())]
    count = 0
    while waiting:
        value, keys = waiting.pop()
        if (count := count + 1) > MOST_VALUES or len(keys) > MOST_DEPTH:
            raise UserError(f"{path} has over {MOST_VALUES:,} values, or is nested too deeply.")
        if isinstance(value, int) and abs(value) >= 2**63:
            raise UserError(f"{path}: {'.'.join(map(str, keys))}: this number is too large")
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [(item, (*keys, key)) for key, item in items]


def load_params(path: Path) -> Params:
    """Read params.yaml as DVC does: YAML 1.2, in which `1e-4` is a number and `no` is text."""
    from ruamel.yaml import YAML, YAMLError  # a machine that only trains need not have it

    if not path.exists():
        raise UserError(f"There is no {path} here; run this from the project's folder.")
    try:
        with path.open("rb") as file:
            values = YAML(typ="safe", pure=True).load(file)
    except (YAMLError, ValueError, TypeError) as error:  # a date such as 2026-13-45 is a ValueError
        raise UserError(f"{path} is not valid YAML: {error}") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply.") from None
    _check_limits(values, path)
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        raise UserError(explain(error, str(path))) from None


def readable_params(path: Path) -> Params | None:
    """For commands that also work outside a project, where params.yaml may be another tool's."""
    try:
        return load_params(path)
    except UserError:
        return None


def explain(error: ValidationError, where: str) -> str:
    """One line for each mistake, with the path of its key."""
    lines = []
    for item in error.errors():
        key = ".".join(str(part) for part in item["loc"] if part != "[key]")
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] != "value_error" and not isinstance(item["input"], dict):
            message += f", not {item['input']!r}"
        lines.append(": ".join(filter(None, [where, key, message])))
    return "\n".join(lines)
