"""One run's held-out model under every condition of the robustness trial."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.config.execution import Execution
from pipeline.config.plan_files import Run
from pipeline.config.review import Corruptions
from pipeline.errors import UserError
from pipeline.evaluation.clusters import Score, clustered_score
from pipeline.evaluation.metrics import score
from pipeline.features.arrays import read_grid
from pipeline.features.corruptions import BLANK
from pipeline.measurement.evidence import StoredScore
from pipeline.measurement.robustness.corrupted_images import GridImages, severities
from pipeline.measurement.robustness.scores import CLEAN, SHUFFLED, RobustnessScores
from pipeline.project import Project
from pipeline.runs.origin import commit, hardware
from pipeline.runs.weights import trained_model
from pipeline.training.batches import Images, Split
from pipeline.training.inference import predict
from pipeline.training.machine import use_device


def with_other_images(test: pd.DataFrame) -> pd.DataFrame:
    """Each question with one of the other test images, drawn alike for every run."""
    places, names = pd.factorize(test["image"])
    if len(names) < 2:
        raise UserError("shuffling needs two or more test images")
    steps = np.random.default_rng(0).integers(1, len(names), len(test))
    return test.assign(image=names[(places + steps) % len(names)])


def _conditions(
    project: Project, wanted: GridImages, trial: Corruptions, test: pd.DataFrame, clean: Images
) -> Iterator[tuple[str, int, pd.DataFrame, Images]]:
    yield CLEAN, 0, test, clean
    yield SHUFFLED, 0, with_other_images(test), clean
    for corruption in (BLANK, *trial.corruptions):
        array, rows = read_grid(project.corrupted, wanted.key(corruption, trial))
        for place, severity in enumerate(severities(corruption, trial)):
            yield (
                corruption,
                severity,
                test,
                Images(array[:, place], rows, clean.device, clean.tuned),
            )


def _mean(scores: list[Score]) -> Score:
    return Score(float(np.mean([x.mean for x in scores])), np.mean([x.by_image for x in scores], 0))


def score_run(
    project: Project,
    run: Run,
    wanted: GridImages,
    trial: Corruptions,
    execution: Execution,
) -> RobustnessScores:
    device = use_device(execution.device, execution.threads)
    model, data = trained_model(project, run, device)
    whole = data.tests[run.dataset]
    test = whole.table[whole.table["image"].isin(wanted.images)].reset_index(drop=True)
    scores: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    earned: dict[str, list[Score]] = defaultdict(list)
    for name, severity, rows, images in _conditions(project, wanted, trial, test, whole.images):
        split = Split(rows, data.vocabulary, images, whole.stand_in, text=whole.text)
        try:
            predicted = predict(model, split, data.vocabulary)
        except FloatingPointError:
            raise UserError(f"its output is not finite under {name}") from None
        scores[name][severity] = score(test, predicted)
        for metric in ("accuracy", "iou"):
            if severity and metric in scores[name][severity]:
                by_image = clustered_score(test, predicted, metric)
                assert by_image is not None
                earned[metric].append(by_image)
    return RobustnessScores(
        corruptions=trial,
        images=len(wanted.images),
        questions=len(test),
        commit=commit(),
        hardware=hardware(execution, device),
        scores=scores,
        corrupted={metric: StoredScore.of(_mean(values)) for metric, values in earned.items()},
    )
