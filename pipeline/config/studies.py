"""A study in params.yaml: its rows, sweeps, figures and claims."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline.config.base import Strict
from pipeline.config.fields import CodeName, Name, Names, Numbers, Prose, as_list
from pipeline.config.own_datasets import TableFile
from pipeline.config.review import Claim, Robustness
from pipeline.config.settings import Settings

Values = Annotated[list[Any], Field(min_length=1, max_length=100), BeforeValidator(as_list)]
Extra = Literal["parameters", "collapse", "timing", "flips", "calibration"]


def _by_name(metrics: Any) -> Any:
    """In a list, a metric is called as its function is."""
    if isinstance(metrics, dict):
        return metrics
    named: dict[str, Any] = {}
    for code in as_list(metrics):
        name = re.split("[:.]", str(code))[-1]
        if named.setdefault(name, code) != code:
            raise ValueError(
                f"{named[name]} and {code} would both be called '{name}'; name them, as in "
                f"{{first: {named[name]}, second: {code}}}"
            )
    return named


Metrics = Annotated[dict[Name, CodeName], BeforeValidator(_by_name)]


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
        more = self.model_fields_set - {"predictions", "title", "profiles"}
        if self.predictions and more:
            raise ValueError(f"a row of `predictions` is not trained, so it takes no `{min(more)}`")
        return self

    def averaged(self, dataset: str) -> tuple[str, ...]:
        """The rows that it is an ensemble of on `dataset`."""
        recipe = self.per_dataset.get(dataset, self)
        named = (recipe if "ensemble" in recipe.model_fields_set else self).ensemble
        return named if isinstance(named, tuple) else ()


class Figures(Strict):
    """The rows that each kind of figure shows; none means no such figure."""

    MAPS: ClassVar[tuple[str, ...]] = ("transport_plans", "attention")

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
    calibration: Names = Field(default_factory=list)

    @property
    def mapped(self) -> list[str]:
        """The rows whose weights are needed, to see where they look."""
        return [row for kind in self.MAPS for row in getattr(self, kind)]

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
    by: Names = Field(default_factory=list)
    metrics: Metrics = Field(default_factory=dict)
    latex_columns: Names = Field(default_factory=list)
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
