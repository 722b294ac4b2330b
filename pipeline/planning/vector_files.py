"""Pinning the content of the word vectors that `text.vectors` names."""

from pathlib import Path

from pipeline.config.base import Document
from pipeline.config.plan_files import StudyPlan, with_members
from pipeline.config.settings import GLOVE
from pipeline.datasets.download.sources import SOURCES, WORDS
from pipeline.datasets.readers.word_vectors import EXTRACT_WIDTH, file_width
from pipeline.errors import UserError
from pipeline.files import digest, sha256
from pipeline.project import Project


class PinnedVectors(Document):
    """Kept with the records, so that a clone without the file finds the same runs."""

    file: str
    content: str = ""
    width: int = 0


class _Checked(Document):
    stamp: str
    pinned: PinnedVectors


def _key(name: str) -> str:
    return f"vectors.{digest(name)}"


def read_vectors(name: str, root: Path = Path()) -> PinnedVectors:
    """A file that is not there has no `content`."""
    if name == GLOVE:
        return PinnedVectors(
            file=name, content=digest(SOURCES[WORDS].identity), width=EXTRACT_WIDTH
        )
    if not (path := root / Path(name).expanduser()).is_file():
        return PinnedVectors(file=name)
    return PinnedVectors(file=name, width=file_width(path), content=sha256(path))


def last_pinned(project: Project, name: str) -> PinnedVectors:
    """Without a look at the file."""
    if name == GLOVE:
        return read_vectors(name)
    return PinnedVectors.find(project.pinned(_key(name))) or PinnedVectors(file=name)


def pin_vectors(project: Project, name: str) -> PinnedVectors:
    """A file is hashed again only once its size or its time has changed."""
    path, key = project.root / Path(name).expanduser(), _key(name)
    if name == GLOVE or not path.is_file():
        return last_pinned(project, name)
    stamp = digest([path.stat().st_size, path.stat().st_mtime_ns])
    checked = _Checked.find(project.checked(key))
    if checked is None or checked.stamp != stamp:
        checked = _Checked(stamp=stamp, pinned=read_vectors(name, project.root))
        checked.write(project.checked(key))
    checked.pinned.write(project.pinned(key))
    return checked.pinned


def require_vectors(plan: StudyPlan) -> None:
    """A file need not be there for runs that `only` leaves out, or once it has been pinned."""
    for run in with_members(plan.runs):
        if (ref := run.data[0].vectors) and not ref.content:
            raise UserError(
                f"params.yaml: studies.{plan.name}.rows.{run.row}: text.vectors is '{ref.file}', "
                f"which is neither a file nor `{GLOVE}`"
            )
