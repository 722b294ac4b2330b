"""Drawn surgical scenes: a kidney and one or two tools, each with a state and a box."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pipeline.datasets.readers.endovis import HEIGHT, SEQUENCES, WIDTH

SHRINK = 8  # Labels use the real frames' 1280 × 1024 grid; the pictures are smaller.
TOOLS = {
    "bipolar_forceps": (70, 130, 230),
    "prograsp_forceps": (60, 200, 120),
    "monopolar_curved_scissors": (235, 235, 235),
}
STATES = ("Idle", "Grasping", "Cauterization")
PLACES = ("left-top", "right-top", "left-bottom", "right-bottom")


def _shrunk(box: list[int]) -> list[float]:
    return [value / SHRINK for value in box]


def _draw_tool(draw: ImageDraw.ImageDraw, tool: str, state: str, box: list[int]) -> None:
    """Draw a plain body when idle, open jaws when grasping, and a glow when cauterising."""
    x1, y1, x2, y2 = _shrunk(box)
    if state == "Grasping":
        middle = (y1 + y2) / 2
        jaws = [(x1, y1), (x2, y1), (x1 + 8, middle), (x2, y2), (x1, y2)]
        draw.polygon(jaws, fill=TOOLS[tool], outline="black", width=2)
    else:
        draw.rounded_rectangle((x1, y1, x2, y2), radius=8, fill=TOOLS[tool])
    if state == "Cauterization":
        draw.ellipse((x1 + 9, y1 + 7, x2 - 9, y2 - 7), fill=(255, 210, 0), outline="red", width=3)


def scene(random: np.random.Generator) -> tuple[Image.Image, list[str]]:
    """Draw one frame, and return it with its label lines."""
    tissue = random.normal((150, 60, 60), 10, (HEIGHT // SHRINK, WIDTH // SHRINK, 3))
    image = Image.fromarray(tissue.clip(0, 255).astype(np.uint8))
    draw = ImageDraw.Draw(image)
    x, y = random.integers((100, 80), (600, 480)).tolist()
    kidney = [x, y, x + 560, y + 440]
    draw.ellipse(_shrunk(kidney), fill=(95, 25, 45))
    labels = [("What organ is being operated?", "kidney", kidney)]

    tools = random.permutation(list(TOOLS))[: random.integers(1, 3)]
    for tool, place in zip(tools, random.permutation(PLACES), strict=False):
        left, top, width, height = random.integers(
            (20, 20, 330, 260), (160, 120, 460, 370)
        ).tolist()
        left += WIDTH // 2 * place.startswith("right")
        top += HEIGHT // 2 * place.endswith("bottom")
        box = [left, top, left + width, top + height]
        state = str(random.choice(STATES))
        _draw_tool(draw, tool, state, box)
        labels.append((f"What is the state of {tool}?", state, box))
        labels.append((f"Where is {tool} located?", place, box))
    return image, [
        f"{question}|{answer}|{','.join(str(value + 1) for value in box)}"
        for question, answer, box in labels
    ]


def _write(frame: Path, labels: Path, random: np.random.Generator) -> None:
    image, lines = scene(random)
    for path in (frame, labels):
        path.parent.mkdir(parents=True, exist_ok=True)
    image.save(frame)
    labels.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_endovis18(folder: Path, frames: int, random: np.random.Generator) -> None:
    for number in (*SEQUENCES["train"], *SEQUENCES["test"]):
        sequence = folder / f"seq_{number}"
        for name in (f"frame{index:03}" for index in range(frames)):
            _write(
                sequence / f"left_frames/{name}.png", sequence / f"vqla/label/{name}_QA.txt", random
            )


def write_endovis17(folder: Path, frames: int, random: np.random.Generator) -> None:
    for name in (f"seq1_frame{index:03}" for index in range(2 * frames)):
        _write(folder / f"left_frames/{name}.jpg", folder / f"vqla/{name}.txt", random)
