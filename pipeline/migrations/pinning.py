"""Bringing the digests that the first release kept of its inputs into today's pins."""

import json
from contextlib import suppress
from pathlib import Path

from pipeline.config.own_datasets import PinnedDataset
from pipeline.config.plan_files import SourceStatus
from pipeline.datasets.download.checks import check
from pipeline.datasets.download.sources import SOURCES
from pipeline.errors import UserError
from pipeline.migrations.carrying import carry, discard
from pipeline.migrations.placing import Placer
from pipeline.migrations.recognising import is_first_releases


def _pin_files(placer: Placer, paths: list[Path]) -> None:
    """Each is `predictions.KEY.json` or `vectors.KEY.json`."""
    private = {
        file.label
        for study in placer.params.studies.values()
        for row in study.rows.values()
        for dataset, files in row.predictions.items()
        for file in files
        if placer.is_private(dataset)
    }
    for path in paths:
        (kind, key), pinned = path.stem.split("."), json.loads(path.read_bytes())
        name = f"vectors/{pinned['file']}" if kind == "vectors" else f"predictions/{key}"
        if not placer.inputs.pinned(name):
            placer.inputs.pin(name, pinned["content"], pinned["file"] in private)


def _pin_sources(placer: Placer) -> None:
    """From the folders in which `download` last found them."""
    project = placer.project
    if not is_first_releases(project.sources):
        return
    for name, place in SourceStatus.read(project.sources).folders.items():
        if name in SOURCES and not placer.inputs.source(name):
            folder = project.root / place
            genuine = not folder.is_relative_to(project.generated)
            with suppress(UserError):
                placer.inputs.pin(f"source/{name}", check(SOURCES[name], folder, genuine=genuine))


def carry_pins(placer: Placer) -> None:
    project = placer.project
    paths = sorted(filter(is_first_releases, project.pinned("*").parent.glob("*.json")))
    of_files = [path for path in paths if path.name.startswith(("predictions.", "vectors."))]
    of_files = [path for path in of_files if "." in path.stem]
    _pin_files(placer, of_files)
    _pin_sources(placer)
    placer.inputs.save()
    for path in paths:
        if path in of_files:
            discard(path)
        else:
            side = project.side(placer.is_private(path.stem))
            carry(PinnedDataset.read(path), path, side.pinned(path.stem))
