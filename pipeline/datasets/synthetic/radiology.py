"""Drawn radiology phantoms, in the file layouts of SLAKE, VQA-RAD, CEDO's splits and VQA-CE.

A phantom is a body part in one modality, with up to two lesions.
"""

import base64
import json
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from pipeline.config.common import CpSplit
from pipeline.datasets.readers import slake, vqa_rad
from pipeline.datasets.readers.vqa_ce import ANNOTATIONS, LISTS, PARTS, QUESTIONS
from pipeline.datasets.splits import build_cp
from pipeline.datasets.table import part
from pipeline.datasets.votes import VOTERS
from pipeline.store.files import write_text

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


def _question_entry(qid: int, question: str, answer: str) -> dict[str, Any]:
    kind = "CLOSED" if answer in ("Yes", "No") else "OPEN"
    return {"qid": qid, "question": question, "answer": answer, "answer_type": kind}


def write_slake(folder: Path, scans: int, random: np.random.Generator) -> None:
    files: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for index in range(scans):
        scan = phantom(random)
        name = f"phantom{index}/source.jpg"
        image = folder / "imgs" / name
        write_text(image.with_name("detection.json"), json.dumps(scan.detections))
        scan.image.save(image, quality=92)
        files[{0: "validation", 1: "test"}.get(index % 6, "train")] += [
            _question_entry(10 * index + number, *pair)
            | {"img_name": name, "q_lang": "en", "location": scan.body}
            for number, pair in enumerate(scan.questions)
        ]
    for split, rows in files.items():
        write_text(folder / f"{split}.json", json.dumps(rows))


def write_vqa_rad(folder: Path, scans: int, random: np.random.Generator) -> None:
    """Write VQA-RAD's files. As in the real set, test images also have training questions."""
    (folder / vqa_rad.IMAGES).mkdir(parents=True)
    rows = []
    for index in range(scans):
        scan = phantom(random)
        name = f"phantom{index}.jpg"
        scan.image.save(folder / vqa_rad.IMAGES / name, quality=92)
        rows += [
            _question_entry(10 * index + number, *pair)
            | {
                "image_name": name,
                "image_organ": scan.body.upper(),
                "phrase_type": "test_freeform" if random.random() < 0.2 else "freeform",
                "question_frame": "NULL",
            }
            for number, pair in enumerate(scan.questions)
        ]
    write_text(folder / vqa_rad.LABELS, json.dumps(rows))


def _write_split(folder: Path, table: pd.DataFrame, image_key: str) -> None:
    for split in ("train", "test"):
        rows = [
            {
                image_key: row.image.partition("/")[2],
                "question": row.question,
                "answer": row.answer_typed,
                "answer_type": row.answer_type.upper(),
                "question_type": row.question_type,
                "image_organ": row.image_class,
            }
            for row in part(table, split).itertuples()
        ]
        write_text(folder / f"{split}.json", json.dumps(rows))


def write_cedo_splits(folder: Path, slake_folder: Path, vqa_rad_folder: Path) -> None:
    released = CpSplit(rest=0.8)
    rad = vqa_rad.read(vqa_rad_folder)
    _write_split(folder / "slake-cp", build_cp(slake.read(slake_folder), released), "img_name")
    _write_split(folder / "vqa-rad", rad, "image_name")
    _write_split(folder / "vqa-rad-cp", build_cp(rad, released), "image_name")


GRID, PATCH = 3, 4  # 3 × 3 regions, each described by 4 × 4 grey levels


def _base64(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _region_line(number: int, coco_split: str, image: Image.Image) -> str:
    small = np.asarray(image.resize((GRID * PATCH,) * 2, Image.Resampling.BOX)) / 64
    features = small.reshape(GRID, PATCH, GRID, PATCH).swapaxes(1, 2).astype("<f4")
    corners = [(x, y, x + 1, y + 1) for y in range(GRID) for x in range(GRID)]
    boxes = (np.array(corners) * SIZE / GRID).astype("<f4")
    start: list[object] = [number, SIZE, SIZE]
    if coco_split == PARTS["train"]:  # LXMERT's format; the other split has the bottom-up one
        labels = [_base64(np.zeros(GRID**2, kind)) for kind in ("<i8", "<f4", "<i8", "<f4")]
        start = [f"COCO_{coco_split}_{number:012}", SIZE, SIZE, *labels]
    return "\t".join(map(str, [*start, GRID**2, _base64(boxes), _base64(features)])) + "\n"


def _write_part(
    folder: Path, coco_split: str, numbers: range, random: np.random.Generator
) -> list[dict]:
    questions, annotations, lines = [], [], []
    for number in numbers:
        scan = phantom(random)
        lines.append(_region_line(number, coco_split, scan.image))
        for index, (question, typed) in enumerate(scan.questions):
            ids = {"image_id": number, "question_id": 1000 * number + index}
            answer = typed.lower()
            votes = random.choice([answer, f"the {answer}", "unsure"], VOTERS, p=(0.7, 0.1, 0.2))
            questions.append(ids | {"question": question})
            annotations.append(
                {
                    **ids,
                    "question_type": " ".join(question.lower().split()[:2]),
                    "answer_type": "yes/no" if answer in ("yes", "no") else "other",
                    "multiple_choice_answer": answer,
                    "answers": [{"answer": x, "answer_id": n} for n, x in enumerate(votes, 1)],
                }
            )
    write_text(folder / QUESTIONS.format(coco_split), json.dumps({"questions": questions}))
    write_text(folder / ANNOTATIONS.format(coco_split), json.dumps({"annotations": annotations}))
    with zipfile.ZipFile(folder / f"{coco_split}_regions.zip", "w") as archive:
        undated = zipfile.ZipInfo(f"{coco_split}_regions.tsv")  # so that its bytes never differ
        archive.writestr(undated, "".join(lines))
    return annotations


def write_vqa_ce(folder: Path, scans: int, random: np.random.Generator) -> None:
    """Write VQA-CE's files. Questions with the less likely answer stand in for counterexamples."""
    _write_part(folder, PARTS["train"], range(4 * scans), random)
    test = _write_part(folder, PARTS["test"], range(4 * scans, 5 * scans), random)
    chosen = {
        "counterexample": [("does the", "yes"), ("is this", "yes")],
        "hard": [("how many", "2")],
    }
    for subset, name in LISTS.items():
        listed = [
            entry["question_id"]
            for entry in test
            if (entry["question_type"], entry["multiple_choice_answer"]) in chosen[subset]
        ]
        write_text(folder / name, json.dumps(listed))
