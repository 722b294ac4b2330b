"""Drawn radiology phantoms: a body part in one modality, with up to two lesions."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

SIZE = 128
# Grey levels of the background, the body and the organs.
MODALITIES = {"CT": (0, 120, 60), "MRI": (0, 50, 130), "X-Ray": (110, 170, 70)}
ORGANS = {
    "Chest": {"Right Lung": (24, 30, 34, 66), "Left Lung": (70, 30, 34, 66)},
    "Abdomen": {"Liver": (20, 36, 62, 50)},
    "Head": {"Brain": (36, 22, 56, 84)},
}
BODIES = {"Chest": (10, 12, 118, 116), "Abdomen": (6, 26, 122, 102), "Head": (28, 12, 100, 116)}
PLACES = {
    "Upper Left": (38, 34),
    "Upper Right": (70, 34),
    "Lower Left": (38, 70),
    "Lower Right": (70, 70),
}


@dataclass(frozen=True)
class Phantom:
    """A picture, its boxes as SLAKE writes them, and its questions with their answers."""

    image: Image.Image
    detections: list[dict[str, list[int]]]
    questions: list[tuple[str, str]]
    body: str


def _yes_no(truth: bool) -> str:
    return "Yes" if truth else "No"


def phantom(random: np.random.Generator) -> Phantom:
    modality, body = str(random.choice(list(MODALITIES))), str(random.choice(list(ORGANS)))
    background, tissue, organ_shade = MODALITIES[modality]
    image = Image.new("L", (SIZE, SIZE), background)
    draw = ImageDraw.Draw(image)
    draw.ellipse(BODIES[body], fill=tissue, outline=220, width=5 if body == "Head" else 1)

    detections = []

    def add(label: str, x: int, y: int, width: int, height: int, shade: int) -> None:
        x, y = (random.integers(-4, 5, 2) + np.array([x, y])).tolist()
        draw.ellipse((x, y, x + width, y + height), fill=shade)
        detections.append({label: [x, y, width, height]})

    for label, box in ORGANS[body].items():
        add(label, *box, organ_shade)
    places = random.permutation(list(PLACES))[: random.choice(3, p=(0.35, 0.45, 0.2))]
    for place in places:
        add("Nodule", *PLACES[place], 22, 22, 255)
    noisy = np.asarray(image) + random.normal(0, 5, (SIZE, SIZE))

    organ = next(iter(ORGANS[body])).split()[-1]
    asked_organ = str(random.choice(["Lung", "Liver", "Brain"]))
    asked_modality = str(random.choice(list(MODALITIES)))
    questions = [
        ("What modality made this image?", modality),
        ("Which part of the body is shown?", body),
        ("What is the largest organ here?", organ),
        ("How many nodules are there?", str(len(places))),
        ("Is there a nodule?", _yes_no(len(places) > 0)),
        (f"Does the picture show the {asked_organ.lower()}?", _yes_no(asked_organ == organ)),
        (f"Is this scan {asked_modality}?", _yes_no(asked_modality == modality)),
    ]
    if len(places) == 1:
        questions.append(("Where is the nodule?", str(places[0])))
    return Phantom(
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), detections, questions, body
    )
