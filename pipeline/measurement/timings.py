"""The stored step times of a study's rows."""

from pydantic import Field

from pipeline.config.base import Document


class Timing(Document):
    """Median milliseconds by run and name, taken in turns in one process.

    `runs` holds the `finished` of each run's record, so retraining one has all timed again.
    `steps` holds each run's step time in every round. `full_size` says that the models were timed
    without the profile's scaling.
    """

    runs: dict[str, str]
    milliseconds: dict[str, dict[str, float]]
    rounds: int
    hardware: dict[str, str]
    steps: dict[str, list[float]] = Field(default_factory=dict)
    full_size: bool = False
