"""`score --against` on generated sentences: reading both files, joining them, and every metric."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np

from pipeline.api import score

ROWS = (100_000, 1_000_000)


def _seconds(count: int, folder: Path) -> float:
    """Nearly all predictions differ, so that no cache helps."""
    picks = np.random.default_rng(0).integers(2000, size=(count, 3)).tolist()
    asked = (
        f"{n},p{n // 9}.png,What is in view {x}?,finding {y},open\n"
        for n, (x, y, _) in enumerate(picks)
    )
    said = (
        json.dumps(
            {
                "question_id": n,
                "prompt": f"What is in view {x}?",
                "text": f"It is finding {y}, or {z}.",
            }
        )
        + "\n"
        for n, (x, y, z) in reversed(list(enumerate(picks)))
    )
    (folder / "asked.csv").write_text("qid,image,question,answer,answer_type\n" + "".join(asked))
    (folder / "said.jsonl").write_text("".join(said))
    started = time.process_time()
    score(folder / "said.jsonl", against=folder / "asked.csv")
    return time.process_time() - started


def time_scoring() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return {f"seconds_{count}": _seconds(count, Path(folder)) for count in ROWS}
