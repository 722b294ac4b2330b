"""The audit of any dataset, with its images where they are here, and in words."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.images import pixel_digests
from pipeline.datasets.table import PIXELS, sizes
from pipeline.errors import UserError
from pipeline.scoring.audit import Audit, audit
from pipeline.tools.named_datasets import file_samples, named_samples

SHOWN = 20


def audit_dataset(file: UserDataset) -> Audit:
    samples = named_samples(file)
    if samples is None:
        with TemporaryDirectory() as unpacked:  # the table keeps a digest of each image's pixels
            samples = file_samples(file.model_copy(update={"unpacked": unpacked}))
    table = samples.table
    if "train" not in sizes(table):
        raise UserError(f"{file.label} is only a test set, so it has no split to audit.")
    if samples.images and PIXELS not in table:
        table[PIXELS] = pixel_digests(samples.images, table["image"])
    return audit(table)


def audit_lines(audit: Audit) -> Iterator[str]:
    tests = audit.rows["test"]
    yield from filter(None, [audit.own_split])
    for split, rows in audit.rows.items():
        yield f"{split}: {rows:,} rows on {audit.images[split]:,} images"
    yield f"hash: {audit.hash}"
    if audit.images_compared_by == "name":
        yield "images are compared by name; to compare their pixels, add --images FOLDER"
    else:
        yield "images are compared by their pixels"
    yield f"test images that are in train: {audit.shared_images:,} of {audit.images['test']:,}"
    if audit.patients:
        patients = audit.patients["test"]
        yield f"test patients that are in train: {audit.shared_patients:,} of {patients:,}"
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
