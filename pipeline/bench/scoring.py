"""`score --against` on generated sentences: reading both files, joining them, and every metric."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np

from pipeline.api import score

ROWS = (100_000, 1_000_000)


def _write_files(count: int, folder: Path) -> None:
    """Write questions and, in reverse order, predictions so varied that no cache helps."""
    asked, said = [], []
    picks = np.random.default_rng(0).integers(2000, size=(count, 3)).tolist()
    for number, (view, finding, other) in enumerate(picks):
        question, text = f"What is in view {view}?", f"It is finding {finding}, or {other}."
        asked.append(f"{number},p{number // 9}.png,{question},finding {finding},open\n")
        said.append(json.dumps({"question_id": number, "prompt": question, "text": text}) + "\n")
    (folder / "asked.csv").write_text("qid,image,question,answer,answer_type\n" + "".join(asked))
    (folder / "said.jsonl").write_text("".join(reversed(said)))


def _seconds(count: int, folder: Path) -> float:
    _write_files(count, folder)
    started = time.process_time()
    score(folder / "said.jsonl", against=folder / "asked.csv")
    return time.process_time() - started


def time_scoring() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return {f"seconds_{count}": _seconds(count, Path(folder)) for count in ROWS}
