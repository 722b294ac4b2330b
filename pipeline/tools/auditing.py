"""The audit of any dataset, with its images where they are given, and in words."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pipeline.config.own_datasets import OwnDataset
from pipeline.datasets.images import open_image
from pipeline.datasets.table import sizes, table_hash
from pipeline.datasets.user.own import read, read_labels
from pipeline.datasets.user.unpacking import image_root
from pipeline.errors import UserError
from pipeline.evaluation.audit import Audit, audit
from pipeline.tools.named_datasets import BuiltIn, named_dataset, with_images

SHOWN = 20


def _with_duplicates(table: pd.DataFrame, folder: Path) -> Audit:
    """Images with the same pixels count as one. The hash stays that of the names."""
    names: dict[str, list[str]] = {}
    for name in sorted(set(table["image"])):
        picture = open_image(folder / name)
        names.setdefault(
            f"{picture.size} {hashlib.sha256(picture.tobytes()).hexdigest()}", []
        ).append(name)
    first = {name: same[0] for same in names.values() for name in same}
    found = audit(table.assign(image=table["image"].map(first)))
    found.hash, found.duplicates = table_hash(table), [same for same in names.values() if same[1:]]
    return found


def audit_dataset(file: OwnDataset) -> Audit:
    """An entry's own images are opened if they are there. A built-in's only if they are named."""
    found = named_dataset(file)
    if isinstance(found, BuiltIn):
        if "train" not in sizes(found.table):
            raise UserError(f"{file.label} is only a test set, so it has no split to audit.")
        return (
            _with_duplicates(found.table, Path(file.images)) if file.images else audit(found.table)
        )
    dataset = with_images(found).model_copy(update={"test_for": []})
    if not (file.images or (dataset.images and Path(dataset.images).exists())):
        return audit(read_labels(dataset))
    return _with_duplicates(read(dataset), image_root(dataset))


def audit_lines(audit: Audit) -> Iterator[str]:
    tests = audit.rows["test"]
    yield from filter(None, [audit.own_split])
    for split, rows in audit.rows.items():
        yield f"{split}: {rows:,} rows on {audit.images[split]:,} images"
    yield f"hash: {audit.hash}"
    yield f"test images that are in train: {audit.shared_images:,} of {audit.images['test']:,}"
    for split, count in audit.validation_images.items():
        yield f"validation images that are in {split}: {count:,} of {audit.images['validation']:,}"
    yield f"test questions asked in train: {audit.shared_questions:,} of {tests:,}"
    yield f"test questions asked in train of the same image: {audit.shared_pairs:,} of {tests:,}"
    yield f"test rows whose answer is not in train: {audit.unseen_answers:,} of {tests:,}"
    if audit.duplicates is not None:
        yield f"images that have more than one name: {len(audit.duplicates):,}"
        yield from (f"  {' = '.join(same)}" for same in audit.duplicates[:SHOWN])
    names = {"commonest": "the commonest answer", "rarer": "the rarer of yes and no"}
    for rule, scores in audit.blind.items():
        yield f"blind, with {names[rule]}: " + ", ".join(f"{k} {x:.1f}" for k, x in scores.items())
