"""What the first release's stages left under data/. All of it can be made again."""

import re
from pathlib import Path

from pipeline.config.plan_files import SourceStatus
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.synthetic.placing import Generated
from pipeline.migrations.carrying import adopt, carry, discard, move
from pipeline.migrations.placing import Placer
from pipeline.migrations.recognising import is_first_releases
from pipeline.project import Project

_STATUS_FILES = (
    *("measured.json", "robustness.json", "trained/*.json"),
    *("prepared/status.json", "features/status.json", "pretrained/status.json"),
    *("plan/studies/*.json", "plan/data.json", "plan/report.json"),
)


def _side(placer: Placer, path: Path) -> Project:
    """A file is named by its dataset, or by the source of its images."""
    name = re.sub(r"(-text|-words)?-[0-9a-f]{12}$", "", path.stem)
    return placer.project.side(name not in SOURCES and placer.is_private(name))


def _carry_made(placer: Placer) -> None:
    """They stay until a stage replaces them, and private ones leave what `dvc push` sends."""
    project = placer.project
    for path in filter(is_first_releases, sorted(project.data.glob("prepared/*.parquet"))):
        move(path, _side(placer, path).prepared / path.name)
    arrays_first = [*project.features.glob("*.npy"), *project.features.glob("*-*.json")]
    for path in [*arrays_first, *project.pretrained.glob("*.safetensors")]:
        if is_first_releases(path):
            adopt(path)
            move(path, _side(placer, path).made / path.parent.name / path.name)


def carry_caches(placer: Placer) -> None:
    project = placer.project
    _carry_made(placer)
    for path, kind in ((project.sources, SourceStatus), (project.generated_list, Generated)):
        if is_first_releases(path):
            carry(kind.read(path), path, path)
    outdated = [path for pattern in _STATUS_FILES for path in project.data.glob(pattern)]
    for path in filter(is_first_releases, outdated):
        discard(path)


def discard_checks(project: Project) -> None:
    """What was found in the user's files is found again, for all profiles."""
    for path in filter(is_first_releases, sorted(project.checked.glob("*.json"))):
        discard(path)
