"""Phantoms written in the file layouts of SLAKE, VQA-RAD and the CEDO authors' splits."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.common import CpSplit
from pipeline.datasets.readers import slake, vqa_rad
from pipeline.datasets.splits import build_cp
from pipeline.datasets.synthetic.phantoms import phantom
from pipeline.datasets.table import part
from pipeline.store.files import write_text


def _entry(qid: int, question: str, answer: str) -> dict[str, Any]:
    kind = "CLOSED" if answer in ("Yes", "No") else "OPEN"
    return {"qid": qid, "question": question, "answer": answer, "answer_type": kind}


def write_slake(folder: Path, scans: int, random: np.random.Generator) -> None:
    files: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for index in range(scans):
        scan, name = phantom(random), f"phantom{index}/source.jpg"
        image = folder / "imgs" / name
        write_text(image.with_name("detection.json"), json.dumps(scan.detections))
        scan.image.save(image, quality=92)
        files[{0: "validation", 1: "test"}.get(index % 6, "train")] += [
            _entry(10 * index + number, *pair)
            | {"img_name": name, "q_lang": "en", "location": scan.body}
            for number, pair in enumerate(scan.questions)
        ]
    for split, rows in files.items():
        write_text(folder / f"{split}.json", json.dumps(rows))


def write_vqa_rad(folder: Path, scans: int, random: np.random.Generator) -> None:
    """As in the real set, test questions are about images that also have training questions."""
    (folder / vqa_rad.IMAGES).mkdir(parents=True)
    rows = []
    for index in range(scans):
        scan, name = phantom(random), f"phantom{index}.jpg"
        scan.image.save(folder / vqa_rad.IMAGES / name, quality=92)
        rows += [
            _entry(10 * index + number, *pair)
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
