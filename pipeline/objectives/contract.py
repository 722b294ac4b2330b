"""What every loss term receives and returns."""

from dataclasses import dataclass

from torch import Tensor, nn

from pipeline.config.settings import Settings
from pipeline.models.contract import Output


@dataclass
class Targets:
    """Class numbers of the answer and the question type, and the box as x1, y1, x2, y2 in 0..1."""

    answer: Tensor
    question_type: Tensor
    box: Tensor | None = None


class Term(nn.Module):
    """One part of the objective.

    Args:
        counts: (question types, answers), the number of training rows of each.
    """

    def __init__(self, settings: Settings, counts: Tensor) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """Named scalars, which are all logged. Those named `loss_...` add up to the objective."""
        raise NotImplementedError

    def start_epoch(self, epoch: int) -> None:
        """Epochs count from 0."""

    def facts(self) -> dict[str, float]:
        """Constants that belong in the run's record."""
        return {}
