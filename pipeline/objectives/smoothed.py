"""Cross-entropy on the answer, with label smoothing (Szegedy et al. 2016)."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.models.contract import Output
from pipeline.objectives.contract import Targets, Term


class SmoothedLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        share = self.settings.answers.smoothing
        loss = F.cross_entropy(output.logits.float(), targets.answer, label_smoothing=share)
        return {"loss_answer": loss}
