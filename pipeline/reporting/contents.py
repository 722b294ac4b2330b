"""contents.json: the files that a report has, so that MLflow can show them."""

from pydantic import BaseModel, Field

from pipeline.store.documents import Document


class StudyContents(BaseModel):
    """`files` are relative to the report's folder."""

    title: str
    files: list[str]


class Contents(Document):
    """`plots` are the figures that belong to no one study. `description` is in Markdown."""

    format: int = 2
    synthetic: bool
    studies: dict[str, StudyContents]
    plots: list[str] = Field(default_factory=list)
    description: str = ""

    @property
    def files(self) -> set[str]:
        return {*self.plots, *(file for study in self.studies.values() for file in study.files)}
