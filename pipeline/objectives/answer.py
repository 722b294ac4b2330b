"""Cross-entropy on the answer."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.models.contract import Output
from pipeline.objectives.contract import Targets, Term


class AnswerLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        return {"loss_answer": F.cross_entropy(output.logits.float(), targets.answer)}
