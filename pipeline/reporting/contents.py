"""contents.json: what a report holds, so that MLflow can be filled from `reports/` alone."""

from pydantic import BaseModel, Field

from pipeline.config.base import Document

CONTENTS = "contents.json"


class StudyContents(BaseModel):
    """`files` are relative to the report's folder; `runs` maps each recorded run to its row.

    `real` says that no run has generated data, as with a user's own dataset in the demo.
    """

    title: str
    files: list[str]
    runs: dict[str, str]
    real: bool = False
    description: str = ""


class RunContents(BaseModel):
    """`changes` are the run's from its `method`; `rows` are all that it fills, as `study:row`."""

    method: str
    changes: str = ""
    rows: list[str] = Field(default_factory=list)


class Contents(Document):
    """`summary` is what `dvc repro` ends on. `metrics` are those that the user adds.

    `plots` are the figures that belong to no one study.
    """

    synthetic: bool
    studies: dict[str, StudyContents]
    summary: list[str]
    metrics: list[str] = Field(default_factory=list)
    runs: dict[str, RunContents] = Field(default_factory=dict)
    plots: list[str] = Field(default_factory=list)
    description: str = ""

    @property
    def files(self) -> set[str]:
        return {*self.plots, *(file for study in self.studies.values() for file in study.files)}
