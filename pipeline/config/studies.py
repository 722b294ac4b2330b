"""A study's schema: its rows, sweeps, figures, claims and robustness trial."""

import math
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from pipeline.config.base import Strict
from pipeline.config.fields import CodeName, Name, Names, Numbers, Prose, as_list
from pipeline.config.settings import Layer
from pipeline.config.user_datasets import TableFile
from pipeline.errors import unknown

CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise", "speckle_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur", "gaussian_blur"),
    *("snow", "fog", "spatter", "brightness", "contrast", "saturate"),
    *("elastic_transform", "pixelate", "jpeg_compression"),
)
"""ImageNet-C's nineteen, without frost."""
ClaimMetric = Literal[
    "accuracy",
    "accuracy_open",
    "accuracy_closed",
    "yes_no_balanced",
    "iou",
    "step_ms",
    "f1_macro",
    "iou_published",
    "accuracy_counterexample",
    "accuracy_easy",
    "accuracy_hard",
]
"""The built-in ones. A claim may also name one of params.yaml's `metrics`."""
TEXT_METRICS = {
    name: f"pipeline.evaluation.free_text:{name}"
    for name in (
        "accuracy_read",
        *("word_recall", "word_f1", "bleu_1"),
        *("word_recall_open", "word_f1_open", "bleu_1_open"),
    )
}
"""The metrics of scoring/free_text.py, with the ids under which their scores are stored."""


def _corruptions(names: list[str]) -> list[str]:
    for name in names:
        if name not in CORRUPTIONS:
            raise ValueError(unknown("corruption", name, CORRUPTIONS))
    return [name for name in CORRUPTIONS if name in names or not names]


class Corruptions(Strict):
    """What a robustness trial covers. `images` limits it to so many test images, evenly spaced."""

    corruptions: Annotated[Names, AfterValidator(_corruptions)] = Field(list(CORRUPTIONS))
    severities: Annotated[
        list[Annotated[int, Field(ge=1, le=5)]],
        Field(min_length=1),
        BeforeValidator(as_list),
        AfterValidator(lambda levels: sorted(set(levels))),
    ] = Field([1, 2, 3, 4, 5])
    images: Annotated[PositiveInt, Field(ge=2)] | None = None

    def covers(self, other: "Corruptions") -> bool:
        return (
            {*other.corruptions} <= {*self.corruptions}
            and {*other.severities} <= {*self.severities}
            and (self.images is None or self.images >= (other.images or math.inf))
        )


class Robustness(Corruptions):
    """No `datasets` or `seeds` means all. What the trial covers is by default the profile's."""

    rows: Names = Field(default_factory=list)
    datasets: Names = Field(default_factory=list)
    seeds: Numbers = Field(default_factory=list)

    def over(self, profile: Corruptions) -> Corruptions:
        stated = self.model_dump(include=set(Corruptions.model_fields), exclude_unset=True)
        return profile.model_copy(update=stated)


class Claim(Strict):
    """That `row` minus `against` lies between two bounds; with neither, that it is above 0.

    The difference is in points or, for `step_ms`, in percent of `against`. It is judged on what is
    trained on `datasets`; none means all of the study's. `main` marks a paper's main result.
    """

    row: str
    against: str
    metric: str = "accuracy"
    corrupted: bool = False
    main: bool = False
    at_least: float | None = None
    at_most: float | None = None
    datasets: Names = Field(default_factory=list)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.row == self.against:
            raise ValueError("`row` and `against` are the same")
        if self.bounds[0] >= self.bounds[1]:
            raise ValueError("`at_least` must be below `at_most`")
        if self.corrupted and self.metric not in ("accuracy", "iou"):
            raise ValueError("`corrupted` goes with the metric `accuracy` or `iou`")
        return self

    def covers(self, dataset: str) -> bool:
        return dataset in self.datasets or not self.datasets

    @property
    def bounds(self) -> tuple[float, float]:
        if self.at_most is None:
            return self.at_least or 0.0, float("inf")
        return float("-inf") if self.at_least is None else self.at_least, self.at_most


Values = Annotated[list[Any], Field(min_length=1, max_length=100), BeforeValidator(as_list)]
Extra = Literal["parameters", "cost", "collapse", "timing", "flips", "calibration"]


