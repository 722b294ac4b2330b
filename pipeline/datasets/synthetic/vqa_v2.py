"""Phantoms in the file formats of VQA v2 and VQA-CE, with one split in each region format."""

import base64
import json
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.datasets.readers.vqa_ce import ANNOTATIONS, LISTS, PARTS, QUESTIONS
from pipeline.datasets.synthetic.phantoms import SIZE, phantom
from pipeline.datasets.votes import VOTERS
from pipeline.store.files import write_text

SIDE, PATCH = 3, 4  # 3 × 3 regions, each described by 4 × 4 grey levels


def _base64(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _region_line(number: int, part: str, image: Image.Image) -> str:
    small = np.asarray(image.resize((SIDE * PATCH,) * 2, Image.Resampling.BOX)) / 64
    features = small.reshape(SIDE, PATCH, SIDE, PATCH).swapaxes(1, 2).astype("<f4")
    corners = [(x, y, x + 1, y + 1) for y in range(SIDE) for x in range(SIDE)]
    boxes = (np.array(corners) * SIZE / SIDE).astype("<f4")
    start: list[object] = [number, SIZE, SIZE]
    if part == PARTS["train"]:  # LXMERT's format; the other split has the bottom-up one
        labels = [_base64(np.zeros(SIDE**2, kind)) for kind in ("<i8", "<f4", "<i8", "<f4")]
        start = [f"COCO_{part}_{number:012}", SIZE, SIZE, *labels]
    return "\t".join(map(str, [*start, SIDE**2, _base64(boxes), _base64(features)])) + "\n"


def _write_part(folder: Path, part: str, numbers: range, random: np.random.Generator) -> list[dict]:
    questions, annotations, lines = [], [], []
    for number in numbers:
        scan = phantom(random)
        lines.append(_region_line(number, part, scan.image))
        for index, (question, typed) in enumerate(scan.questions):
            ids, answer = {"image_id": number, "question_id": 1000 * number + index}, typed.lower()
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
    write_text(folder / QUESTIONS.format(part), json.dumps({"questions": questions}))
    write_text(folder / ANNOTATIONS.format(part), json.dumps({"annotations": annotations}))
    with zipfile.ZipFile(folder / f"{part}_regions.zip", "w") as archive:
        archive.writestr(f"{part}_regions.tsv", "".join(lines))
    return annotations


def write_vqa_ce(folder: Path, scans: int, random: np.random.Generator) -> None:
    """Questions whose answer is the less likely one stand in for the counterexamples."""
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
