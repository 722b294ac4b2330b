"""One run's held-out model under every condition of the robustness trial."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.config.review import Corruptions
from pipeline.errors import UserError
from pipeline.evaluation.intervals import image_score, question_values
from pipeline.evaluation.metrics import score
from pipeline.features.arrays import read_grid
from pipeline.features.corruptions import BLANK
from pipeline.measurement.evidence import StoredScore
from pipeline.measurement.robustness.corrupted_images import GridImages, severities
from pipeline.measurement.robustness.scores import CLEAN, SHUFFLED, RobustnessScores
from pipeline.project import Project
from pipeline.runs.origin import commit, hardware
from pipeline.runs.record import Record
from pipeline.runs.weights import trained_model
from pipeline.training.batches import Images, Split
from pipeline.training.inference import predict
from pipeline.training.machine import uses_bfloat16


def with_other_images(test: pd.DataFrame) -> pd.DataFrame:
    """Each question with one of the other test images, drawn alike for every run."""
    places, names = pd.factorize(test["image"])
    if len(names) < 2:
        raise UserError("shuffling needs two or more test images")
    steps = np.random.default_rng(0).integers(1, len(names), len(test))
    return test.assign(image=names[(places + steps) % len(names)])


def _conditions(
    project: Project, wanted: GridImages, sweep: Corruptions, test: pd.DataFrame, clean: Images
) -> Iterator[tuple[str, int, pd.DataFrame, Images]]:
    yield CLEAN, 0, test, clean
    yield SHUFFLED, 0, with_other_images(test), clean
    for corruption in (BLANK, *sweep.corruptions):
        array, rows = read_grid(project.corrupted, wanted.key(corruption, sweep))
        for place, severity in enumerate(severities(corruption, sweep)):
            yield (
                corruption,
                severity,
                test,
                Images(array[:, place], rows, clean.device, clean.tuned),
            )


def score_run(
    project: Project,
    run: Run,
    record: Record,
    wanted: GridImages,
    sweep: Corruptions,
    execution: Execution,
) -> RobustnessScores:
    model, data = trained_model(project, run, execution)
    whole = data.tests[run.dataset]
    test = whole.table[whole.table["image"].isin(wanted.images)].reset_index(drop=True)
    device = whole.images.device
    scores: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    earned: dict[str, list[np.ndarray]] = defaultdict(list)
    for name, severity, rows, images in _conditions(project, wanted, sweep, test, whole.images):
        split = Split(rows, data.vocabulary, images, whole.stand_in, text=whole.text)
        try:
            with torch.autocast("cuda", torch.bfloat16, enabled=uses_bfloat16(execution, device)):
                predicted = predict(model, split, data.vocabulary)
        except FloatingPointError:
            raise UserError(f"its output is not finite under {name}") from None
        scores[name][severity] = score(test, predicted)
        for metric in ("accuracy", "iou"):
            if severity and metric in scores[name][severity]:
                earned[metric].append(question_values(test, predicted, metric))
    return RobustnessScores(
        finished=record.finished,
        sweep=sweep,
        images=len(wanted.images),
        questions=len(test),
        commit=commit(),
        hardware=hardware(execution, device),
        scores=scores,
        corrupted={
            metric: StoredScore.of(image_score(test, np.mean(values, 0), metric))
            for metric, values in earned.items()
        },
    )
