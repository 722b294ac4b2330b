"""Where a trained model looks: its attention and its transport plan for a few test questions."""

import numpy as np
import torch

from pipeline.config.plan_files import Run
from pipeline.datasets.table import fold
from pipeline.measurement.details import Map
from pipeline.methods.otas.otam import cosine_cost, transport_plan
from pipeline.methods.otas.settings import TransportSettings
from pipeline.training.data import RunData
from pipeline.training.model import Model

QUESTIONS = 6


def _rounded(weights: torch.Tensor) -> list:
    return weights.double().round(decimals=4).tolist()


@torch.no_grad()
def sample_maps(run: Run, model: Model, data: RunData) -> list[Map]:
    """For questions evenly spaced through the test set, so that nobody picks them."""
    test, maps = data.tests[run.dataset], []
    for row in np.unique((np.arange(QUESTIONS) + 0.5) * len(test) // QUESTIONS).astype(int):
        batch = test.batch(np.array([row]))
        output = model(model.cells(batch.image, batch.pictures), batch.questions)
        answer = data.vocabulary.answers[int(model.probabilities(output).argmax())]
        found = Map(row=row, answer=fold(answer))
        if output.attention is not None:
            found.attention = _rounded(output.attention[0])
        if aligned := output.aligned:
            plan = transport_plan(
                cosine_cost(aligned), aligned.mask, TransportSettings.of(run.settings).transport
            )
            found.plan, ids = _rounded(plan[0].T), batch.questions.tokens[0].tolist()
            found.words = [
                f"token {place}" if test.text else str(data.vocabulary.tokenizer.id_to_token(token))
                for place, token in enumerate(ids, 1)
            ]
        maps.append(found)
    return maps
