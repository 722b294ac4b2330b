"""How time and memory grow with the data: one epoch of CEDO, and VQA-CE's stages."""

import base64
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import torch

from pipeline.bench.steps import PUBLISHED, beside_unit, peak_gib
from pipeline.config.common import Answers
from pipeline.config.params import Execution
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.readers import vqa_ce
from pipeline.datasets.readers.regions import read_regions
from pipeline.datasets.table import part, table_hash
from pipeline.features.arrays import Index, grid_files, read_grid, write_grid, write_rows
from pipeline.scoring.metrics import Predicted, score
from pipeline.training.data import Images, RunData, Split, Vocabulary
from pipeline.training.dummy_data import make_data, make_features
from pipeline.training.machine import uses_graphs
from pipeline.training.model import Model, predict
from pipeline.training.step import Stepper, make_stepper

WIDTH = 256  # the `cpu` profile's; a narrow model hides less of the data's cost


def time_epoch(times: int, execution: Execution, device: torch.device) -> dict[str, float]:
    """Time an epoch with `times` as many rows, images and questions, tokenising and scoring too."""
    settings, base = PUBLISHED["cedo"]
    settings = settings.model_copy(update={"width": WIDTH})
    workload = replace(
        base,
        lengths={length: rows * times for length, rows in base.lengths.items()},
        questions=base.questions * times,
        images=base.images * times,
    )
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        batches = (make_features(base, base.images, random) for _ in range(times))
        write_grid(Path(name), "bench", [str(row) for row in range(workload.images)], batches)
        features, _ = read_grid(Path(name), "bench")

        started = time.perf_counter()
        data = make_data(settings, workload, device, uses_graphs(execution, device), features)
        model = Model(settings, data.shapes).to(device)
        stepper = make_stepper(model, settings, data.vocabulary.counts, execution)
        order = random.permutation(len(data.train))
        for batch in data.train.batches(order, settings.train.batch_size):
            stepper.step(batch)
        predict(model, data.tests["generated"], data.vocabulary)
        spent = time.perf_counter() - started
        memory = psutil.Process().memory_info()
    return {
        "rows": len(data.train),
        "ms_per_row": 1000 * spent / len(data.train),
        "unit_seconds": beside_unit(lambda: None, device, 2).unit_seconds,
        "mapped_gib": features.nbytes / 2**30,
        # Linux counts pages of mapped files as shared.
        "other_gib": (memory.rss - getattr(memory, "shared", 0)) / 2**30,
    }


# VQA-CE's peak memory, on generated files of its full size

SOURCE, SHAPE = SOURCES["vqa-ce"], (36, 2048)
ANSWERS, WORDS, QUESTIONS, BATCH = 3000, 13_000, 200_000, 512
STREAMED = 1000  # images, or 0.4 GB of text


def _write_labels(folder: Path, random: np.random.Generator) -> None:
    """Write the labels entry by entry, so that this does not set the peak."""
    texts = [" ".join(f"w{x}" for x in row) for row in random.integers(WORDS, size=(QUESTIONS, 7))]
    for split, name in vqa_ce.PARTS.items():
        paths = (folder / x.format(name) for x in (vqa_ce.QUESTIONS, vqa_ce.ANNOTATIONS))
        with next(paths).open("w") as questions, next(paths).open("w") as annotations:
            questions.write('{"questions": [')
            annotations.write('{"annotations": [')
            for number in range(SOURCE.sizes[split]):
                ids = {"question_id": number, "image_id": number % SOURCE.images}
                vote = {
                    "answer": f"a{number % ANSWERS}",
                    "answer_confidence": "yes",
                    "answer_id": 1,
                }
                labels = {
                    "question_type": f"type {number % 65}",
                    "answer_type": "other",
                    "multiple_choice_answer": vote["answer"],
                    "answers": [vote] * 10,
                }
                comma = "," * bool(number)
                questions.write(comma + json.dumps(ids | {"question": texts[number % QUESTIONS]}))
                annotations.write(comma + json.dumps(ids | labels))
            for file in (questions, annotations):
                file.write("]}")
    for name in vqa_ce.LISTS.values():
        (folder / name).write_text("[]")


def _stream_regions(folder: Path, random: np.random.Generator) -> None:
    features = base64.b64encode(random.random(SHAPE, np.float32).tobytes()).decode()
    names = [str(number) for number in range(STREAMED)]
    with (folder / "regions.tsv").open("w") as file:
        file.writelines(f"{name}\t1\t1\t{SHAPE[0]}\t\t{features}\n" for name in names)
    write_rows(folder, "streamed", names, read_regions([folder / "regions.tsv"], names))


def _full_store(folder: Path, device: torch.device) -> Images:
    """Store zeros in a sparse file, which takes no disk but a real one's memory to read."""
    array, index = grid_files(folder, "all")
    np.lib.format.open_memmap(array, "w+", "<f2", (SOURCE.images, *SHAPE))
    Index(images=[str(number) for number in range(SOURCE.images)]).write(index)
    return Images(*read_grid(folder, "all"), device)


def peak_memory(device: torch.device) -> dict[str, float]:
    """Return the host's peak after each stage. Training reads every image, and takes two steps."""
    host = torch.device("cpu")
    random = np.random.default_rng(0)
    peaks = {}
    settings = PUBLISHED["cedo"][0].model_copy(update={"answers": Answers(soft=True)})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _stream_regions(folder, random)
        peaks["streaming_gib"] = peak_gib(host)
        _write_labels(folder, random)
        table = vqa_ce.read(folder)
        table_hash(table)
        peaks["labels_gib"] = peak_gib(host)

        images = _full_store(folder, device)
        train, test = part(table, "train"), part(table, "test")
        vocabulary = Vocabulary(train, settings.text)
        tests = {"vqa-ce": Split(test, vocabulary, images)}
        data = RunData(vocabulary, Split(train, vocabulary, images, soft=True), None, tests)
        stepper = Stepper(Model(settings, data.shapes).to(device), settings, vocabulary.counts)
        order = random.permutation(SOURCE.images)
        for number, batch in enumerate(data.train.batches(order, BATCH)):
            if number % 200 == 0:
                stepper.step(batch)
        score(test, Predicted(test["answer"].to_numpy(dtype=object)))
        return peaks | {"training_gib": peak_gib(host), "mapped_gib": images.array.nbytes / 2**30}
