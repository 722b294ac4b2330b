"""What params.yaml says about claims and about the robustness trial."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from pipeline.config.base import Strict
from pipeline.config.fields import Names, Numbers, as_list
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
"""Added to the studies that have a row from a file, or a claim on one of them."""


def _corruptions(names: list[str]) -> list[str]:
    for name in names:
        if name not in CORRUPTIONS:
            raise ValueError(unknown("corruption", name, CORRUPTIONS))
    return [name for name in CORRUPTIONS if name in names or not names]


class Corruptions(Strict):
    """A profile's robustness trial. `images` limits it to so many test images, evenly spaced."""

    corruptions: Annotated[Names, AfterValidator(_corruptions)] = Field(list(CORRUPTIONS))
    severities: Annotated[
        list[Annotated[int, Field(ge=1, le=5)]],
        Field(min_length=1),
        BeforeValidator(as_list),
        AfterValidator(lambda levels: sorted(set(levels))),
    ] = Field([1, 2, 3, 4, 5])
    images: Annotated[PositiveInt, Field(ge=2)] | None = None


class Robustness(Strict):
    """The rows of a study that go through the trial; no `datasets` or `seeds` means all."""

    rows: Names = Field(default_factory=list)
    datasets: Names = Field(default_factory=list)
    seeds: Numbers = Field(default_factory=list)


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
