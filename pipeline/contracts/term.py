"""What every loss term receives and returns."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Output, Questions


@dataclass
class Targets:
    """Class numbers of the answer and the question type, and the box as x1, y1, x2, y2 in 0..1.

    `soft` is (batch, answers), the scores that several people's votes give. `type_words`
    is the number of opening words that give each question's type.
    """

    answer: Tensor
    question_type: Tensor
    box: Tensor | None = None
    soft: Tensor | None = None
    type_words: Tensor | None = None

    def scores(self, logits: Tensor) -> Tensor:
        """Return the soft targets if there are any, or else one-hot rows shaped like `logits`."""
        if self.soft is not None:
            return self.soft
        return torch.zeros_like(logits).scatter_(1, self.answer[:, None], 1.0)


@dataclass
class Batch:
    """The inputs and targets of one step.

    Before a fine-tuned encoder has run, `image` holds each distinct image once, and `pictures`
    gives each sample's index in it. An update rule always gets one image for each sample.
    """

    image: Tensor
    questions: Questions
    targets: Targets
    pictures: Tensor | None = None

    @property
    def size(self) -> int:
        return len(self.questions.rows)

    def tensors(self) -> list[Tensor]:
        parts = [self.image, *vars(self.questions).values(), *vars(self.targets).values()]
        parts.append(self.pictures)
        return [tensor for tensor in parts if tensor is not None]


class Term(nn.Module):
    """One part of the objective.

    Args:
        counts: (question types, answers), the number of training rows of each.

    Attributes:
        updates: How many optimiser steps it needs on each batch, each after a forward pass.
        update: Which of them is under way, from 0.
    """

    updates = 1
    update = 0

    def __init__(self, settings: Any, counts: Tensor) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """Return named scalars to log. Those named `loss_...` add up to the objective.

        An epoch's log has the mean of each, but the sum of those named `count_...`.
        """
        raise NotImplementedError

    def start_epoch(self, epoch: int) -> None:
        """Prepare for an epoch. Epochs count from 0."""

    def facts(self) -> dict[str, float]:
        """Return the constants that belong in the run's record."""
        return {}
