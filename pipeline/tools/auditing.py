"""The audit of a user's table, in words."""

from collections.abc import Iterator

from pipeline.evaluation.audit import Audit


def audit_lines(audit: Audit) -> Iterator[str]:
    tests = audit.rows["test"]
    for split, rows in audit.rows.items():
        yield f"{split}: {rows:,} rows on {audit.images[split]:,} images"
    yield f"hash: {audit.hash}"
    yield f"test images that are in train: {audit.shared_images:,} of {audit.images['test']:,}"
    for split, count in audit.validation_images.items():
        yield f"validation images that are in {split}: {count:,} of {audit.images['validation']:,}"
    yield f"test questions asked in train: {audit.shared_questions:,} of {tests:,}"
    yield f"test questions asked in train of the same image: {audit.shared_pairs:,} of {tests:,}"
    yield f"test rows whose answer is not in train: {audit.unseen_answers:,} of {tests:,}"
    names = {"commonest": "the commonest answer", "rarer": "the rarer of yes and no"}
    for rule, scores in audit.blind.items():
        yield f"blind, with {names[rule]}: " + ", ".join(f"{k} {x:.1f}" for k, x in scores.items())