class Interval(Strict):
    """The numbers between two ends, drawn evenly from their `range` or from its `log`."""

    range: tuple[float, float] | None = None
    log: tuple[PositiveFloat, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _one_rising_pair(self) -> Self:
        if bool(self.range) == bool(self.log) or self.ends[0] >= self.ends[1]:
            raise ValueError("it must be a list, {range: [low, high]} or {log: [low, high]}")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        return self.range or self.log or (0, 0)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.ends[0] <= value <= self.ends[1]


def _dotted_space(space: Any, prefix: str = "") -> Any:
    """`train: {epochs: ...}`, as `dvc exp run -S` writes it, is `train.epochs`."""
    if not isinstance(space, dict):
        return space
    keys: dict[str, Any] = {}
    for key, choices in space.items():
        is_group = isinstance(choices, dict) and choices and not {"range", "log"} & choices.keys()
        keys |= (
            _dotted_space(choices, f"{prefix}{key}.") if is_group else {f"{prefix}{key}": choices}
        )
    return keys


_Choices = Annotated[
    Annotated[Values, Tag("list")] | Annotated[Interval, Tag("interval")],
    Discriminator(lambda x: "interval" if isinstance(x, dict | Interval) else "list"),
]
Space = dict[str, list[Any] | Interval]


class RowSearch(Strict):
    space: Annotated[dict[str, _Choices], BeforeValidator(_dotted_space)] = Field(
        default_factory=dict
    )


class Search(RowSearch):
    """Tunes every trained row on validation data, with as many `trials` on each dataset."""

    trials: Annotated[PositiveInt, Field(le=1000)]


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


class RowSettings(Layer):
    method: str | None = None


def _as_files(files: Any) -> Any:
    return [{"table": file} if isinstance(file, str) else file for file in as_list(files)]


class Row(RowSettings):
    datasets: Names = Field(default_factory=list)
    per_dataset: dict[str, RowSettings] = Field(default_factory=dict)
    profiles: Names = Field(default_factory=list)
    not_implemented: str | None = None
    seeds: Numbers = Field(default_factory=list)
    title: Prose = ""
    search: RowSearch = RowSearch()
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
        on_dataset = self.per_dataset.get(dataset, self)
        named = (on_dataset if "ensemble" in on_dataset.model_fields_set else self).ensemble
        return named if isinstance(named, tuple) else ()


class FigureRows(Strict):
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


class Published(Strict):
    """A paper's table. `datasets` holds, by dataset and row, one figure for each of `metrics`."""

    source: str
    metrics: list[str]
    datasets: Annotated[dict[str, dict[str, list[float]]], Field(min_length=1)]

    @model_validator(mode="after")
    def _one_figure_a_metric(self) -> Self:
        if any(
            len(x) != len(self.metrics) for rows in self.datasets.values() for x in rows.values()
        ):
            raise ValueError("each row needs one figure for each of `metrics`")
        return self

    def nearest(self, dataset: str) -> str:
        """`dataset` if the paper has it, and otherwise the first that it has."""
        return dataset if dataset in self.datasets else next(iter(self.datasets))

    def figures(self, dataset: str, row: str) -> dict[str, float]:
        values = self.datasets.get(dataset, {}).get(row)
        return dict(zip(self.metrics, values, strict=True)) if values else {}


class Condition(Strict):
    """One way in which a run may differ from the paper's; recipes/papers.yaml explains the keys."""

    what: str
    setting: str = ""
    value: JsonValue = None
    paper: str = ""
    here: str = ""
    when: str = ""
    datasets: tuple[str, ...] = ()
    minor: bool = False


class Paper(Strict):
    """What a paper ran. None means that it does not say."""

    features: str
    width: int
    epochs: int
    seeds: int | None = None
    device: str | None = None
    title: str = ""
    authors: str = ""
    related: tuple[str, ...] = ()
    shown: dict[str, dict[str, str]] = Field(default_factory=dict)
    stand_ins: dict[str, str] = Field(default_factory=dict)
    examples: str = ""
    about: str = ""
    conditions: tuple[Condition, ...] = ()
    code: str = ""
    in_paper: tuple[str, ...] = ()
    from_code: tuple[str, ...] = ()
    caveats: dict[str, str] = Field(default_factory=dict)

    def source(self, key: str) -> str:
        """Who states the value of one of its conditions."""
        return "the paper" if key in self.in_paper else self.code


class Study(Strict):
    title: Prose = ""
    paper: Literal["OTAS", "CEDO"] | None = None
    published: Published | None = None
    method: str | None = None
    datasets: Annotated[Names, Field(min_length=1)]
    seeds: Numbers = Field(default_factory=list)
    claim_seeds: Numbers = Field(default_factory=list)
    settings: Layer = Layer()
    rows: dict[str, Row] = Field(default_factory=dict)
    sweeps: dict[str, Values] = Field(default_factory=dict)
    search: Search | None = None
    columns: Annotated[list[Extra], BeforeValidator(as_list)] = Field(default_factory=list)
    figures: FigureRows = FigureRows()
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
        if self.search is None and any(row.search.space for row in self.rows.values()):
            raise ValueError("a row's `search` needs the study's too, as `search: {trials: 12}`")
        if self.search and not any(
            x.space for x in (self.search, *(y.search for y in self.rows.values()))
        ):
            raise ValueError("`search` needs a `space`, in the study or in a row")
        if self.published and not self.paper:
            raise ValueError("`published` needs the `paper` that the figures are from")
        return self

    @property
    def all_datasets(self) -> list[str]:
        """With those on which only the rows behind a claim run."""
        claimed = (name for claim in self.claims.values() for name in claim.datasets)
        return list(dict.fromkeys([*self.datasets, *self.claim_datasets, *claimed]))
