"""A generative model as a row: its prompts, its stored replies, and their reading as predictions.

A reply is stored by its image's pixels and its prompt. So rows, datasets and trials that put the
same question to the same model share it, and an interrupted run asks for nothing again.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from filelock import FileLock
from PIL import Image

from pipeline.config.plan_files import Run, SourceStatus
from pipeline.config.user_datasets import IN_MEMORY_PREDICTIONS, InMemoryTable
from pipeline.console import console, say
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.images import open_image
from pipeline.datasets.table import CHOICES, ID, has_boxes, part, sizes
from pipeline.datasets.user.rows import column
from pipeline.errors import UserError
from pipeline.features.corruptions import BLANK, as_shown
from pipeline.runs.model_clients import LocalModel, Reply, Request, Server
from pipeline.scoring.free_text import as_read, read_answers
from pipeline.scoring.metrics import Predicted
from pipeline.scoring.prediction_files import answers_to, question_ids
from pipeline.scoring.questions import with_choices
from pipeline.store.digests import digest
from pipeline.store.project import Project
from pipeline.training.outcome import Outcome, Result

FORMAT = 1
CHUNK = 8  # times `at_once` requests have their images in memory together


def read_replies(path: Path) -> dict[str, Reply]:
    replies = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):  # a kill may have cut it short
            stored = json.loads(line)
            if stored.pop("format") > FORMAT:
                raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
            replies[stored["key"]] = Reply(**stored)
    return replies


def prompts_for(test: pd.DataFrame, run: Run) -> list[str]:
    how = run.settings.generate
    ending = f" {how.box_prompt}" if run.settings.boxes and has_boxes(test) else ""
    questions = map(with_choices, test["question"], column(test, CHOICES))
    return [how.prompt.replace("{question}", question) + ending for question in questions]


@dataclass
class Asker:
    """Puts one run's questions to its model. `cut` counts the replies that reached `max_tokens`."""

    project: Project
    run: Run
    device: torch.device
    cut: int = 0
    unanswered: int = 0

    @cached_property
    def model(self) -> LocalModel | Server:
        if self.run.settings.endpoint:
            return Server(self.run.settings, self.run.seed)
        return LocalModel(self.run.settings, self.run.seed, self.device)

    @property
    def path(self) -> Path:
        run = self.run
        asking = {
            x: y for x, y in run.settings.asking.items() if not x.startswith(("prompt", "box"))
        }
        name = digest([asking, run.loaded.get("model/generative"), run.code, run.seed])
        return self.project.store / "replies" / f"{name}.jsonl"

    def _opener(self, dataset: str, corruption: str, severity: int) -> Callable[[str], Image.Image]:
        table = self.run.data[self.run.scored.index(dataset)].table
        side, pinned = self.run.settings.generate.image_side, table.user_dataset
        if self.run.settings.blind or corruption == BLANK:
            black = Image.new("RGB", (side, side))
            return lambda _: black
        folder = SourceStatus.so_far(self.project.sources).whole_folder(
            dataset_of(table).sources[0]
        )
        grey_scale = (pinned.entry.window, pinned.levels) if pinned else (None, None)
        return lru_cache(1)(
            lambda name: as_shown(
                open_image(folder / name, *grey_scale), name, side, corruption, severity
            )
        )

    def _replies(self, requests: Iterator[Request]) -> list[Reply]:
        """In their order. Each new one is on disk before the next is awaited."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        keys = []
        with FileLock(self.path.with_suffix(".lock")), self.path.open("a", 1, "utf-8") as file:
            known = read_replies(self.path)
            while chunk := list(islice(requests, CHUNK * self.run.settings.generate.at_once)):
                keys += [request.key for request in chunk]
                new = {request.key: request for request in chunk if request.key not in known}
                for reply in self.model.ask([*new.values()]) if new else ():
                    known[reply.key] = reply
                    file.write(f"\n{json.dumps({'format': FORMAT, **reply._asdict()})}\n")
        return [known[key] for key in keys]

    def predict(
        self, dataset: str, test: pd.DataFrame, corruption: str = "", severity: int = 0
    ) -> Predicted:
        shown, prompts = self._opener(dataset, corruption, severity), prompts_for(test, self.run)
        order = np.argsort(test["image"].to_numpy(), kind="stable")

        def request(row: int) -> Request:
            image = shown(test["image"].iloc[row])
            pixels = hashlib.sha256(image.tobytes()).hexdigest()
            return Request(digest([pixels, image.size, prompts[row]]), image, prompts[row])

        replies, ids = self._replies(map(request, order)), question_ids(test)
        rows = [{ID: ids[row], "prediction": x.text} for row, x in zip(order, replies, strict=True)]
        return self._read(dataset, test, rows, sum(reply.cut for reply in replies))

    def _read(
        self, dataset: str, test: pd.DataFrame, rows: list[dict[str, str]], cut: int
    ) -> Predicted:
        pinned = self.run.data[self.run.scored.index(dataset)].table.user_dataset
        file = InMemoryTable(
            table=IN_MEMORY_PREDICTIONS,
            rows=rows,
            labels=pinned.entry.labels if pinned else None,
            box_scale=self.run.settings.generate.box_scale,
        )
        with console.capture():  # how the rows were matched is no news here
            answers = answers_to(test, file)
        self.cut, self.unanswered = self.cut + cut, self.unanswered + answers.unanswered
        if not (self.run.settings.boxes and has_boxes(test)):
            return answers.predicted(None)
        predicted = answers.predicted(np.ones((len(test), 2)))
        boxes = np.zeros((len(test), 4)) if predicted.boxes is None else predicted.boxes
        return replace(predicted, boxes=boxes.clip(0, 1))


def ask_model(
    project: Project, run: Run, tables: dict[str, pd.DataFrame], device: torch.device
) -> Outcome:
    asker, results, unread = Asker(project, run, device), {}, 0
    for name, table in tables.items():
        test = part(table, "test")
        say(f"{run.label}: {len(test):,} questions of {name} for {run.settings.model}")
        predicted = asker.predict(name, test)
        unread += int(read_answers(test, predicted).unread.sum())
        correct = Result.of(test, as_read(test, predicted)).correct
        results[name] = Result.of(test, predicted).model_copy(update={"correct": correct})
    outcome = Outcome.untrained(sizes(tables[run.dataset]), results)
    outcome.facts |= {"unanswered": asker.unanswered, "unread": unread, "cut_off": asker.cut}
    return outcome
