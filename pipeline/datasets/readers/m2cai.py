"""M2CAI-VQLA: questions about the tools in m2cai16-tool-locations (Jin et al. 2018).

The boxes are Jin et al.'s. The questions are made by this module's rule, and are not checked.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from pipeline.datasets.download.sources import M2CAI_FRAME
from pipeline.datasets.table import BOX, PATIENT, as_table, sample
from pipeline.errors import UserError

VALIDATION_VIDEOS = ("v07", "v09")
TEST_VIDEOS = ("v02", "v08")


@dataclass(frozen=True)
class Tool:
    """`box` is x1, y1, x2, y2, scaled to 0..1."""

    name: str
    box: tuple[float, ...]

    @property
    def quadrant(self) -> str:
        x1, y1, x2, y2 = self.box
        side = "right" if round(x1 + x2, 9) >= 1 else "left"
        level = "top" if round(y1 + y2, 9) < 1 else "bottom"
        return f"{side}-{level}"


def _number(element: ElementTree.Element, path: str) -> float:
    return float(element.findtext(path, ""))


def read_tools(path: Path) -> list[Tool]:
    """Read the boxes of one PASCAL VOC file, clipped to the frame."""
    try:
        root = ElementTree.parse(path).getroot()
        width, height = _number(root, "size/width"), _number(root, "size/height")
        extents = {"xmin": width, "ymin": height, "xmax": width, "ymax": height}
        tools = []
        for element in root.findall("object"):
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", element.findtext("name", "")).lower()
            corners = [
                _number(element, f"bndbox/{key}") / extent for key, extent in extents.items()
            ]
            tools.append(Tool(name, tuple(min(max(corner, 0.0), 1.0) for corner in corners)))
    except (ElementTree.ParseError, ValueError, ZeroDivisionError) as error:
        raise UserError(f"{path} is not a PASCAL VOC annotation: {error}") from None
    return tools


def questions(tools: list[Tool]) -> Iterator[tuple[str, str, Tool]]:
    """Yield each question that has one right answer in this frame, its answer and its tool."""
    names = Counter(tool.name for tool in tools)
    quadrants = Counter(tool.quadrant for tool in tools)
    for tool in tools:
        if names[tool.name] == 1:
            yield f"Where is the {tool.name} located?", tool.quadrant, tool
        if quadrants[tool.quadrant] == 1:
            yield f"Which tool is in the {tool.quadrant}?", tool.name, tool


def _split(video: str) -> str:
    if video in VALIDATION_VIDEOS:
        return "validation"
    return "test" if video in TEST_VIDEOS else "train"


def _samples(annotation: Path) -> Iterator[dict[str, Any]]:
    video = annotation.stem.partition("_")[0]
    for question, answer, tool in questions(read_tools(annotation)):
        row = sample(_split(video), f"JPEGImages/{annotation.stem}.jpg", question, answer)
        yield row | {PATIENT: video} | dict(zip(BOX, tool.box, strict=True))


def read(folder: Path) -> pd.DataFrame:
    """Read M2CAI-VQLA. A video is one operation, so its name is the row's patient."""
    annotations = sorted(folder.glob(f"Annotations/{M2CAI_FRAME}.xml"))
    if not annotations:
        raise UserError(f"there are no annotations in {folder / 'Annotations'}")
    return as_table(row for annotation in annotations for row in _samples(annotation))
